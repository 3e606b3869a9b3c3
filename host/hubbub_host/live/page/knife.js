// The line that splits the network. A pointer draws it, or the keys move it.

import { cross } from "./geometry.js";
import { clamp } from "./paint.js";
import { element, on, write } from "./panels.js";

const STEPS_ACROSS = 60;
const TURN = Math.PI / 12;

export class Knife {
  #offset = 0; // From the picture's middle, in steps.
  #angle = 0; // From the upright.
  #focusWas = null;

  constructor(network, cutLinks) {
    Object.assign(this, { network, cutLinks });
    on("split", "click", () => this.takeOut());
    on("split-cut", "click", () => this.cut());
    on("split-cancel", "click", () => this.putAway());
  }

  get isOut() {
    return this.network.knife !== null;
  }

  /** Whether *Split* was pressed. Only then does a finger draw and not scroll. */
  get isArmed() {
    return !element("splitting").hidden;
  }

  takeOut() {
    if (!this.isArmed) this.#focusWas = document.activeElement;
    [this.#offset, this.#angle] = [0, 0];
    this.#arm(true);
    this.#place();
    element("split-cut").focus();
    element("network").scrollIntoView({ block: "nearest" });
  }

  putAway() {
    if (this.isOut) Object.assign(this.network, { knife: null, hovered: {} });
    if (!this.isArmed) return;
    this.#arm(false);
    this.#focusWas.focus({ preventScroll: true });
  }

  shift(steps) {
    this.#offset = clamp(this.#offset + steps, -STEPS_ACROSS / 2, STEPS_ACROSS / 2);
    this.#place();
  }

  turn(steps) {
    this.#angle += steps * TURN;
    this.#place();
  }

  /** Show this segment, and the links that it would cut. */
  lay(segment) {
    const { network } = this;
    // Most pairs of moving nodes were linked once, or will be.
    const exists = (link) => !network.setup.corners || network.view.strengths[link] !== "0";
    const isCrossed = (link) => exists(link) && !network.view.cut.includes(link) && cross(segment, network.segment(link));
    const links = [...network.setup.pairs.keys()].filter(isCrossed);
    Object.assign(network, { knife: segment, hovered: { links } });
    write("split-cut", `Cut ${links.length} link${links.length === 1 ? "" : "s"}`);
  }

  cut() {
    this.lay(this.network.knife);
    const { links } = this.network.hovered;
    this.putAway();
    if (links.length) this.cutLinks(links);
  }

  #arm(isArmed) {
    element("splitting").hidden = !isArmed;
    document.body.classList.toggle("splitting", isArmed);
  }

  #place() {
    const { width, height } = this.network.surface;
    const [cos, sin] = [Math.cos(this.#angle), Math.sin(this.#angle)];
    const offset = ((this.#offset + 0.25) * Math.max(width, height)) / STEPS_ACROSS; // The very middle often has a node.
    const [x, y] = [width / 2 + offset * cos, height / 2 + offset * sin];
    this.lay([-1, 1].map((end) => [x - end * sin * (width + height), y + end * cos * (width + height)]));
  }
}
