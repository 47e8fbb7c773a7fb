// Numbers as text, and text as elements. Nothing is ever parsed as HTML.

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const orDash = (format) => (value) => (Number.isFinite(value) ? format(value) : '–');

export const count = orDash((value) => compact.format(Math.round(value * 10) / 10));

// Rounded down, so that 100% means all.
export const percent = orDash((share) => `${Math.floor(share * 1000) / 10}%`);

export const time = orDash((seconds) => {
  if (seconds >= 1) return `${count(seconds)} s`;
  if (seconds >= 1e-3 || seconds === 0) return `${count(seconds * 1e3)} ms`;
  return `${Math.round(seconds * 1e6)} µs`;
});

export function age(seconds) {
  const units = [[86400, 'd'], [3600, 'h'], [60, 'min']];
  const [size, unit] = units.find(([size]) => seconds >= 2 * size) ?? [1, 's'];
  return `${Math.floor(seconds / size)} ${unit}`;
}

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}
