// Estimates, error and channel load against time, on one time axis.

import { Surface, clamp, colour, errorColour, rgb } from "./paint.js";
import { clock, percent, rough } from "./format.js";

const TIME_STEPS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21600, 43200];
const HARMFUL = new Set(["stop", "empty", "reboot", "cut", "cut_link", "reset", "crash", "stick", "drift", "silence", "lie"]);
const known = (values) => values.filter((value) => value !== null);

function multiples(step, low, high) {
  const first = Math.ceil(low / step - 1e-9);
  const length = clamp(Math.floor(high / step + 1e-9) - first + 1, 0, 40);
  return Array.from({ length }, (_, index) => (first + index) * step);
}

function roundStep(least) {
  const decade = 10 ** Math.floor(Math.log10(least));
  return decade * [1, 2, 5, 10].find((factor) => factor * decade >= least * 0.999);
}

export class Charts {
  constructor(canvases, setup) {
    this.setup = setup;
    this.surfaces = canvases.map((canvas) => new Surface(canvas, () => this.history && this.show(this.history, this.span)));
    // The cursor moves far more often than the lines change.
    this.cursors = canvases.map((canvas) => {
      const cursor = Object.assign(document.createElement("div"), { className: "cursor", hidden: true });
      return canvas.parentElement.appendChild(cursor);
    });
  }

  /** `span` is the first and last time on the axis. */
  show(history, span) {
    Object.assign(this, { history, span });
    const [estimates, errors, loads] = this.surfaces;
    const scale = this.#estimatesScale(estimates);
    estimates.font(0.9 * estimates.rem);
    const widest = Math.max(...scale.ticks.map(([, label]) => estimates.pen.measureText(label).width));
    this.left = Math.max(4.6 * estimates.rem, widest + 0.6 * estimates.rem);
    this.right = estimates.width - 1.2 * estimates.rem;
    this.#drawEstimates(estimates, scale);
    this.#drawErrors(errors);
    this.#drawLoad(loads);
  }

  /** Veil what comes after this time. */
  setCursor(timeS) {
    for (const cursor of this.cursors) {
      cursor.hidden = timeS === null || !this.history;
      if (!cursor.hidden) cursor.style.left = `${clamp(this.#x(timeS), this.left, this.right)}px`;
    }
  }

