// Asks hubbub what to show, and passes on what the person does.

import { Charts } from "./charts.js";
import * as deployed from "./deployed.js";
import { Network } from "./network.js";
import { clamp } from "./paint.js";
import { element, showCard, showMarks, showSetup, showView, tell, write } from "./panels.js";
import { Playhead } from "./playhead.js";
import { watchPointer } from "./pointer.js";
import { clock, rough } from "./format.js";

const VIEW_EVERY_MS = 100;
const HISTORY_EVERY_MS = 500;
const RECENT_S = 60;
const BUSY = 503;
const HELD = 409;
let shownRun;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function call(body) {
  const [{ ok, status, headers }, answer] = await fetch("call", { method: "POST", body: JSON.stringify(body) })
    .then(async (response) => [response, await response.json()])
    .catch(() => [{ ok: false, status: 0 }, { error: "hubbub has stopped: see its terminal." }]);
  const run = headers?.get("Hubbub-Run") ?? shownRun;
  if (run !== (shownRun ??= run)) await new Promise(() => location.reload());
  if (!ok) throw Object.assign(new Error(answer.error), { status });
  return answer;
}

/** A question waits for as long as the run is busy, as while boards are prepared, or is held between two runs. */
async function ask(body) {
  for (;;) {
    try {
      return await call(body);
    } catch (error) {
      if (error.status !== BUSY && error.status !== HELD) throw error;
      if (error.status === HELD) showGone(error.message);
      await sleep(VIEW_EVERY_MS);
    }
  }
}

const command = (body) => call(body).then(() => tell(""), (error) => tell(error.message));

function showGone(text) {
  tell(text, true);
  document.body.classList.remove("acting");
  for (const control of document.querySelectorAll("footer > *, #column")) control.disabled = true;
}

const setup = await ask({ do: "setup" }).catch((error) => {
  showGone(error.message);
  return new Promise(() => {}); // There is nothing to show.
});
export const network = new Network(element("links"), element("network"), setup);
const charts = new Charts(["estimates", "errors", "loads"].map(element), setup);
const playhead = new Playhead(Boolean(setup.live));
const isDeployed = setup.on === "field" && Boolean(setup.live);
let view = null;
let speedShown = 1;
let historyAsked = { key: "", ms: -Infinity };

const canAct = () => document.body.classList.contains("acting");
const column = () => Number(element("column").value);
const isolated = (node) => network.linksOf[node].length > 0 && network.linksOf[node].every((link) => network.broken.has(link));
/** While the page follows a run, pause and speed are the emulator's. Boards have neither. */
const pace = () => (playhead.following ? view?.pace : { paused: !playhead.playing, speed: playhead.speed });

function select(node) {
  network.selected = node;
  element("pick").value = node ?? "";
  element("reading").value = "";
  if (node === null) element("card").hidden = true;
}

function togglePause() {
  if (playhead.following) return command({ do: view.pace.paused ? "resume" : "pause" });
  if (!playhead.playing && playhead.atS >= view.now_s) playhead.jump(0);
  playhead.playing = !playhead.playing;
}

function setSpeed(speed) {
  if (playhead.following) command({ do: "speed", speed });
  else playhead.speed = speed;
}

function setReading(event) {
  event.preventDefault();
  const typed = element("reading").value.trim().replace("−", "-");
  // A comma is a decimal one, unless it could as well part thousands.
  const value = Number(/^[+-]?[1-9]\d{0,2},\d{3}$/.test(typed) ? NaN : typed.replace(",", "."));
  if (typed && Number.isFinite(value)) command({ do: "reading", node: network.selected, value });
  else tell("Type the reading as a plain number, such as 21.5.");
}

function onKey(event) {
  if (event.key === "Escape") return select(null);
  const typing = event.target.matches("select, #reading");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !view || element("slider").disabled) return;
  const faster = { "+": 1, "=": 1, "-": -1 }[event.key];
  const later = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  if (event.key === " " && pace() && !event.target.matches("button:focus-visible")) togglePause();
  else if (later) playhead.jump(playhead.atS + later * Math.max(1, Math.round(view.now_s / 100)));
  else if (faster && pace()) {
    setSpeed(setup.speeds[clamp(setup.speeds.indexOf(pace().speed) + faster, 0, setup.speeds.length - 1)]);
  } else return;
  event.preventDefault();
}

