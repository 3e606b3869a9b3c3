// Each kind of layer in chart.py. A kind has some of these, each of which takes the layer and its Panel:
//   points  calls `add(x, y)` for what the axes must make room for;
//   series  gives the lines for uPlot to draw;
//   under, over  draw beneath and above those lines;
//   read    says what is under the pointer, as rows of {label, text}, with the `x` and the `node` that they are of.

const REACH = 8; // How near the pointer must be, in pixels.
const THICK_LINES_MAX = 16; // More are one dot wide and darker, which a canvas draws many times as fast.
const CHOSEN = { colour: "#d55e00", width: 1.5, opacity: 1, dash: "-" };

/** The first place in rising `values` that is not below `value`, or else the last. */
function placeOf(values, value) {
  let low = 0,
    high = values.length - 1;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

function nearest(values, value) {
  const after = placeOf(values, value);
  return after > 0 && value - values[after - 1] < values[after] - value ? after - 1 : after;
}

const least = (items, cost) => items.reduce((best, item) => (cost(item) < cost(best) ? item : best), items[0]);
const cellOf = (edges, value) => Math.max(0, placeOf(edges, value) - 1);

/** A Line's curves. The chosen node's comes last, and the other nodes' are faint. */
function curvesOf(layer, chosen) {
  const { x, y, nodes, every, all } = layer;
  const curves = whole(0, y.length / y.rows - 1).map((column) => {
    const node = nodes[column * every];
    return {
      x,
      y: columnOf(y, column),
      blur: y.blur,
      node,
      look: layer,
      isFaint: node !== undefined && chosen !== null && node !== chosen,
    };
  });
  const column = nodes.indexOf(chosen);
  if (column < 0 || nodes.length === 1) return curves;
  const own =
    column % every
      ? { x: all.x, y: columnOf(all.y, column), blur: all.y.blur, step: all.step }
      : curves[column / every];
  return [...curves.filter((curve) => curve !== own), { ...own, node: chosen, look: CHOSEN }];
}

const Line = {
  points(layer, panel, add) {
    for (const { x, y, isFaint } of layer.may_leave ? [] : curvesOf(layer, panel.chosen)) {
      if (!isFaint) for (let i = 0; i < x.length; i++) add(x[i], y[i]);
    }
  },
  series(layer, panel) {
    return curvesOf(layer, panel.chosen).map(({ x, y, look, isFaint }) => {
      const from = Math.max(0, placeOf(x, panel.x[0]) - 1),
        to = placeOf(x, panel.x[1]) + 2;
      const place = (value, i) =>
        Number.isNaN(value) || (panel.axes.x.log && x[from + i] <= 0) ? null : panel.held(value, layer);
      const width = look.width * PIXELS_PER_POINT,
        thinning = look === layer && layer.nodes.length > THICK_LINES_MAX ? Math.max(1, width * uPlot.pxRatio) : 1;
      const options = {
        stroke: look.colour,
        width: width / thinning,
        dash: dashOf(look, uPlot.pxRatio),
        alpha: Math.min(1, look.opacity * thinning) * (isFaint ? 0.25 : 1),
        paths: uPlot.paths.linear(),
        pxAlign: 0,
      };
      return { options, data: [x.subarray(from, to), [...y.subarray(from, to)].map(place)] };
    });
  },
  /** A value between two gaps makes no line, so it gets a dot. */
  over(layer, panel, pen) {
    for (const { x, y, look, isFaint } of curvesOf(layer, panel.chosen)) {
      const lone = [];
      for (let i = 0; i < y.length; i++)
        if (!Number.isNaN(y[i]) && Number.isNaN(y[i - 1] ?? NaN) && Number.isNaN(y[i + 1] ?? NaN)) lone.push(i);
      if (isFaint || !lone.length) continue;
      pen.with(
        look,
        (context) => {
          for (const i of lone) pen.dot(pen.x(x[i]), pen.y(panel.held(y[i], layer)), x.length > 1 ? 1.3 : 3);
          context.fill();
        },
        x.length > 1 ? 0 : 3,
      );
    }
  },
  read(layer, panel, at) {
    const found = curvesOf(layer, panel.chosen).flatMap((curve) => {
      const row = nearest(curve.x, at.x),
        value = curve.y[row];
      const hasEnded = at.left > panel.pen.x(curve.x.at(-1)) + REACH;
      if (Number.isNaN(value) || hasEnded) return [];
      return [{ ...curve, row, value, gap: Math.abs(panel.pen.y(panel.held(value, layer)) - at.top) }];
    });
    const closest = least(found, (curve) => curve.gap);
    const shown = found.filter((curve) =>
      curve.isFaint ? curve === closest && curve.gap < REACH : curve === closest || curve.node === panel.chosen,
    );
    return shown.map(({ x, row, value, node, look, blur, step, gap }) => ({
      label: node === undefined ? layer.label : `node ${node}${step > 1 ? ` (1 point in ${step})` : ""}`,
      text: panel.yText(value, blur(row, value)),
      colour: look.colour,
      x: step > 1 ? undefined : x[row],
      node: gap < REACH ? node : undefined,
      gap,
    }));
  },
};

const Level = {
  points: (layer, panel, add) => panel.isNarrowed || add(NaN, layer.y ?? NaN),
  over: (layer, panel, pen) =>
    layer.y !== null && pen.with(layer, () => pen.line(0, pen.y(layer.y), pen.width, pen.y(layer.y))),
  read: (layer, panel) => (layer.y === null ? [] : [{ text: panel.yText(layer.y) }]),
};

const Band = {
  points: ({ x, low, high }, panel, add) =>
    panel.followsNode || x.forEach((at, i) => (add(at, low[i]), add(at, high[i]))),
  under(layer, panel, pen) {
    const { x, low, high } = layer,
      y = (value) => pen.y(panel.held(value, layer));
    pen.with(layer, (context) => {
      for (let i = 1; i < x.length; i++) {
        if (Number.isNaN(low[i - 1] + low[i] + high[i - 1] + high[i])) continue;
        context.moveTo(pen.x(x[i - 1]), y(low[i - 1]));
        for (const [at, value] of [
          [x[i], low[i]],
          [x[i], high[i]],
          [x[i - 1], high[i - 1]],
        ])
          context.lineTo(pen.x(at), y(value));
      }
      context.fill();
    });
  },
  read({ x, low, high }, panel, at) {
    const i = nearest(x, at.x);
    return Number.isNaN(low[i]) ? [] : [{ x: x[i], text: `${panel.yText(low[i])} to ${panel.yText(high[i])}` }];
  },
};

const Bars = {
  points: ({ left, right, bottom, top }, panel, add) =>
    left.forEach((at, i) => (add(at, top[i]), add(right[i], top[i]), add(at, bottom[i]))),
  under(layer, panel, pen) {
    const { left, right, bottom, top } = layer;
    pen.with(layer, (context) => {
      left.forEach((at, i) =>
        context.rect(pen.x(at), pen.y(top[i]), pen.x(right[i]) - pen.x(at), pen.y(bottom[i]) - pen.y(top[i])),
      );
      context.fill();
    });
  },
  read({ right, bottom, top, is_range }, panel, at) {
    const i = placeOf(right, at.x);
    if (Number.isNaN(top[i])) return [];
    const text = is_range ? `${panel.yText(bottom[i])} to ${panel.yText(top[i])}` : panel.yText(top[i] - bottom[i]);
    return [{ x: panel.axes.x.names.length ? at.x : right[i], text }];
  },
};

const Dots = {
  points: ({ x, y }, panel, add) => x.forEach((at, i) => add(at, y[i])),
  over(layer, panel, pen) {
    pen.with(layer, (context) => {
      layer.x.forEach((at, i) => pen.dot(pen.x(at), pen.y(layer.y[i]), ((layer.size + 0.5) * PIXELS_PER_POINT) / 2));
      context.fill();
    });
  },
  read({ x, y }, panel, at) {
    const i = nearest(x, at.x);
    return Number.isNaN(y[i] ?? NaN) ? [] : [{ x: x[i], text: panel.yText(y[i]) }];
  },
};

const Intervals = {
  points: ({ x, y, low, high, is_sideways }, panel, add) =>
    x.forEach((at, i) => [y[i], ...(is_sideways ? [] : [low[i], high[i]])].forEach((value) => add(at, value))),
  over(layer, panel, pen) {
    const { x, y, low, high, hollow, is_sideways } = layer,
      shown = whole(0, x.length - 1).filter((i) => !Number.isNaN(x[i] + y[i]));
    pen.with(layer, (context) => {
      for (const i of shown) {
        if (!is_sideways && shown.includes(i - 1)) pen.line(pen.x(x[i - 1]), pen.y(y[i - 1]), pen.x(x[i]), pen.y(y[i]));
      }
      context.setLineDash([]);
      for (const i of shown) {
        if (is_sideways) pen.line(pen.x(low[i]), pen.y(y[i]), pen.x(high[i]), pen.y(y[i]));
        else pen.line(pen.x(x[i]), pen.y(low[i]), pen.x(x[i]), pen.y(high[i]));
        context.beginPath();
        pen.dot(pen.x(x[i]), pen.y(y[i]), 3.5);
        context.fillStyle = hollow[i] ? "#fff" : layer.colour;
        context.fill();
        context.stroke();
      }
    });
  },
  read({ x, y, notes, is_sideways }, panel, at) {
    const i = is_sideways ? y.indexOf(Math.round(at.y) || 0) : nearest(x, at.x);
    return i < 0 ? [] : [{ x: is_sideways ? undefined : x[i], text: notes[i] }];
  },
};

const Marks = {
  over(layer, panel, pen) {
    const [top, bottom] = layer.row === null ? [0, pen.height] : [pen.y(layer.row) - 7, pen.y(layer.row) + 7];
    let free = -Infinity;
    pen.with(
      layer,
      (context) => {
        layer.x.forEach((at, i) => {
          if (at < panel.x[0] || at > panel.x[1]) return;
          context.globalAlpha = layer.opacity;
          pen.line(pen.x(at), top, pen.x(at), bottom);
          const half = widthOf([layer.texts[i] ?? ""]) / 2;
          if (!half || pen.x(at) - half < free) return;
          context.globalAlpha = 1;
          context.fillText(layer.texts[i], Math.min(pen.x(at), pen.width + PADDING - half), -8);
          free = pen.x(at) + half + 4;
        });
      },
      40,
    );
  },
  read(layer, panel, at) {
    const i = nearest(layer.x, at.x),
      isInRow = layer.row === null || layer.row === Math.round(at.y);
    if (!isInRow || !(Math.abs(panel.pen.x(layer.x[i]) - at.left) < REACH)) return [];
    return [
      {
        label: layer.texts[i] || layer.label || panel.axes.y.names[layer.row] || "fault",
        text: `at ${panel.xText(layer.x[i])}`,
      },
    ];
  },
};

const Spans = {
  under(layer, panel, pen) {
    const [top, bottom] = layer.row === null ? [0, pen.height] : [pen.y(layer.row - 0.3), pen.y(layer.row + 0.3)];
    pen.with(layer, (context) => {
      layer.starts.forEach((start, i) =>
        context.rect(pen.x(start), top, Math.max(1, pen.x(layer.ends[i]) - pen.x(start)), bottom - top),
      );
      context.fill();
    });
  },
  read({ starts, ends, row, label }, panel, at) {
    const i = starts.findIndex((start, i) => panel.pen.x(start) - 2 <= at.left && at.left <= panel.pen.x(ends[i]) + 2);
    if (i < 0 || (row !== null && row !== Math.round(at.y))) return [];
    return [{ label: label || panel.axes.y.names[row], text: `${panel.xText(starts[i])} to ${panel.xText(ends[i])}` }];
  },
};

const KINDS = { Line, Level, Band, Bars, Dots, Intervals, Marks, Spans, Heat, Segments, Nodes };
