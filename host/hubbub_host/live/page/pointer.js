// Clicking nodes and links, and dragging the knife across links.

import { distance, distanceToSegment, nearest } from "./geometry.js";

const DRAG_PIXELS_MIN = 48; // A click on a trackpad, or from across a lectern, slips by less.
const DRAG_REMS = 3;
const TAP_PIXELS = 14;
const NO_DRAG_FROM = "button, select, input, dialog, #message, #marks, #charts, footer";

export function watchPointer(network, knife, page) {
  const { canvas } = network.surface;
  const everyLink = [...network.setup.pairs.keys()];
  let press = null;

  function placeOf(event) {
    const { left, top } = canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  function under(point, isFinger) {
    const { points, radius, selected, surface, view } = network;
    const node = nearest(points.keys(), (node) => distance(point, points[node]), radius + (isFinger ? 8 : 3));
    if (node !== null) return { node };
    if (!page.canAct()) return {};
    // In a dense network, selecting a node is the way to aim at one of its links.
    const links = (selected === null ? everyLink : network.linksOf[selected])
      .filter((link) => view.strengths[link] !== "0" || network.broken.has(link));
    const reach = (isFinger ? 0.6 : 0.35) * surface.rem;
    const link = nearest(links, (link) => distanceToSegment(point, network.segment(link)), reach);
    return link === null ? {} : { links: [link] };
  }

  // A drag may well begin beside the picture, to get round its outermost links.
  addEventListener("pointerdown", (event) => {
    const [isFinger, isInside] = [event.pointerType !== "mouse", event.target === canvas];
    press = null;
    if (event.button || !event.isPrimary || !network.view || event.target.closest(NO_DRAG_FROM)) return;
    if (isFinger && !isInside) return;
    getSelection().removeAllRanges();
    const point = placeOf(event);
    press = { point, isFinger, hit: isInside ? under(point, isFinger) : null, mayDraw: !isFinger || knife.isArmed };
    canvas.setPointerCapture(event.pointerId);
  });

  addEventListener("pointermove", (event) => {
    if (!network.view || !event.isPrimary) return;
    const point = placeOf(event);
    if (press?.hasDrawn && !knife.isOut) press = null; // Escape was pressed.
    if (press) {
      const length = distance(press.point, point);
      press.isLong = length > Math.max(DRAG_PIXELS_MIN, DRAG_REMS * network.surface.rem);
      if (press.isLong || (press.isFinger && length > TAP_PIXELS)) press.hit = null;
      press.hasDrawn ||= press.isLong && press.mayDraw && page.canAct();
      if (press.hasDrawn) knife.lay([press.point, point]);
    } else if (!knife.isOut) {
      network.hovered = event.target === canvas && event.pointerType === "mouse" ? under(point, false) : {};
    }
    canvas.style.cursor = knife.isOut ? "crosshair" : Object.keys(network.hovered).length ? "pointer" : "";
  });

  addEventListener("pointerup", () => {
    const { hit, hasDrawn, isLong } = press ?? {};
    press = null;
    if (hasDrawn && isLong && knife.isOut) knife.cut();
    else if (hasDrawn) knife.putAway();
    else if (!hit || knife.isArmed) return;
    else if (hit.links) page.toggleLink(hit.links[0]);
    else page.select(hit.node ?? null);
  });

  addEventListener("pointercancel", () => {
    if (press?.hasDrawn) knife.putAway();
    press = null;
  });
  addEventListener("dragstart", (event) => event.preventDefault());
}
