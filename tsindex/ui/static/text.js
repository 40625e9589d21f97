// Numbers, times and metadata as they are shown.

export const whole = (number) => number.toLocaleString("en-US");
export const short = (number, digits = 4) => String(Number(number.toPrecision(digits)));
export const counted = (count, noun, plural = `${noun}s`) => `${whole(count)} ${count === 1 ? noun : plural}`;
export const percent = (share) => (share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
export const joined = (...parts) => parts.filter(Boolean).join(" · ");
export const sentence = (text) => (/^\w+[_:.]/.test(text) ? text : text[0].toUpperCase() + text.slice(1)) + ".";

// An ISO date without the parts that are zero, or a number.
export function time(value) {
  if (typeof value !== "string") return String(Number(value.toPrecision(12)));
  return value
    .replace(/\.0+$/, "")
    .replace(/T00:00:00$/, "")
    .replace(/(T\d\d:\d\d):00(?![.\d])/, "$1")
    .replace("T", " ");
}

export function metadata(meta) {
  const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const entries = Object.entries(meta).sort(([a], [b]) => (a === "source") - (b === "source")); // the file's name comes last
  return joined(...entries.map(([key, value]) => `${key}=${plain(value).slice(0, 200)}`));
}
