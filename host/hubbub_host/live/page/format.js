// Numbers and times as people read them.

const minus = (text) => text.replace(/^-/, "−");

/** With this many significant digits. */
export function rough(value, digits = 2) {
  if (value === null) return "–";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e7)) return minus(value.toExponential(digits - 1).replace("e+", "e"));
  return minus(String(Number(value.toPrecision(digits))));
}

/** With enough digits to show differences of the given size. */
export function exact(value, resolution, least = 5) {
  if (value === null) return "–";
  const digits = value && resolution > 0 ? Math.ceil(Math.log10(Math.abs(value) / resolution)) : 0;
  return rough(value, Math.min(Math.max(digits, least), 15));
}

export function percent(share) {
  return `${rough(100 * share)}%`;
}

export const decibels = (square) => (square ? `${minus((10 * Math.log10(square)).toFixed(0))} dB` : "0");

/** Minutes and seconds, or from an hour on, hours too. */
export function clock(seconds, decimals = 0) {
  const rounded = Math.floor(seconds * 10 ** decimals + 1e-6) / 10 ** decimals;
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
