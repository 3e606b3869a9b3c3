// One panel of a chart: its limits, its size and its uPlot.

const PIXELS_PER_INCH = 108;
const PADDING = 18;

function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

// Zooming and margins are even on the screen, so on a logarithmic axis they go by ratios.
function stretched(axis, limits, from, to) {
  const [low, high] = axis.log ? limits.map(Math.log) : limits;
  return [from, to].map((share) => low + share * (high - low)).map((value) => (axis.log ? Math.exp(value) : value));
}

class Panel {
  /** `run` holds what the panels of one run share: the chosen node, and the span of time. */
  constructor(description, height_in, run, title) {
    Object.assign(this, { description, run, layers: description.layers, axes: { x: description.x, y: description.y } });
    this.height = (height_in + 0.2) * PIXELS_PER_INCH;
    this.zoom = {};
    this.magnification = 1; // Of a map.
    this.reading = element("div", { className: "reading", hidden: true, role: "status" });
    const { x, y } = this.axes,
      what = description.is_map ? "a map" : [y.label, x.label].filter(Boolean).join(" against ");
    const ariaLabel = [title, description.title, what].filter(Boolean).join(": ");
    this.box = element("div", { className: "plot", tabIndex: 0, role: "img", ariaLabel });
    const heading = description.title ? [element("div", { className: "title" }, description.title)] : [];
    this.element = element("div", { className: "panel" }, ...heading, this.box, this.reading);
    this.box.style.height = `${this.height}px`;
    this.box.addEventListener("keydown", (event) => onKey(this, event));
    this.box.addEventListener("blur", () => this.plot?.setCursor({ left: -10, top: -10 }));
    this.box.addEventListener("dblclick", () => run.showAll());
  }

  get chosen() {
    return this.run.chosen;
  }

  get isInView() {
    const { top, bottom } = this.element.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  }

  get isMatrix() {
    return this.axes.x.names.length > 0 && this.axes.y.names.length > 0;
  }

  get zoomOfX() {
    return this.axes.x.is_time ? this.run.times : this.zoom.x;
  }

  get followsNode() {
    return this.layers.some((layer) => layer.nodes?.includes(this.chosen));
  }

  get isNarrowed() {
    return Boolean(this.zoomOfX || this.zoom.y) || this.followsNode;
  }

  xText = (value) => valueText(this.axes.x, this.x, value);
  yText = (value, blur) => valueText(this.axes.y, this.y, value, blur);

  each(job, ...more) {
    return this.layers.flatMap((layer) => KINDS[layer.kind][job]?.(layer, this, ...more) ?? []);
  }

  /** Where a line's value is drawn: along the floor of a logarithmic axis, and never absurdly far off the panel. */
  held(value, layer) {
    return clamp(value, this.axes.y.log && !layer.may_leave ? this.axes.y.limits[0] : this.far[0], this.far[1]);
  }

  /** The limits that hold the layers' points, of those whose x lies within `[from, to]`. */
  fitted(which, [from, to] = [-Infinity, Infinity]) {
    const axis = this.axes[which],
      floor = axis.log ? axis.limits[0] : -Infinity;
    let low = Infinity,
      high = -Infinity;
    this.each("points", (x, y) => {
      const value = Math.max(which === "x" ? x : y, floor);
      if (x < from || x > to || !Number.isFinite(value)) return;
      if (value < low) low = value;
      if (value > high) high = value;
    });
    if (low > high) return axis.log ? axis.limits : [0, 1];
    if (this.description.is_map) return [low, high];
    if (axis.log) return [Math.max(floor, low / 1.5), high * 1.5];
    const margin = high - low > 1e-12 * Math.abs(high) ? (high - low) / 20 : Math.abs(high) / 20 || 0.05;
    return [low - margin, high + margin];
  }

  fullLimits(which) {
    const { limits, busy_until } = this.axes[which];
    if (busy_until && !this.run.showsQuiet) return [limits[0], busy_until];
    const fitted = limits.includes(null) ? this.fitted(which) : limits;
    return limits.map((limit, end) => limit ?? fitted[end]);
  }

  setLimits() {
    const { y } = this.axes;
    this.x = this.zoomOfX ?? this.fullLimits("x");
    if (this.zoom.y) this.y = this.zoom.y;
    else if (!this.isNarrowed || y.names.length || this.description.is_map) this.y = this.fullLimits("y");
    else this.y = this.fitted("y", this.x).map((limit, end) => (y.limits[end] === 0 ? 0 : limit));
    this.far = stretched(y, this.y, -20, 21);
  }

  /** A map has no axes, and its limits widen until both have one scale. */
  mapOptions(width) {
    const spans = ["x", "y"].map((which) => this.fullLimits(which)).map(([low, high]) => high - low),
      margin = 22;
    const height = clamp(
      ((width - 2 * margin) * spans[1]) / (spans[0] || 1) + 2 * margin,
      120,
      Math.min(this.height, 1.1 * width),
    );
    const room = this.zoom.x ? 0 : 2 * margin;
    const scale = Math.max((this.x[1] - this.x[0]) / (width - room), (this.y[1] - this.y[0]) / (height - room)) || 1;
    this.magnification = Math.max(1, spans[0] / width / scale, spans[1] / height / scale);
    const around = ([low, high], pixels) => [-1, 1].map((side) => (low + high + side * scale * pixels) / 2);
    [this.x, this.y] = [around(this.x, width), around(this.y, height)];
    return { width, height, padding: [0, 0, 0, 0], axes: [{ show: false }, { show: false }] };
  }

