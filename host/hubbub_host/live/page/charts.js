// Estimates, error and channel load against time, on one time axis.

import { exact, percent, rough } from "./format.js";
import { colour, faded, groupColour, remPixels } from "./paint.js";
import { Plot } from "./plot.js";

const DECADES_BELOW = 2; // Errors further below the tolerance are drawn on the floor.
const known = (values) => values.filter((value) => value !== null);

export class Charts {
  constructor(setup) {
    this.setup = setup;
    this.plots = ["estimates", "errors", "loads"].map((id) => new Plot(id, id === "loads"));
  }

  /** `span` is the first and last time on the axis. Nodes are coloured by their groups in `view`. */
  show(history, span, view) {
    const charts = [this.#estimates(history, view), this.#errors(history), this.#load(history)];
    const { range } = charts[0];
    const letters = exact(Math.max(...range.map(Math.abs)), (range[1] - range[0]) / 20, 2).length;
    const shared = { span, marks: history.marks, leftRems: Math.max(4.8, 1.4 + 0.58 * letters) };
    charts.forEach((chart, index) => this.plots[index].show({ ...chart, ...shared }));
  }

  veilAfter(timeS) {
    for (const plot of this.plots) plot.veilAfter(timeS);
  }

  #estimates({ time_s, gap_s, curves, stride, lowest, highest, targets, truth, curve, within }, view) {
    const values = known([...lowest, ...highest, ...targets.flat(), ...truth]);
    const [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 1];
    // Nodes that agree should look it, so the axis does not zoom in on their rounding.
    const least = Math.max(20 * within, 1e-7 * Math.abs(high), high - low ? 0 : 0.1 * Math.abs(high) || 1);
    const padding = Math.max(0.06 * (high - low), (least - (high - low)) / 2);
    const [rem, many, isSplit] = [remPixels(), curves.length > 12, targets[1]?.some((value) => value !== null)];
    const colourOf = (node) => {
      if (view.faulty.includes(node)) return colour.muted;
      return view.groups.length > 1 ? groupColour(view.group_of[node]) : colour.on;
    };
    const lines = [
      { values: highest, name: "highest", width: 0 },
      { values: lowest, name: "lowest", width: 0 },
      ...curves.map((values, index) => ({ values, stroke: faded(colourOf(index * stride), many ? 0.6 : 0.8), width: (many ? 0.08 : 0.11) * rem })),
      { values: curve, name: "selected", stroke: colour.selected, width: 0.2 * rem },
      { values: this.setup.target_text === "Truth" ? null : truth, name: "truth", stroke: colour.truth, width: 0.2 * rem },
      ...targets.map((values, group) => {
        const stroke = isSplit && view.groups.length > 1 ? groupColour(group) : colour.ink;
        return { values, name: "target", stroke, width: 0.17 * rem, dash: [0.45 * rem, 0.4 * rem], isStepped: true };
      }),
    ];
    const range = [low - padding, high + padding];
    const text = (value) => exact(value, (range[1] - range[0]) / 1000, 2);
    return { time_s, gap_s, lines, range, text, band: stride > 1 && faded(colour.on, 0.12) };
  }

  /** Its heights are powers of ten, counted from the tolerance. */
  #errors({ time_s, gap_s, worst, median, misfit }) {
    const { tolerance, misfit_is_share, on_text, tracks } = this.setup;
    const unit = tolerance || 1e-6;
    const powers = (values) => values?.map((value) => (value === null ? null : Math.max(Math.log10(Math.max(value, 0) / unit), -DECADES_BELOW)));
    const rem = remPixels();
    const lines = [
      { values: powers(median), name: "median", stroke: colour.muted, width: 0.12 * rem },
      { values: powers(misfit), name: "selected", stroke: colour.selected, width: 0.2 * rem },
      { values: powers(worst), name: "worst", stroke: colour.off, width: 0.15 * rem },
    ];
    const text = (power) => {
      const value = unit * 10 ** power;
      const shown = !misfit_is_share ? rough(value) : value > 3 ? `${rough(value)}×` : percent(value);
      return power <= -DECADES_BELOW ? `≤${shown}` : shown;
    };
    const range = [-DECADES_BELOW - 0.2, Math.ceil(Math.max(1.5, ...known(powers(worst)))) + 0.2];
    return { time_s, gap_s, lines, range, text, steps: [1, 2, 3, 5, 10, 50, 100], zone: !tracks && on_text };
  }

  #load({ load_s, load }) {
    const line = { values: load, name: "", stroke: colour.frame, fill: faded(colour.frame, 0.25), width: 0.12 * remPixels() };
    return { time_s: load_s, gap_s: Infinity, lines: [line], range: [0, 1.1 * Math.max(0.01, ...load)], text: percent };
  }
}
