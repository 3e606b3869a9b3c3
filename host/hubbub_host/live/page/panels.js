// All the page's text. It is only ever set as text, so a user's names cannot become markup.

import { RAMP, rgb } from "./paint.js";
import { clock, counted, exact, percent, rough } from "./format.js";

const PLACES = { sim: "in the emulator", virtual: "on virtual boards", boards: "on boards", field: "in the field" };

export const element = (id) => document.getElementById(id);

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

/** Shown for a few seconds, or with `stays` until the next. */
export function tell(text, stays = false) {
  clearTimeout(messageTimer);
  write("message", text);
  element("message").hidden = !text;
  if (text && !stays) messageTimer = setTimeout(() => tell(""), 7000);
}

export function showSetup(setup) {
  document.title = `${setup.name} · hubbub`;
  write("title", `${setup.name} · ${setup.algorithm} ${PLACES[setup.on] ?? setup.on}`);
  write("measure", setup.misfit_text);
  write("quantity", setup.symbols.length || setup.labels[0] === "value" ? "" : `of ${setup.labels[0]}`);
  element("ramp").style.background = `linear-gradient(to right, ${RAMP.map(rgb).join(", ")})`;
  element("truth-key").hidden = !setup.truth;
  element("truth-figure").hidden = !setup.truth || setup.truth.is_target;
  element("faulty-key").hidden = !setup.truth?.has_faults;
  element("column").hidden = !setup.symbols.length;
  element("column").append(...setup.symbols.map((name, index) => new Option(`${name}: ${setup.labels[index]}`, index)));
  element("pick").append(...setup.names.map((name, node) => new Option(name, node)));
  element("speed").append(...setup.speeds.map((speed) => new Option(`${speed}×`, speed, false, speed === 1)));
}

export function showView(setup, view, column) {
  const byTruth = setup.truth?.is_target;
  const unjudged = new Set([...view.stopped, ...(byTruth ? view.faulty : [])]);
  const misfits = view.misfit.filter((_, node) => !unjudged.has(node));
  const noun = byTruth && view.faulty.length ? "healthy node" : "node";
  const on = misfits.filter((misfit) => misfit !== null && misfit <= setup.tolerance).length;
  const all = on > 0 && on === misfits.length;
  let headline = `${on} of ${counted(misfits.length, noun)} on target`;
  if (!misfits.length) headline = view.stopped.length < view.misfit.length ? "No node is healthy" : "All nodes are stopped";
  else if (view.saturated.length) headline = `Arithmetic saturated in ${counted(view.saturated.length, "node")}`;
  else if (misfits.every((misfit) => misfit === null)) headline = "No estimates yet";
  else if (all && view.is_wrong) headline = `Agreed, but ${rough(view.truth_error)} from the truth`;
  else if (all && on > 1) headline = `All ${on} ${noun}s on target`;
  write("headline", view.groups.length > 1 ? `${headline}, in ${view.groups.length} groups` : headline);
  element("headline").className = view.saturated.length ? "off" : all && !view.is_wrong ? "on" : "";

  const symbol = setup.symbols.length ? ` ${setup.symbols[column]}` : "";
  const label = (word) => (view.groups.length > 1 ? `Largest group's ${word.toLowerCase()}` : word) + symbol;
  write("target-label", label(byTruth ? "Truth" : "Target"));
  write("truth-label", label("Truth"));
  write("truth", exact(view.truth?.[column] ?? null, view.within));
  write("target", exact(view.target?.[column] ?? null, view.within));
  write("error-label", setup.worst_error_text);
  write("error", rough(view.error));
  write("frames", view.load ? Math.round(view.load[0]).toLocaleString("en") : "–");
  write("load", view.load ? percent(view.load[1]) : "–");
  if (view.walks.length) element("token-key").hidden = false;
  element("mend").disabled = !(view.stopped.length || view.cut.length || view.cut_off.length);
}

export function showMarks(view) {
  fill("marks", view.marks.map(([timeS, text]) => make("li", `${text} at ${clock(timeS)}`)));
}

/** `isolated` says that all the node's links are cut. */
export function showCard(setup, view, column, isolated) {
  const { number, reading, rows, estimate, target } = view.node;
  const [stopped, misfit] = [view.stopped.includes(number), view.misfit[number]];
  let state = misfit <= setup.tolerance ? "on target" : "off target";
  const empty = view.empty.includes(number);
  if (stopped) state = empty ? "battery empty" : "stopped";
  else if (view.saturated.includes(number)) state = "saturated";
  else if (misfit === null) state = estimate[column] === null ? "no estimate yet" : "not judged";
  if (view.faulty.includes(number)) state += ", faulty sensor";
  write("card-name", `Node ${setup.names[number]}`);
  write("card-state", isolated ? `${state}, cut off` : state);
  const shown = (value) => exact(value, view.within);
  const values = [
    setup.takes_rows ? ["Rows", rows.toLocaleString("en")] : ["Reading", shown(reading)],
    [setup.symbols[column] ?? "Estimate", shown(stopped ? null : estimate[column])],
    ["Target", shown(stopped ? null : target[column])],
  ];
  if (view.charge !== null) values.push(["Battery", percent(view.charge)]);
  fill("card-values", values.map(([name, value]) => make("li", `${name} `, make("b", value))));
  write("power", stopped ? "Start" : "Stop");
  element("power").hidden = element("reboot").hidden = empty;
  element("recharge").hidden = view.charge === null;
  write("isolate", isolated ? "Rejoin" : "Cut off");
  element("reading-form").hidden = setup.takes_rows;
}
