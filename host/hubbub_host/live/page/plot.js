// One chart against time, drawn by uPlot. It fills its box, and gives its values under the pointer.

import { clock } from "./format.js";
import { clamp, colour, faded, fontOf, remPixels } from "./paint.js";
import { element, make } from "./panels.js";

const DAYS = [1, 2, 5, 10, 20, 50, 100, 200, 500];
const TIME_STEPS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21600, 43200, ...DAYS.map((days) => 86400 * days)];
const HARMFUL = new Set(["stop", "empty", "reboot", "cut", "cut_link", "reset", "crash", "stick", "drift", "silence", "lie"]);
const GAPS_JOINED = 4;
const share = (value, [low, high]) => `${100 * clamp((value - low) / (high - low || 1), 0, 1)}%`;

const lastRow = ({ data }, line) => (data[line].at(-1) === null ? null : [data[line].length - 1]);

export class Plot {
  #look = "";
  #veil = Object.assign(make("div"), { className: "veil", hidden: true });
  #zone = Object.assign(make("div"), { className: "zone" });
  #reading = Object.assign(make("div"), { className: "reading" });

  constructor(id, hasTimes) {
    Object.assign(this, { box: element(id), hasTimes });
    new ResizeObserver(() => this.chart && this.show(this.chart)).observe(this.box);
  }

  /**
   * `chart` has `lines` of values at `time_s`, the limits `span` and `range`, and `text` to name a height.
   * `band` is a colour for between the first two lines, and `zone` a name for the heights below 0.
   */
  show(chart) {
    this.chart = chart;
    this.lines = chart.lines.filter(({ values }) => values?.some((value) => value !== null));
    const size = { width: this.box.clientWidth, height: this.box.clientHeight };
    const look = JSON.stringify([size, chart.leftRems, chart.band, this.lines.map((line) => ({ ...line, values: null }))]);
    if (look === this.#look) this.plot.setData(this.#data());
    else {
      this.#look = look;
      this.plot?.destroy();
      this.plot = new uPlot({ ...size, ...this.#options() }, this.#data(), this.box);
      this.plot.over.append(this.#veil, this.#reading);
      if (chart.zone) this.plot.under.append(this.#zone);
    }
    this.#zone.textContent = chart.zone;
    this.#zone.style.height = share(0, chart.range);
  }

  veilAfter(timeS) {
    this.#veil.hidden = timeS === null || !this.chart;
    if (!this.#veil.hidden) this.#veil.style.left = share(timeS, this.chart.span);
  }

  /** With a row of nulls wherever moments are missing, which breaks the lines. */
  #data() {
    const { time_s, gap_s, span } = this.chart;
    const rows = time_s.flatMap((timeS, row) => (timeS - time_s[row - 1] > GAPS_JOINED * gap_s ? [[timeS - gap_s], [timeS, row]] : [[timeS, row]]));
    const columns = this.lines.map(({ values }) => rows.map(([, row]) => values[row] ?? null));
    return columns.length ? [rows.map(([timeS]) => timeS), ...columns] : [span, [null, null]];
  }

  #options() {
    const { chart, lines, hasTimes } = this;
    const rem = remPixels();
    const axis = { font: fontOf(0.9 * rem), stroke: colour.muted, gap: 0.3 * rem, ticks: { show: false }, grid: { stroke: colour.faint, width: 1 } };
    const times = (plot, splits, index, space, step) => splits.map((timeS) => (step >= 86400 ? `${timeS / 86400} d` : clock(timeS, step < 1 ? 1 : 0)));
    const marksS = (isHarmful) => this.chart.marks.filter(([, kind]) => HARMFUL.has(kind) === isHarmful).map(([timeS]) => timeS);
    const marks = (isHarmful) => ({
      ...axis,
      scale: "x",
      side: 0,
      size: 0,
      values: () => [],
      splits: () => marksS(isHarmful).filter((timeS) => timeS === clamp(timeS, ...this.chart.span)),
      grid: { stroke: faded(isHarmful ? colour.off : colour.ink, 0.45), width: 0.1 * rem },
    });
    const series = lines.map(({ stroke, fill, width, dash, isStepped }) => ({
      stroke,
      fill,
      width,
      dash: dash?.map((length) => length * devicePixelRatio),
      // A target that has only just come about has no length yet, so its end is marked.
      points: { show: false, size: 0.5 * rem, fill: stroke, ...(isStepped && { filter: lastRow }) },
      paths: isStepped ? uPlot.paths.stepped({ align: 1 }) : uPlot.paths.linear(),
    }));
    return {
      padding: [0.6 * rem, 1.5 * rem, hasTimes ? 0 : 0.6 * rem, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false, y: false }, sync: { key: "time" } },
      scales: { x: { time: false, range: () => this.chart.span }, y: { range: () => this.chart.range } },
      series: [{}, ...(series.length ? series : [{}])],
      bands: chart.band && series.length > 1 ? [{ series: [1, 2], fill: chart.band }] : [],
      axes: [
        { ...axis, size: hasTimes ? 1.4 * rem : 0, space: 4.5 * rem, incrs: TIME_STEPS_S, values: hasTimes ? times : () => [] },
        { ...axis, size: chart.leftRems * rem, space: 1.6 * rem, ...(chart.steps && { incrs: chart.steps }), values: (plot, splits) => splits.map(this.chart.text) },
        marks(true),
        marks(false),
      ],
      hooks: { setCursor: [(plot) => this.#read(plot)] },
    };
  }

  #read({ cursor: { idx }, data }) {
    const named = this.lines.flatMap(({ name }, line) => {
      const value = data[line + 1][idx] ?? null;
      return name === undefined || value === null ? [] : [`${name} ${this.chart.text(value)}`.trim()];
    });
    this.#reading.textContent = named.length ? `${clock(data[0][idx], 1)}: ${named.join(", ")}` : "";
  }
}
