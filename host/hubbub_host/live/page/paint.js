// What the picture and the charts share: colours, and canvases that stay sharp at any size.

const style = getComputedStyle(document.documentElement);
const names = ["ink", "muted", "faint", "paper", "on", "off", "frame", "token", "stopped", "selected", "truth"];
export const colour = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));

// Light to dark, so the order holds for colour-blind eyes too. None of it is near the blue of "on target".
export const RAMP = [[255, 226, 110], [250, 160, 50], [222, 66, 38], [128, 12, 40]];
const ON_TARGET = [10, 110, 189];
const RAMP_DECADES = 2.5;

/** Red, green and blue for an error, given as a multiple of the tolerance. */
export function errorColour(tolerances) {
  if (tolerances <= 1) return ON_TARGET;
  const place = Math.min(Math.log10(tolerances) / RAMP_DECADES, 1) * (RAMP.length - 1);
  const below = Math.min(Math.floor(place), RAMP.length - 2);
  return mix(RAMP[below], RAMP[below + 1], place - below);
}

// Apart from each other, and from the colours of the errors.
const GROUPS = ["#008b8b", "#c2189b", "#6b8e00", "#5b4bdb", "#8a5a2b", "#1f3b57"];

/** By a group's place among them, largest first. The smallest of many share a grey. */
export const groupColour = (group) => GROUPS[group] ?? colour.muted;
export const faded = (hex, alpha) => hex + Math.round(255 * alpha).toString(16).padStart(2, "0");
export const remPixels = () => parseFloat(style.fontSize);
export const fontOf = (pixels, weight = 400) => `${weight} ${Math.round(pixels)}px ${style.fontFamily}`;
export const mix = (from, to, share) => from.map((value, index) => value + (to[index] - value) * share);
export const rgb = (parts) => `rgb(${parts.map(Math.round).join(" ")})`;
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** A canvas that is drawn on in CSS pixels. */
export class Surface {
  constructor(canvas, onResize = () => {}) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
    this.#fit();
    new ResizeObserver(() => {
      this.#fit();
      onResize();
    }).observe(canvas);
  }

  #fit() {
    const { canvas } = this;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio];
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.rem = remPixels();
  }

  clear() {
    const { pen } = this;
    pen.clearRect(0, 0, this.width, this.height);
    pen.lineCap = pen.lineJoin = "round";
    pen.textBaseline = "middle";
    return pen;
  }

  font(pixels, weight = 400) {
    this.pen.font = fontOf(pixels, weight);
  }

  /** Stroke what `trace` draws. */
  stroke(look, trace) {
    const { pen } = this;
    pen.beginPath();
    trace(pen);
    [pen.strokeStyle, pen.lineWidth, pen.globalAlpha] = [look.colour, look.width, look.alpha ?? 1];
    pen.setLineDash(look.dash ?? []);
    pen.stroke();
    pen.globalAlpha = 1;
  }

  disc([x, y], radius, fill, alpha = 1) {
    const { pen } = this;
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    [pen.fillStyle, pen.globalAlpha] = [fill, alpha];
    pen.fill();
    pen.globalAlpha = 1;
  }

  ring([x, y], radius, look) {
    this.stroke(look, (pen) => pen.arc(x, y, radius, 0, 2 * Math.PI));
  }

  segments(look, segments) {
    this.stroke(look, (pen) => {
      for (const [from, to] of segments) {
        pen.moveTo(...from);
        pen.lineTo(...to);
      }
    });
  }
}
