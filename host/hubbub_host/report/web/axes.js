// Where an axis has its ticks, and how its values read.

const FONT = "12px system-ui, sans-serif";
const INK = "#1c2430";
const CLOCK_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: FONT });

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const widthOf = (texts) => Math.max(0, ...texts.map((text) => ruler.measureText(text).width));
const whole = (first, last) => Array.from({ length: Math.max(0, last - first + 1) }, (_, i) => first + i);

/** With the digits that tell values apart which differ by `resolution`. */
function numberText(value, resolution) {
  const size = Math.abs(value);
  if (!size) return "0";
  const digits = clamp(Math.floor(Math.log10(size)) - Math.floor(Math.log10(resolution)) + 1, 1, 15);
  const rounded = Number(value.toPrecision(digits));
  return (size < 1e-4 || size >= 1e9 ? rounded.toExponential() : String(rounded)).replace(/^-/, "−");
}

function momentOf(clock, time_s) {
  return new Date(Math.round(1000 * (clock.start_s + time_s * clock.speed)));
}

/** A value under the pointer. */
function valueText(axis, [low, high], value, blur = 0) {
  if (axis.names.length)
    return (axis.of_nodes ? "node " : "") + axis.names[clamp(Math.round(value), 0, axis.names.length - 1)];
  if (axis.log) return numberText(value, value / 100);
  if (!axis.is_time) return numberText(value, Math.max(10 * blur, Math.min((high - low) / 1e3, Math.abs(value) / 1e4)));
  const seconds = `${Number(value.toFixed(3)).toLocaleString("en")} s`;
  if (axis.round_s) return `round ${Math.ceil(value / axis.round_s - 1e-9)} (${seconds})`;
  if (!axis.clock) return seconds;
  return `${momentOf(axis.clock, value)
    .toISOString()
    .slice(axis.clock.dated ? 0 : 11, 19)
    .replace("T", " ")} (${seconds})`;
}

function roundStep(least) {
  const decade = 10 ** Math.floor(Math.log10(least));
  return decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
}

const multiples = (low, high, step) =>
  whole(Math.ceil(low / step - 1e-9), Math.floor(high / step + 1e-9)).map((n) => n * step);

/** The places and texts of an axis's ticks, at most `most` of them, and its label. */
function ticksOf(axis, [low, high], most) {
  most = Math.max(most, 2.5);
  if (axis.names.length) return nameTicks(axis, low, high, axis.of_nodes ? most : Infinity);
  const given = axis.ticks.filter((tick) => tick >= low && tick <= high);
  if (given.length > 1) return { label: axis.label, places: given, texts: given.map((at) => numberText(at, Math.abs(at) / 1e6)) };
  if (axis.clock && (high - low) * axis.clock.speed >= 3) return clockTicks(axis, low, high, most);
  if (axis.log && high > 8 * low) return logTicks(axis, low, high, most);
  const [unit_s, label] = axis.units.find(([size]) => high - low >= 3 * size) ?? axis.units.at(-1) ?? [1, axis.label];
  const step = Math.max(roundStep((high - low) / unit_s / most), axis.round_s || axis.is_whole ? 1 : 0);
  const ticks = multiples(low / unit_s, high / unit_s, step);
  return { label, places: ticks.map((tick) => tick * unit_s), texts: ticks.map((tick) => numberText(tick, step / 2)) };
}

function nameTicks({ label, names, labels }, low, high, most) {
  const shown = whole(Math.max(0, Math.ceil(low)), Math.min(names.length - 1, Math.floor(high)));
  const step = shown.length > most ? roundStep(shown.length / most) : 1,
    places = shown.filter((place) => place % step === 0);
  return { label, places, texts: places.map((place) => labels[place]) };
}

function clockTicks({ label, clock }, low, high, most) {
  const [first, last] = [low, high].map((time_s) => clock.start_s + time_s * clock.speed),
    least = (last - first) / most;
  const step = CLOCK_STEPS_S.find((step) => step >= least) ?? 86400 * roundStep(least / 86400);
  const places = multiples(first, last, step).map((tick) => (tick - clock.start_s) / clock.speed);
  const texts = places.map((place) => {
    const moment = momentOf(clock, place);
    if (clock.dated && moment % 86400e3 === 0) return `${moment.getUTCDate()} ${MONTHS[moment.getUTCMonth()]}`;
    return moment.toISOString().slice(11, step < 60 ? 19 : 16);
  });
  // Zoomed in, the axis may begin on a later day.
  return { label: label.replace(/\d{4}-\d\d-\d\d$/, momentOf(clock, low).toISOString().slice(0, 10)), places, texts };
}

function logTicks({ label }, low, high, most) {
  const span = Math.log10(high) - Math.log10(low),
    factors = 3 * span <= Math.max(most, 5) ? [1, 2, 5] : [1];
  const powers = multiples(Math.floor(Math.log10(low)), Math.log10(high), Math.ceil(span / most));
  const places = powers
    .flatMap((power) => factors.map((factor) => Number(`${factor}e${power}`)))
    .filter((at) => at >= low && at <= high);
  const raised = (power) => [...String(power)].map((digit) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[digit] ?? "⁻").join("");
  const arePlain = factors.length > 1 || (low > 1e-4 && high < 1e5);
  const texts = places.map((at) => (arePlain ? numberText(at, at) : `10${raised(Math.round(Math.log10(at)))}`));
  return { label, places, texts };
}

/** The options of one of uPlot's axes. `size` is the room for the ticks' texts. */
function axisOptions(scale, { label, places, texts }, size, hasGrid) {
  return {
    scale,
    size,
    label: label || null,
    labelSize: 20,
    labelFont: FONT,
    font: FONT,
    stroke: INK,
    gap: 3,
    splits: () => places,
    filter: (plot, splits) => splits,
    values: () => texts,
    space: 1,
    incrs: (plot, index, low, high) => [Math.max(5, high - low)], // uPlot hides an axis for which it knows no step.
    grid: { show: hasGrid, stroke: "#e3e7ec", width: 1 },
    ticks: { stroke: INK, width: 1, size: 4 },
    border: { show: true, stroke: INK, width: 1 },
  };
}
