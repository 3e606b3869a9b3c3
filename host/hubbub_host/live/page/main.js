// Asks hubbub what to show, and passes on what the person does.

import { ask, command, sleep } from "./calls.js";
import { listenToCard, resetCard, showCard } from "./card.js";
import { Charts } from "./charts.js";
import * as deployed from "./deployed.js";
import { clock, rough } from "./format.js";
import { watchKeys } from "./keys.js";
import { Knife } from "./knife.js";
import { Marks } from "./marks.js";
import { Network } from "./network.js";
import { clamp } from "./paint.js";
import { element, on, showOutage, showSetup, showView, tell, write } from "./panels.js";
import { Playhead } from "./playhead.js";
import { watchPointer } from "./pointer.js";

const VIEW_EVERY_MS = 100;
const HISTORY_EVERY_MS = 500;
const RECENT_S = 60;

const setup = await ask({ do: "setup" });
const isDeployed = setup.on === "field" && Boolean(setup.live);
const playhead = new Playhead(Boolean(setup.live));
export const network = new Network(element("links"), element("network"), setup);
export const charts = new Charts(setup);
const knife = new Knife(network, (links) => command({ do: "cut_links", links }));
const marks = new Marks((timeS) => playhead.jump(timeS));
let view = null;
let speedShown = 1;
let historyAsked = { choice: "", times: "", ms: -Infinity };

const column = () => Number(element("column").value);
/** While the page follows a run, pause and speed are the emulator's. Boards have neither. */
const pace = () => (playhead.following ? view?.pace : { paused: !playhead.playing, speed: playhead.speed });

/** What the pointer, the keys and the card can do. */
const page = {
  isReady: () => Boolean(view) && !document.body.classList.contains("out"),
  canAct: () => page.isReady() && document.body.classList.contains("acting"),
  select(node) {
    network.selected = node;
    element("pick").value = node ?? "";
    resetCard(node);
  },
  toggleLink(link) {
    if (view.cut.includes(link)) command({ do: "heal_links", links: [link] });
    else if (view.cut_off.includes(link)) tell("This link is down because a node is cut off. Rejoin it, or mend all.");
    else command({ do: "cut_links", links: [link] });
  },
  togglePause() {
    if (playhead.following) return view.pace && command({ do: view.pace.paused ? "resume" : "pause" });
    if (!playhead.playing && playhead.atS >= view.now_s) playhead.jump(0);
    playhead.playing = !playhead.playing;
  },
  setSpeed(speed) {
    if (playhead.following) command({ do: "speed", speed });
    else playhead.speed = speed;
  },
  stepSpeed(steps) {
    if (pace()) page.setSpeed(setup.speeds[clamp(setup.speeds.indexOf(pace().speed) + steps, 0, setup.speeds.length - 1)]);
  },
  stepTime: (steps) => playhead.jump(playhead.atS + steps * Math.max(1, Math.round(view.now_s / 100))),
  stepMark: (steps) => marks.step(playhead.atS, steps),
};

function listen() {
  on("pause", "click", page.togglePause);
  on("speed", "change", (event) => page.setSpeed(Number(event.target.value)));
  on("slider", "input", (event) => playhead.jump(Number(event.target.value)));
  on("slider", "pointerdown", () => (playhead.held = true));
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (playhead.held = false));
  on("follow", "click", () => playhead.follow());
  on("pick", "change", (event) => page.select(event.target.value ? Number(event.target.value) : null));
  on("mend", "click", () => command({ do: "mend" }));
  on("help-open", "click", () => element("help").showModal());
  // After a click, the space bar should pause and not press that button again.
  addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
  listenToCard(network, page);
  watchKeys(knife, page);
  watchPointer(network, knife, page);
}

function showControls() {
  const now = pace();
  document.body.classList.toggle("acting", Boolean(view.live) && playhead.following && !isDeployed);
  if (!page.canAct()) knife.putAway();
  element("pause").disabled = element("speed").disabled = !now;
  write("pause", now?.paused ? "Play" : "Pause");
  if (speedShown !== now?.speed) element("speed").value = now?.speed ?? 1; // Else it would fight an open menu.
  speedShown = now?.speed;
  write("reached", now?.reached ? `reaching ${rough(now.reached)}×` : "");
  element("follow").hidden = !view.live || playhead.following;
  if (!playhead.held) Object.assign(element("slider"), { max: view.now_s, value: playhead.atS });
  const atText = clock(view.at_s, now?.speed < 0.25 ? 2 : 1);
  element("slider").ariaValueText = atText;
  write("clock", isDeployed ? atText : `${atText} / ${clock(setup.duration_s)}`);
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
  const asked = { column: column(), node: network.selected };
  const [choice, times] = [JSON.stringify([asked, view.marks, view.groups]), String([span, view.now_s])];
  const isDue = times !== historyAsked.times && performance.now() - historyAsked.ms > HISTORY_EVERY_MS;
  if (urgent || isDue || choice !== historyAsked.choice) {
    historyAsked = { choice, times, ms: performance.now() };
    const history = await ask({ do: "history", from_s: span[0], to_s: span[1], ...asked });
    charts.show(history, span, view);
    marks.list(history.marks);
  }
  charts.veilAfter(view.at_s < view.now_s ? view.at_s : null);
  marks.point(view.at_s);
}

async function watch() {
  let shownMs = performance.now();
  for (;;) {
    const [askedMs, shown] = [performance.now(), column()];
    view = await ask({ do: "view", ...playhead.move(), column: shown, node: network.selected });
    playhead.arrive(view);
    const ended = setup.live && view.finished;
    network.show(view, clamp(performance.now() - shownMs, VIEW_EVERY_MS, 1000));
    shownMs = performance.now();
    if (isDeployed) setup.duration_s = Math.max(view.now_s, 10); // It has no end.
    (isDeployed ? deployed.showView : showView)(setup, view, shown, pace());
    if (view.node?.number === network.selected) {
      (isDeployed ? deployed.showCard : showCard)(network, view, shown);
      element("card").hidden = false;
    }
    showControls();
    if (ended) element("span").value = "whole";
    await updateCharts(ended);
    if (ended && !view.may_restart) return showOutage(`The run has ended. To play it back:\nhubbub play ${view.folder}`);
    await sleep(askedMs + VIEW_EVERY_MS - performance.now());
  }
}

function animate(nowMs) {
  network.draw(nowMs);
  requestAnimationFrame(animate);
}

showSetup(setup);
if (isDeployed) deployed.showSetup();
document.body.classList.toggle("actor", Boolean(setup.live) && !isDeployed);
element("span").value = setup.live ? "recent" : "whole";
listen();
requestAnimationFrame(animate);
watch();
