// The layers of heat maps and of maps of nodes. layers.js says what a kind of layer has.

const Heat = {
  points: ({ x_edges, y_edges }, panel, add) => [0, -1].forEach((end) => add(x_edges.at(end), y_edges.at(end))),
  /** As a picture with a pixel for each cell, stretched a column at a time, since columns differ in width. */
  under(layer, panel, pen) {
    const { x_edges, y_edges, values } = layer,
      rows = values.rows,
      picture = (layer.picture ??= pictureOf(layer));
    const snapped = (x) => Math.round(pen.x(x) * uPlot.pxRatio) / uPlot.pxRatio;
    const top = pen.y(y_edges[0]),
      height = (pen.y(y_edges[1]) - top) * rows;
    pen.with(layer, (context) => {
      context.imageSmoothingEnabled = false;
      for (let column = cellOf(x_edges, panel.x[0]); column <= cellOf(x_edges, panel.x[1]); column++) {
        const left = snapped(x_edges[column]);
        context.drawImage(picture, column, 0, 1, rows, left, top, snapped(x_edges[column + 1]) - left, height);
      }
    });
  },
  read({ x_edges, y_edges, values, limits, meanings }, panel, at) {
    const column = cellOf(x_edges, at.x),
      row = cellOf(y_edges, at.y),
      value = values[column * values.rows + row];
    const where = (axis, edges, cell) => {
      const [first, last] = [edges[cell] + 0.5, edges[cell + 1] - 0.5].map((place) => axis.names[place]);
      return axis.names.length
        ? [{ label: axis.label, text: first === last ? first : `${first} to ${last}`, colour: null }]
        : [];
    };
    const text = Number.isNaN(value)
      ? "none"
      : limits
        ? numberText(value, (limits[1] - limits[0]) / 100)
        : meanings[value];
    const x = panel.axes.x.names.length ? undefined : x_edges[column + 1];
    return [...where(panel.axes.y, y_edges, row), ...where(panel.axes.x, x_edges, column), { x, text, colour: null }];
  },
};

function pictureOf({ values, colours, limits }) {
  const rows = values.rows,
    image = new ImageData(values.length / rows, rows);
  const palette = limits ? whole(0, 255).map((step) => blend(colours, step / 255)) : colours.map(channelsOf);
  values.forEach((value, i) => {
    if (Number.isNaN(value)) return;
    const at = 4 * ((i % rows) * image.width + Math.floor(i / rows));
    image.data.set(
      palette[limits ? Math.round(255 * clamp((value - limits[0]) / (limits[1] - limits[0]), 0, 1)) : value],
      at,
    );
    image.data[at + 3] = 255;
  });
  const canvas = Object.assign(document.createElement("canvas"), { width: image.width, height: rows });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

const Segments = {
  points({ ends }, panel, add) {
    for (let i = 0; i < ends.length; i += 2) add(ends[i], ends[i + 1]);
  },
  under(layer, panel, pen) {
    const { ends, strengths } = layer,
      opacity = Math.min(1, layer.opacity * panel.magnification); // Fewer are in view.
    pen.with(layer, (context) => {
      for (let i = 0; i < ends.length; i += 4) {
        context.globalAlpha = opacity * (strengths?.[i / 4] ?? 1);
        pen.line(pen.x(ends[i]), pen.y(ends[i + 1]), pen.x(ends[i + 2]), pen.y(ends[i + 3]));
      }
    });
  },
};

const spotsOf = ({ places, names }, pen) =>
  names.map((name, node) => ({ name, node, x: pen.x(places[node]), y: pen.y(places[names.length + node]) }));

const Nodes = {
  points: ({ places, names }, panel, add) => names.forEach((_, node) => add(places[node], places[names.length + node])),
  over(layer, panel, pen) {
    const spots = spotsOf(layer, pen).filter(({ x, y }) => x >= 0 && x <= pen.width && y >= 0 && y <= pen.height);
    const radius = clamp(Math.sqrt((5 * pen.width) / spots.length), 2, 10);
    const fitsInside = radius >= 8 && layer.names.every((name) => [...name].length <= 2);
    const named = new Set(panel.isNarrowed && spots.length <= 80 ? spots.map(({ node }) => node) : layer.named);
    pen.with({ colour: INK, width: 0.6 }, (context) => {
      for (const { node, x, y } of spots) {
        const outline = new Path2D();
        outline.addPath(new Path2D(outlineOf(layer.shapes[node], radius)), { e: x, f: y });
        context.fillStyle = layer.colours[node];
        context.fill(outline);
        if (layer.shapes[node] !== "cross") context.stroke(outline);
      }
      context.font = FONT.replace("12", "11");
      // Where nodes overlap, the name is that of the one on top.
      const written = [],
        chosenFirst = (a, b) => (b.name === panel.chosen) - (a.name === panel.chosen);
      for (const { node, x, y } of spots
        .filter(({ node, name }) => named.has(node) || name === panel.chosen)
        .reverse()
        .sort(chosenFirst)) {
        const isInside = fitsInside && layer.shapes[node] !== "cross",
          text = layer.labels[node],
          half = widthOf([text]) / 2;
        if (written.some((other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < 11)) continue;
        written.push({ x, y, half });
        context.fillStyle = isInside && channelsOf(layer.colours[node]).reduce((a, b) => a + b) < 330 ? "#fff" : INK;
        context.fillText(text, clamp(x, half, pen.width - half), isInside ? y + 0.5 : y - radius - 7);
      }
    });
    const chosen = spots.find(({ name }) => name === panel.chosen);
    if (chosen) pen.with(CHOSEN, (context) => (pen.dot(chosen.x, chosen.y, radius + 3), context.stroke()));
  },
  read(layer, panel, at) {
    const gapOf = ({ x, y }) => Math.hypot(x - at.left, y - at.top),
      spot = least(spotsOf(layer, panel.pen), gapOf);
    if (gapOf(spot) > 2 * REACH) return [];
    return [
      { label: `node ${spot.name}`, text: layer.notes[spot.node], colour: layer.colours[spot.node], node: spot.name },
    ];
  },
};
