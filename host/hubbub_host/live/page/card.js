// The selected node's card: its numbers, and what can be done to it.

import { command } from "./calls.js";
import { clock, exact, percent, rough } from "./format.js";
import { chooseColumn, element, fill, make, on, tell, write } from "./panels.js";

export function showValues(values) {
  fill("card-values", values.map(([name, value]) => make("li", `${name} `, make("b", value))));
}

export function resetCard(node) {
  element("reading").value = "";
  element("link").replaceChildren();
  if (node !== null) return;
  if (element("card").querySelector(":focus-visible")) element("pick").focus({ preventScroll: true });
  element("card").hidden = true;
}

export function listenToCard(network, page) {
  const { quantities, columns } = network.setup;
  const toSelected = (kind, more) => command({ do: kind, node: network.selected, ...more });
  element("quantity").append(...quantities.map((name, index) => new Option(name, index)));
  element("quantity").hidden = quantities.length < 2;
  element("reading-form").hidden = !quantities.length;
  // The charts show the quantity that a typed reading would change.
  const quantityOf = (column) => quantities.findLastIndex((name) => column === name || column.startsWith(`${name} `));
  on("column", "change", ({ target }) => {
    const quantity = quantityOf(columns[target.value]);
    if (quantity >= 0) element("quantity").value = quantity;
  });
  on("quantity", "change", ({ target }) => {
    const column = columns.findIndex((name) => quantityOf(name) === Number(target.value));
    if (column >= 0) chooseColumn(column);
  });
  on("close", "click", () => page.select(null));
  on("power", "click", () => toSelected(network.stopped.has(network.selected) ? "start" : "stop"));
  on("recharge", "click", () => toSelected("recharge"));
  on("reboot", "click", () => toSelected("reboot"));
  on("isolate", "click", () => toSelected(network.view.node?.can_rejoin ? "heal" : "cut"));
  on("toggle-link", "click", () => page.toggleLink(Number(element("link").value)));
  on("reading-form", "submit", (event) => {
    event.preventDefault();
    const typed = element("reading").value.trim().replace("−", "-");
    // A comma is a decimal one, unless it could as well part thousands.
    const value = Number(/^[+-]?[1-9]\d{0,2},\d{3}$/.test(typed) ? NaN : typed.replace(",", "."));
    if (typed && Number.isFinite(value)) toSelected("reading", { value, quantity: Number(element("quantity").value) });
    else tell("Type the reading as a plain number, such as 21.5.");
    element("reading").select();
  });
}

function stateOf(setup, view, column) {
  const { number, estimate, can_rejoin } = view.node;
  const misfit = view.misfit[number];
  let state = misfit <= setup.tolerance ? setup.on_text : setup.score ? "beyond tolerance" : "off target";
  if (setup.tracks) state = "tracking";
  if (view.stopped.includes(number)) state = view.empty.includes(number) ? "battery empty" : "stopped";
  else if (view.saturated.includes(number)) state = "saturated";
  else if (misfit === null) state = estimate[column] === null ? "no estimate yet" : "not judged";
  return [state, view.faulty.includes(number) && "faulty sensor", can_rejoin && "cut off"].filter(Boolean).join(", ");
}

export function showCard(network, view, column) {
  const { setup } = network;
  const { number, readings, rows, next_s, estimate, target, can_rejoin } = view.node;
  const [stopped, empty] = [view.stopped.includes(number), view.empty.includes(number)];
  write("card-name", `Node ${setup.names[number]}`);
  write("card-state", stateOf(setup, view, column));
  const shown = (value) => exact(value, view.within);
  const values = readings.map((value, index) => [readings.length > 1 ? setup.quantities[index] : "Reading", shown(value)]);
  if (!readings.length) values.push(["Rows", rows.toLocaleString("en")]);
  values.push(["Estimate", shown(stopped ? null : estimate[column])]);
  if (setup.has_target) values.push([setup.target_text, shown(stopped ? null : target[column])]);
  if (setup.score) values.push(["Score", rough(view.misfit[number])]);
  if (view.charge !== null) values.push(["Battery", percent(view.charge)]);
  showValues(values);
  element("reading").placeholder = next_s === null ? "New reading" : `New reading, until ${clock(next_s, next_s % 1 ? 1 : 0)}`;
  write("power", stopped ? "Start" : "Stop");
  element("power").hidden = element("reboot").hidden = empty;
  element("recharge").hidden = view.charge === null;
  write("isolate", can_rejoin ? "Rejoin" : "Cut off");
  showLinks(network, view, number);
}

function showLinks(network, view, node) {
  const { labels, pairs } = network.setup;
  const [menu, chosen] = [element("link"), element("link").value];
  const links = network.linksOf[node].filter((link) => view.strengths[link] !== "0" || view.cut.includes(link));
  fill("link", links.map((link) => new Option(`to ${labels[pairs[link][0] + pairs[link][1] - node]}`, link, false, `${link}` === chosen)));
  element("link-form").hidden = !links.length;
  write("toggle-link", view.cut.includes(Number(menu.value)) ? "Heal link" : "Cut link");
}