  #x(timeS) {
    const [first, last] = this.span;
    return this.left + ((this.right - this.left) * (timeS - first)) / (last - first || 1);
  }

  #estimatesScale(surface) {
    const { lowest, highest, targets, truth } = this.history;
    const values = known([...lowest, ...highest, ...targets.flat(), ...truth]);
    let [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 1];
    // Nodes that agree should look it, so the axis does not zoom in on their rounding.
    const least = Math.max(20 * this.history.within, 1e-9 * Math.abs(high), high - low ? 0 : 1e-3 * Math.abs(high) || 1);
    const padding = Math.max(0.06 * (high - low), (least - (high - low)) / 2);
    [low, high] = [low - padding, high + padding];
    const step = roundStep((high - low) / Math.max(2, surface.height / surface.rem / 2.2));
    const digits = (value) => clamp(Math.ceil(Math.log10(Math.abs(value) / step + 1)) + 1, 1, 15);
    return { low, high, ticks: multiples(step, low, high).map((value) => [value, rough(value, digits(value))]) };
  }

  #drawEstimates(surface, scale) {
    const { time_s: times, curves, lowest, highest, targets, curve } = this.history;
    const { rem } = surface;
    this.#plot(surface, scale, false, (y) => {
      this.#band(surface, y, times, lowest, highest, colour.on, 0.12);
      const many = curves.length > 12;
      const look = { colour: colour.on, width: many ? 1 : 0.1 * rem, alpha: many ? 0.45 : 0.8 };
      for (const values of curves) this.#line(surface, y, values, look);
      this.#line(surface, y, this.history.middle, { colour: colour.on, width: 0.12 * rem });
      if (curve) this.#line(surface, y, curve, { colour: colour.selected, width: 0.2 * rem });
      this.#line(surface, y, this.history.truth, { colour: colour.truth, width: 0.2 * rem });
      const dashed = { colour: colour.ink, width: 0.14 * rem, dash: [0.4 * rem, 0.45 * rem] };
      for (const values of targets) this.#line(surface, y, values, dashed, true);
    });
  }

  #drawErrors(surface) {
    const { worst, median, misfit } = this.history;
    const { rem, pen } = surface;
    const goal = Math.log10(this.setup.tolerance);
    const logs = (values) => values.map((value) => (value === null ? null : Math.max(Math.log10(value), goal - 2)));
    const [low, high] = [goal - 2.2, Math.ceil(Math.max(goal + 2.5, ...known(logs(worst)))) + 0.2];
    const step = Math.ceil((high - low) / Math.max(2, surface.height / rem / 1.7));
    const share = (power) => (power > 0.5 ? `${rough(10 ** power, 1)}×` : percent(10 ** power));
    const label = (power) => (power < goal - 1.5 ? `≤${share(power)}` : share(power));
    const ticks = multiples(step, low - goal, high - goal).map((power) => [power + goal, label(power + goal)]);
    this.#plot(surface, { low, high, ticks }, false, (y) => {
      [pen.fillStyle, pen.globalAlpha] = [colour.on, 0.1];
      pen.fillRect(this.left, y(goal), this.right - this.left, y(low) - y(goal));
      pen.globalAlpha = 1;
      for (let power = low; power < high; power += (high - low) / 80) {
        pen.fillStyle = rgb(errorColour(10 ** (power - goal)));
        pen.fillRect(this.left, y(power), 0.3 * rem, -(y(low) - y(high)) / 80 - 1);
      }
      this.#line(surface, y, logs(median), { colour: colour.muted, width: 0.12 * rem });
      this.#line(surface, y, logs(worst), { colour: colour.off, width: 0.17 * rem });
      if (misfit) this.#line(surface, y, logs(misfit), { colour: colour.selected, width: 0.17 * rem });
      [pen.fillStyle, pen.textAlign] = [colour.on, "left"];
      pen.fillText(this.setup.on_text ?? "on target", this.left + 0.6 * rem, Math.max(y(goal) + 0.6 * rem, y(low) - 0.8 * rem));
    });
  }

  #drawLoad(surface) {
    const { load_s: times, load } = this.history;
    const step = roundStep(Math.max(0.01, ...load) / 2);
    const high = step * Math.max(1, Math.ceil(Math.max(0, ...load) / step));
    const ticks = multiples(step, 0, high).map((share) => [share, percent(share)]);
    this.#plot(surface, { low: 0, high: 1.04 * high, ticks }, true, (y) => {
      this.#band(surface, y, times, load.map(() => 0), load, colour.frame, 0.25);
      surface.stroke({ colour: colour.frame, width: 0.12 * surface.rem }, (pen) => {
        times.forEach((timeS, index) => pen.lineTo(this.#x(timeS), y(load[index])));
      });
    });
  }

  /** Axes and marks, and inside them what `draw` draws, given the map from values to heights. */
  #plot(surface, { low, high, ticks }, withTimes, draw) {
    const { rem, height } = surface;
    const { left, right, span } = this;
    const pen = surface.clear();
    const [top, bottom] = [0.6 * rem, height - (withTimes ? 1.5 : 0.6) * rem];
    const y = (value) => bottom - ((bottom - top) * (value - low)) / (high - low);
    const upright = (timeS) => [[this.#x(timeS), top], [this.#x(timeS), bottom]];
    const least = (span[1] - span[0]) / Math.max(2, (right - left) / rem / 4.5);
    const step = TIME_STEPS_S.find((step) => step >= least) ?? 86400 * roundStep(least / 86400);
    const times = multiples(step, ...span);
    const level = ticks.map(([value]) => [[left, y(value)], [right, y(value)]]);
    surface.segments({ colour: colour.faint, width: 1 }, [...level, ...times.map(upright)]);
    surface.font(0.9 * rem);
    [pen.fillStyle, pen.textAlign] = [colour.muted, "right"];
    for (const [value, label] of ticks) pen.fillText(label, left - 0.4 * rem, y(value));
    pen.textAlign = "center";
    for (const timeS of withTimes ? times : []) {
      const label = step >= 86400 ? `${timeS / 86400} d` : clock(timeS, step < 1 ? 1 : 0);
      pen.fillText(label, Math.min(this.#x(timeS), surface.width - pen.measureText(label).width / 2), bottom + 0.9 * rem);
    }
    pen.save();
    pen.beginPath();
    pen.rect(left, top - 2, right - left + 2, bottom - top + 4);
    pen.clip();
    for (const [timeS, kind] of this.history.marks) {
      const look = { colour: HARMFUL.has(kind) ? colour.off : colour.ink, width: 0.08 * rem, alpha: 0.45 };
      surface.segments(look, [upright(timeS)]);
    }
    draw(y);
    pen.restore();
  }

  /** Broken where values or moments are missing. A target holds until it changes, so it is drawn `stepped`. */
  #line(surface, y, values, look, stepped = false) {
    const { time_s: times, gap_s: gap } = this.history;
    surface.stroke(look, (pen) => {
      values.forEach((value, index) => {
        if (value === null) return;
        const x = this.#x(times[index]);
        if (!index || values[index - 1] === null || times[index] - times[index - 1] > 4 * gap) pen.moveTo(x - 0.1, y(value));
        else if (stepped) pen.lineTo(x, y(values[index - 1]));
        pen.lineTo(x, y(value));
      });
    });
  }

  #band(surface, y, times, lows, highs, fill, alpha) {
    const { pen } = surface;
    const present = [...times.keys()].filter((index) => highs[index] !== null);
    pen.beginPath();
    for (const index of present) pen.lineTo(this.#x(times[index]), y(highs[index]));
    for (const index of present.reverse()) pen.lineTo(this.#x(times[index]), y(lows[index]));
    [pen.fillStyle, pen.globalAlpha] = [fill, alpha];
    pen.fill();
    pen.globalAlpha = 1;
  }
}
