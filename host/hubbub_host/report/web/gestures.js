// What the pointer, a finger and the keys do to a Panel.

function showReading(panel, left, top) {
  panel.reading.hidden = true;
  if (left < 0 || !panel.pen) return;
  const { x, y } = panel.axes,
    at = { left, top, x: panel.plot.posToVal(left, "x"), y: panel.plot.posToVal(top, "y") };
  if (x.names.length) at.x = clamp(Math.round(at.x), 0, x.names.length - 1);
  const rows = panel.layers.flatMap((layer) =>
    (KINDS[layer.kind].read?.(layer, panel, at) ?? []).map((row) => ({
      label: layer.label,
      colour: layer.colour,
      ...row,
    })),
  );
  const onAxis = y.of_nodes ? y.names[Math.round(at.y)] : x.of_nodes ? x.names[at.x] : undefined;
  panel.pointedNode =
    onAxis ??
    least(
      rows.filter(({ node }) => node !== undefined),
      ({ gap }) => gap,
    )?.node;
  if (!rows.length) return;
  const place = least(
    rows.filter((row) => row.x !== undefined),
    (row) => Math.abs(row.x - at.x),
  )?.x;
  const lines = rows.map(({ label, colour, text }) =>
    element("div", {}, colour ? swatch({ colour }) : "", `${label} `, element("b", {}, text)),
  );
  panel.reading.replaceChildren(place === undefined ? "" : element("b", {}, panel.xText(place)), ...lines);
  panel.reading.hidden = false;
  const over = panel.plot.over.getBoundingClientRect(),
    own = panel.element.getBoundingClientRect(),
    width = panel.reading.offsetWidth;
  const beside = over.left + left + (over.left + left + 16 + width < innerWidth - 20 ? 16 : -16 - width);
  panel.reading.style.translate = `${Math.max(4, beside) - own.left}px ${over.top - own.top + top + 16}px`;
}

function zoomToBox(panel, { left, top, width, height }) {
  if (!width || !height) return;
  const limits = (which, ...pixels) => pixels.map((pixel) => panel.plot.posToVal(pixel, which)).sort((a, b) => a - b);
  const isMap = panel.description.is_map;
  panel.zoomTo(
    isMap || width < panel.pen.width - 1 ? limits("x", left, left + width) : null,
    isMap || height < panel.pen.height - 1 ? limits("y", top, top + height) : null,
  );
}

/** uPlot follows only a mouse. A finger that moves sideways marks a span; up and down, it scrolls the page. */
function followFinger(panel, plot) {
  let from;
  const spanOf = ({ offsetX }) => {
    const to = clamp(offsetX, 0, panel.pen.width);
    return { left: Math.min(from, to), width: Math.abs(to - from), top: 0, height: panel.pen.height };
  };
  const on = (name, act) => plot.over.addEventListener(name, (event) => event.pointerType === "touch" && act(event));
  on("pointerdown", (event) => (from = event.offsetX));
  on("pointermove", (event) => plot.setSelect(spanOf(event), false));
  on("pointercancel", () => plot.setSelect({ width: 0 }, false));
  on("pointerup", (event) => {
    const span = spanOf(event),
      top = panel.description.is_map ? event.offsetY - 1 : 0;
    plot.setSelect({ width: 0 }, false);
    if (span.width > 2 * REACH) zoomToBox(panel, top ? { ...span, top, height: 2 } : span);
  });
}

const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Moves the place that is read, from the middle: by one name, or by a fortieth of the axis. */
function stepReading(panel, right, down) {
  const { plot, pen, axes } = panel;
  const moved = (which, from, steps, size) => {
    const count = axes[which].names.length ? panel[which][1] - panel[which][0] : 40;
    return clamp((from < 0 ? size / 2 : from) + (steps * size) / count, 1, size - 1);
  };
  const { left, top } = plot.cursor;
  plot.setCursor({ left: moved("x", left, right, pen.width), top: moved("y", top, down, pen.height) });
}

function onKey(panel, event) {
  if (event.ctrlKey || event.metaKey || event.altKey || !panel.plot) return;
  if (event.key === "Escape") return panel.run.showAll();
  if (event.shiftKey && event.key in STEPS) return event.preventDefault(), stepReading(panel, ...STEPS[event.key]);
  const closer = [0.25, 0.75],
    further = [-0.5, 1.5],
    back = [-0.25, 0.75],
    on = [0.25, 1.25],
    still = [0, 1];
  const moves = {
    "+": [closer, closer],
    "=": [closer, closer],
    "-": [further, further],
    ArrowLeft: [back, still],
    ArrowRight: [on, still],
  };
  const isMap = panel.description.is_map,
    move = { ...moves, ...(isMap && { ArrowUp: [still, on], ArrowDown: [still, back] }) }[event.key];
  if (!move) return;
  event.preventDefault();
  const [low, high] = stretched(panel.axes.x, panel.x, ...move[0]),
    [first, last] = panel.fullLimits("x");
  if (isMap) return panel.zoomTo([low, high], stretched(panel.axes.y, panel.y, ...move[1]));
  const shift = panel.axes.x.log ? 0 : Math.max(0, first - low) - Math.max(0, high - last);
  panel.zoomTo([Math.max(first, low + shift), Math.min(last, high + shift)]);
}
