// Numbers and times as people read them.

export const count = (n) => (n == null ? "–" : Math.round(n).toLocaleString("en"));
export const percent = (share, digits = 1) => (share == null ? "–" : `${(100 * share).toFixed(digits)}%`);
export const fixed = (n) => (n == null ? "–" : n.toFixed(3));
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");

export function amount(n) {
  if (n == null) return "–";
  return Math.abs(n) >= 1000 && Math.abs(n) < 1e12 ? count(n) : String(Number(n.toPrecision(4)));
}

export const compact = (n) => n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 6 });

export function bytes(n) {
  return n < 1000 ? `${n} B` : n < 1e6 ? `${count(n / 1000)} kB` : `${(n / 1e6).toFixed(1)} MB`;
}

export function moment(seconds) {
  const date = new Date(1000 * seconds);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString("en-GB", { dateStyle: isToday ? undefined : "medium", timeStyle: "medium" });
}

export function duration(seconds) {
  if (seconds < 120) return `${count(seconds)} s`;
  return seconds < 7200 ? `${count(seconds / 60)} min` : `${count(seconds / 3600)} h`;
}
