// Numbers and names, as the page writes them.

export function shown(value, digits = 4) {
  if (!Number.isFinite(value)) return "too large";
  const rounded = Number(value.toPrecision(digits));
  const isPlain = rounded === 0 || (Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 10 ** Math.max(6, digits));
  return (isPlain ? String(rounded) : rounded.toExponential().replace("+", "")).replace(/^-/, "−");
}

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
export const quoted = (text) => `“${shortened(text, 40)}”`;
