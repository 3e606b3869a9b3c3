// All the page's text. It is only ever set as text, so a user's names cannot become markup.

import { counted, decibels, exact, percent, rough } from "./format.js";
import { RAMP, groupColour, rgb } from "./paint.js";

const PLACES = { sim: "in the emulator", virtual: "on virtual boards", boards: "on boards", field: "in the field", rehearsal: "in a rehearsal" };

const COLUMNS_LISTED = 8;

export const element = (id) => document.getElementById(id);
export const on = (id, type, listener) => element(id).addEventListener(type, listener);

export function write(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

export function make(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

export function fill(id, children) {
  const text = children.map((child) => child.textContent).join("");
  if (element(id).textContent !== text) element(id).replaceChildren(...children);
}

let messageTimer;
let outage = "";

/** Shown for a few seconds. */
export function tell(text) {
  clearTimeout(messageTimer);
  write("message", outage || text);
  element("message").hidden = !(outage || text);
  if (text) messageTimer = setTimeout(() => tell(""), 7000);
}

/** Why nothing can be done, for as long as that lasts. */
export function showOutage(text) {
  if (text === outage) return;
  outage = text;
  tell("");
  document.body.classList.toggle("out", Boolean(text));
}

export function chooseColumn(column) {
  element("column").value = column;
  element("column").dispatchEvent(new Event("change"));
}

/** The Tab key passes these by, as the chart's menu does the same. */
function columnButton(name, column) {
  return make("li", Object.assign(make("button", `${name}: `, make("b")), { tabIndex: -1, onclick: () => chooseColumn(column) }));
}

export function showSetup(setup) {
  document.title = `${setup.name} · hubbub`;
  write("task", setup.task);
  write("run", ` · ${setup.algorithm} ${PLACES[setup.on] ?? setup.on} · ${setup.name}`);
  element("title").title = element("title").textContent;
  write("measure", setup.misfit_text);
  write("on-word", setup.on_text);
  write("target-word", setup.target_text.toLowerCase());
  if (setup.score) write("errors-title", setup.score[0].toUpperCase() + setup.score.slice(1));
  if (setup.judges_healthy && setup.has_sensor_faults) write("none-word", "not judged");
  element("ramp").style.background = `linear-gradient(to right, ${RAMP.map(rgb).join(", ")})`;
  element("target-key").hidden = !setup.has_target;
  element("truth-key").hidden = element("truth-figure").hidden = !setup.truth || setup.target_text === "Truth";
  element("token-key").hidden = !setup.has_token;
  element("faulty-key").hidden = !setup.has_sensor_faults;
  element("column").hidden = element("column-help").hidden = setup.columns.length < 2;
  element("column").append(...setup.columns.map((name, index) => new Option(name, index)));
  if (setup.columns.length > 1 && setup.columns.length <= COLUMNS_LISTED) element("columns").append(...setup.columns.map(columnButton));
  element("pick").append(...setup.names.map((name, node) => new Option(name, node)));
  element("speed").append(...setup.speeds.map((speed) => new Option(`${speed}×`, speed, false, speed === 1)));
}

/** The words, and the class that colours them. */
function headlineOf(setup, view) {
  const unjudged = new Set([...view.stopped, ...(setup.judges_healthy ? view.faulty : [])]);
  const misfits = view.misfit.filter((_, node) => !unjudged.has(node));
  const noun = setup.judges_healthy && view.faulty.length ? "healthy node" : "node";
  const right = misfits.filter((misfit) => misfit !== null && misfit <= setup.tolerance).length;
  const some = `${right} of ${counted(misfits.length, noun)} ${setup.on_text}`;
  if (!misfits.length) return [view.stopped.length < view.misfit.length ? "No node is healthy" : "All nodes are stopped", ""];
  if (view.saturated.length) return [`Arithmetic saturated in ${counted(view.saturated.length, "node")}`, "off"];
  if (view.is_pending) return ["Waiting for the next estimates", ""];
  if (misfits.every((misfit) => misfit === null)) return ["No estimates yet", ""];
  if (setup.tracks) return [`Mean square deviation ${decibels(view.deviation)}`, ""];
  if (right < misfits.length) return [some, ""];
  if (view.is_wrong) return [`Agreed, but ${rough(view.truth_error)} from the truth`, ""];
  return [right > 1 ? `All ${right} ${noun}s ${setup.on_text}` : some, "on"];
}

const alone = (label) => (label.length > 4 ? label : `Node ${label}`);

function showGroups(setup, view, column) {
  const shown = view.groups.length > 1 ? view.answers : [];
  const items = shown.map((answer, group) => {
    const [dot, size] = [make("i"), view.groups[group]];
    [dot.className, dot.style.background] = ["dot", groupColour(group)];
    const who = size > 1 ? counted(size, "node") : alone(setup.labels[view.group_of.indexOf(group)]);
    return make("li", dot, `${who}: `, make("b", exact(answer[column], view.within)));
  });
  const more = view.groups.length - view.answers.length;
  element("groups").classList.toggle("many", shown.length > 2);
  fill("groups", more ? [...items, make("li", `and ${more} more`)] : items);
}

/** Every number of the answer, while the groups and the waiting leave room. */
function showColumns(view, column, hasRoom) {
  element("columns").hidden = !hasRoom;
  element("columns").querySelectorAll("button").forEach((button, index) => {
    button.ariaPressed = index === column;
    button.lastChild.textContent = exact(view.answers[0]?.[index] ?? null, 0);
  });
}

/** `pace` says whether the page is paused, and how fast it goes. */
export function showView(setup, view, column, pace) {
  const [headline, mood] = headlineOf(setup, view);
  write("headline", view.groups.length > 1 ? `${headline}, in ${view.groups.length} groups` : headline);
  element("headline").className = mood;
  showGroups(setup, view, column);
  const isStale = view.is_held && (pace?.paused || pace?.speed < 1) && view.misfit.some((misfit) => misfit !== null);
  const sentences = [...view.waiting, ...(isStale ? ["These estimates are from just before the change."] : [])].slice(0, view.groups.length > 3 ? 1 : 2);
  fill("waiting", sentences.map((sentence) => make("p", sentence)));
  showColumns(view, column, view.groups.length < 2 && !sentences.length);

  const whose = view.groups.length > 1 ? "Largest group" : setup.target_text;
  write("target-label", setup.columns.length > 1 ? `${whose}: ${setup.columns[column]}` : whose);
  write("target", exact(view.answers[0]?.[column] ?? null, view.within));
  write("truth-label", view.groups.length > 1 ? "Its truth" : "Truth");
  write("truth", exact(view.truth?.[column] ?? null, view.within));
  write("error-label", setup.score ? setup.worst_error_text : "Worst error");
  write("error", rough(view.error));
  write("load", view.load ? `${percent(view.load[1])}, ${Math.round(view.load[0]).toLocaleString("en")} frames/s` : "");
  element("mend").disabled = !(view.stopped.length || view.cut.length || view.cut_off.length);
}