function listen() {
  const on = (id, type, listener) => element(id).addEventListener(type, listener);
  const toSelected = (kind) => command({ do: kind, node: network.selected });
  on("pause", "click", togglePause);
  on("speed", "change", (event) => setSpeed(Number(event.target.value)));
  on("slider", "input", (event) => playhead.jump(Number(event.target.value)));
  on("slider", "pointerdown", () => (playhead.held = true));
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (playhead.held = false));
  on("follow", "click", () => playhead.follow());
  on("pick", "change", (event) => select(event.target.value ? Number(event.target.value) : null));
  on("close", "click", () => select(null));
  on("power", "click", () => toSelected(view.stopped.includes(network.selected) ? "start" : "stop"));
  on("recharge", "click", () => toSelected("recharge"));
  on("reboot", "click", () => toSelected("reboot"));
  on("isolate", "click", () => toSelected(isolated(network.selected) ? "heal" : "cut"));
  on("mend", "click", () => command({ do: "mend" }));
  on("reading-form", "submit", setReading);
  addEventListener("keydown", onKey);
  // After a click, the space bar should pause and not press that button again.
  addEventListener("click", (event) => event.detail && event.target.matches("button") && event.target.blur());
  watchPointer(network, {
    select,
    canAct,
    cut: (links) => links.length && command({ do: "cut_links", links }),
    toggle(link) {
      if (view.cut_off.includes(link)) tell("This link is down because a node is cut off. Rejoin it, or mend all.");
      else command({ do: view.cut.includes(link) ? "heal_links" : "cut_links", links: [link] });
    },
  });
}

function showControls() {
  const now = pace();
  document.body.classList.toggle("acting", Boolean(view.live) && playhead.following && !isDeployed);
  element("pause").disabled = element("speed").disabled = !now;
  write("pause", now?.paused ? "Play" : "Pause");
  if (speedShown !== now?.speed) element("speed").value = now?.speed ?? 1; // Else it would fight an open menu.
  speedShown = now?.speed;
  write("reached", now?.reached ? `reaching ${rough(now.reached)}×` : "");
  element("follow").hidden = !view.live || playhead.following;
  element("slider").max = setup.duration_s;
  if (!playhead.held) element("slider").value = playhead.atS;
  write("clock", `${clock(view.at_s, now?.speed < 0.25 ? 2 : 1)} / ${clock(setup.duration_s)}`);
}

/** The first and last time of the charts. */
function chartSpan() {
  if (element("span").value === "whole") return [0, view.finished ? view.now_s : Math.max(view.now_s, 10)];
  const length = Math.min(setup.duration_s, Math.max(RECENT_S, 20 * setup.every_s, 10 * (pace()?.speed ?? 1)));
  const last = Math.max(view.at_s, Math.min(length, 20 * Math.ceil(view.at_s / 20 + 1e-9)));
  return [Math.max(0, last - length), last];
}

async function updateCharts(urgent) {
  const span = chartSpan();
  const question = { do: "history", from_s: span[0], to_s: span[1], column: column(), node: network.selected };
  const key = JSON.stringify([question, view.now_s, view.marks]);
  if (urgent || (key !== historyAsked.key && performance.now() - historyAsked.ms > HISTORY_EVERY_MS)) {
    historyAsked = { key, ms: performance.now() };
    charts.show(await ask(question), span);
  }
  charts.setCursor(view.at_s < view.now_s ? view.at_s : null);
}

async function watch() {
  let shownMs = performance.now();
  for (;;) {
    const askedMs = performance.now();
    view = await ask({ do: "view", ...playhead.move(), node: network.selected });
    playhead.arrive(view);
    const ended = setup.live && view.finished;
    network.show(view, clamp(performance.now() - shownMs, VIEW_EVERY_MS, 1000));
    shownMs = performance.now();
    if (isDeployed) setup.duration_s = Math.max(view.now_s, 10); // It has no end.
    (isDeployed ? deployed.showView : showView)(setup, view, column());
    showMarks(view);
    if (view.node?.number === network.selected) {
      (isDeployed ? deployed.showCard : showCard)(setup, view, column(), isolated(network.selected));
      element("card").hidden = false;
    }
    showControls();
    if (ended) element("span").value = "whole";
    await updateCharts(ended);
    if (ended && !view.may_restart) return showGone(`The run has ended. To play it back:\nhubbub play ${view.folder}`);
    await sleep(askedMs + VIEW_EVERY_MS - performance.now());
  }
}

function animate(nowMs) {
  network.draw(nowMs);
  requestAnimationFrame(animate);
}

showSetup(setup);
if (isDeployed) deployed.showSetup();
element("span").value = setup.live ? "recent" : "whole";
listen();
requestAnimationFrame(animate);
watch().catch((error) => {
  if (!("status" in error)) throw error;
  showGone(error.message);
});
