// The keyboard's shortcuts. They work wherever the focus is, unless the key means something there.

import { element } from "./panels.js";

export function watchKeys(knife, page) {
  const always = {
    " ": page.togglePause,
    "+": () => page.stepSpeed(1),
    "=": () => page.stepSpeed(1),
    "-": () => page.stepSpeed(-1),
    ArrowLeft: () => page.stepTime(-1),
    ArrowRight: () => page.stepTime(1),
    PageUp: () => page.stepMark(-1),
    PageDown: () => page.stepMark(1),
    "/": () => page.canAct() && knife.takeOut(),
    "?": () => element("help").showModal(),
    Escape: () => page.select(null),
  };
  const splitting = {
    ArrowLeft: () => knife.shift(-1),
    ArrowRight: () => knife.shift(1),
    ArrowUp: () => knife.turn(-1),
    ArrowDown: () => knife.turn(1),
    Escape: () => knife.putAway(),
  };
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || element("help").open || !page.isReady()) return;
    if (target.matches("#reading") ? key !== "Escape" : key === " " && target.matches("button:focus-visible")) return;
    const action = (knife.isOut && splitting[key]) || always[key];
    if (!action) return;
    event.preventDefault();
    action();
  });
}