  plotOptions(width) {
    const {
      axes: { x, y },
      isMatrix,
    } = this;
    const top = this.layers.some((layer) => layer.texts?.length) ? 18 : 8;
    let tall = isMatrix ? Math.min(this.height - 55, width - 75) : this.height - 42 - top;
    const hasRoom = !isMatrix && widthOf(y.names) < 0.3 * width; // For whole names.
    const yTicks = ticksOf(hasRoom ? { ...y, labels: y.names } : y, this.y, tall / (y.of_nodes ? 14 : 26));
    const ySize = Math.max(isMatrix ? 0 : 34, Math.ceil(widthOf(yTicks.texts)) + 10),
      left = ySize + (y.label ? 20 : 0);
    let wide = width - left - PADDING;
    if (isMatrix) wide = tall = Math.min(wide, tall);
    const nameWidth = widthOf(x.labels) + 10;
    const isUpright = nameWidth > 45 && nameWidth * (this.x[1] - this.x[0]) > wide;
    const xTicks = ticksOf(
      x,
      this.x,
      x.names.length ? Math.min(25, wide / (isUpright ? 17 : nameWidth)) : wide / (x.clock ? 62 : 52),
    );
    const xSize = isUpright ? Math.ceil(widthOf(xTicks.texts)) + 10 : 22,
      hasGrid = !this.layers.some(({ kind }) => kind === "Heat");
    return {
      width: left + wide + PADDING,
      height: Math.round(top + tall + xSize + 20),
      padding: [top, PADDING, 0, 0],
      axes: [
        { ...axisOptions("x", xTicks, xSize, hasGrid && !x.names.length), rotate: isUpright ? 90 : 0 },
        axisOptions("y", yTicks, ySize, hasGrid),
      ],
    };
  }

  /** Makes the plot anew, unless it already shows what is asked. */
  draw() {
    const width = this.element.clientWidth,
      state = JSON.stringify([width, this.zoomOfX, this.zoom.y, this.chosen, this.run.showsQuiet]);
    if (this.plot && state === this.state) return;
    const { left = -1, top = -1 } = this.plot?.cursor ?? {}; // A click or a tap must not end the reading.
    this.erase();
    this.state = state;
    this.setLimits();
    const { is_map } = this.description,
      frame = is_map ? this.mapOptions(width) : this.plotOptions(width);
    const scale = (which) => ({
      time: false,
      auto: false,
      distr: this.axes[which].log ? 3 : 1,
      range: () => this[which],
    });
    const lines = this.each("series"),
      facets = [{ scale: "x" }, { scale: "y" }];
    if (!lines.length) lines.push({ options: { paths: () => null }, data: [[], []] }); // uPlot needs one.
    const options = {
      ...frame,
      mode: 2, // Each line has its own x.
      scales: { x: scale("x"), y: { ...scale("y"), dir: this.axes.y.names.length ? -1 : 1 } },
      series: [{}, ...lines.map(({ options }) => ({ ...options, auto: false, facets }))],
      legend: { show: false },
      cursor: {
        x: !is_map,
        y: false,
        points: { show: false },
        bind: { dblclick: () => null },
        drag: { x: true, y: true, uni: is_map ? null : 40, dist: REACH, setScale: false, click: () => {} },
      },
      hooks: {
        drawAxes: [(plot) => this.each("under", (this.pen = new Pen(plot)))],
        draw: [() => (this.each("over", this.pen), this.markChosen())],
        ready: [(plot) => left >= 0 && plot.setCursor({ left, top })],
        setCursor: [({ cursor }) => showReading(this, cursor.left, cursor.top)],
        setSelect: [({ select }) => zoomToBox(this, select)],
      },
    };
    this.box.style.height = `${frame.height}px`;
    this.plot = new uPlot(options, [null, ...lines.map(({ data }) => data)], this.box);
    this.plot.over.addEventListener("click", () => {
      const hasZoomed = this.state === null;
      if (!hasZoomed && this.pointedNode !== undefined) this.run.choose(this.pointedNode);
    });
    followFinger(this, this.plot);
  }

  erase() {
    this.plot?.destroy();
    this.plot = this.pen = null;
    this.reading.hidden = true;
  }

  /** Frames the chosen node's row or column. */
  markChosen() {
    const pen = this.pen;
    for (const which of ["x", "y"]) {
      const place = this.axes[which].of_nodes ? this.axes[which].names.indexOf(this.chosen) : -1;
      if (place < 0) continue;
      const from = pen[which](place - 0.5) - 1,
        size = pen[which](place + 0.5) - from + 1;
      const frame = which === "x" ? [from, 0, size, pen.height] : [0, from, pen.width, size];
      pen.with({ colour: INK }, (context) => context.strokeRect(...frame));
    }
  }

  zoomTo(x, y) {
    const isWide = (limits) => limits && limits[1] - limits[0] > 1e-12 * Math.abs(limits[1]);
    if (isWide(y)) this.zoom.y = y;
    if (isWide(x) && this.axes.x.is_time) this.run.times = x;
    else if (isWide(x)) this.zoom.x = x;
    this.state = null; // Even where the limits stay, the box that was dragged must go.
    setTimeout(() => this.run.draw()); // uPlot has yet to finish with the event.
  }
}
