// The list of actions and faults. Each is a way to its moment.

import { clock } from "./format.js";
import { element, fill, make } from "./panels.js";

const JUST_PASSED_S = 1e-6;

export class Marks {
  #timesS = [];
  #current = null;

  constructor(jump) {
    this.jump = jump;
  }

  list(marks) {
    this.#timesS = marks.map(([timeS]) => timeS);
    fill("marks", marks.map(([timeS, , text]) => {
      const button = make("button", make("time", clock(timeS)), ` ${text}`);
      return make("li", Object.assign(button, { title: text, onclick: () => this.jump(timeS) }));
    }));
  }

  /** Stress the last one until this time, and keep it in sight. It is the list's one stop for the Tab key. */
  point(atS) {
    const list = element("marks");
    const passed = this.#timesS.findLastIndex((timeS) => timeS <= atS);
    const current = list.children[Math.max(passed, 0)];
    if (!current || (current === this.#current && current.classList.contains("now") === passed >= 0)) return;
    this.#current = current;
    [...list.children].forEach((item, index) => {
      item.className = index === passed ? "now" : index > passed ? "later" : "";
      item.firstChild.tabIndex = item === current ? 0 : -1;
    });
    list.scrollTop = current.offsetTop + current.offsetHeight - list.clientHeight;
  }

  step(atS, steps) {
    const timesS = this.#timesS;
    const timeS = steps > 0 ? timesS.find((it) => it > atS) : timesS.findLast((it) => it < atS - JUST_PASSED_S);
    if (timeS !== undefined) this.jump(timeS);
  }
}
