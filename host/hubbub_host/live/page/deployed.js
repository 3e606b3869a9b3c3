// The page's words for a deployed network, of which a gateway knows the estimates but not their target.

import { showValues } from "./card.js";
import { counted, exact, rough } from "./format.js";
import { element, write } from "./panels.js";

const WORDS = {
  "on-word": "agrees",
  "stopped-word": "silent",
  "estimates-title": "Nodes",
  "errors-title": "Disagreement",
  "load-title": "Nodes answering",
};

export function showSetup() {
  for (const [id, word] of Object.entries(WORDS)) write(id, word);
  for (const help of document.querySelectorAll(".if-paced")) help.hidden = true;
  for (const id of ["frames-key", "columns", "pause", "speed"]) element(id).hidden = true;
}

export function showView(setup, view, column) {
  const count = setup.names.length;
  const agreeing = view.misfit.filter((misfit) => misfit !== null && misfit <= setup.tolerance).length;
  let headline = agreeing === count && count > 1 ? `All ${count} nodes agree` : `${agreeing} of ${counted(count, "node")} agree`;
  if (view.stopped.length) headline += `, ${view.stopped.length} silent`;
  if (!view.answering) headline = view.stopped.length ? "No node answers" : "Waiting for the nodes…";
  if (view.is_gateway_lost) headline = "The gateway is lost";
  write("headline", headline);
  element("headline").className = view.stopped.length || view.is_gateway_lost ? "off" : agreeing === count ? "on" : "";
  const shown = column < setup.answers.length ? column : 0;
  write("target-label", setup.answers[shown] === "estimate" ? "Answer" : setup.answers[shown]);
  write("target", exact(view.target[shown], 0));
  write("error-label", setup.worst_error_text);
  write("error", rough(view.error));
  write("load", `${view.answering} of ${count}`);
}

export function showCard({ setup }, view) {
  const { number, details } = view.node;
  const misfit = view.misfit[number];
  const state = misfit === null ? "no estimate in this round" : misfit <= setup.tolerance ? "agrees" : "disagrees";
  write("card-name", `Node ${setup.names[number]}`);
  write("card-state", view.stopped.includes(number) ? "silent" : state);
  const shown = (value) => (typeof value === "string" ? value : rough(value, 7));
  showValues(details.map(([name, value]) => [name, shown(value)]));
}
