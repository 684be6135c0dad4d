// Numbers, sizes, times and specs as text.

export const count = (n, one, many = `${one}s`) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
export const short = (n) => String(Number.isInteger(n) ? n : Number(n.toPrecision(4)));
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const between = (start, end) => duration((new Date(end) - new Date(start)) / 1000);

export function cell(value) {
  if (typeof value !== "number") return String(value ?? "");
  return value && Math.abs(value) < 1e-4 ? value.toExponential(2) : short(value);
}

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log10(Math.max(n, 1)) / 3), 4);
  return `${Number((n / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 1) return "under 1 s";
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** A column's name as a heading. */
export const words = (key) => key.replace(/^n_/, "").replaceAll("_", " ").replace(/^.(?=.)/, (c) => c.toUpperCase());

export const labelTexts = (labels) =>
  Object.entries(labels).flatMap(([name, value]) => (value == null ? [] : `${name.replaceAll("_", " ")} ${value}`));

/** The first names of `total`. */
export const some = (names, total = names.length, most = 12) =>
  names.slice(0, most).join(", ") + (total > most ? ` and ${count(total - most, "more", "more")}` : "");

const isMapping = (value) => value?.constructor === Object;
const isFilled = (value) => isMapping(value) && Object.keys(value).length > 0;
const keyText = (key) => (/^[a-z_][a-z_0-9]*$/.test(key) && !/^(null|true|false)$/.test(key) ? key : JSON.stringify(key));

function inline(value) {
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (!isMapping(value)) return typeof value === "string" ? keyText(value) : JSON.stringify(value);
  return `{${Object.entries(value).map(([key, each]) => `${keyText(key)}: ${inline(each)}`).join(", ")}}`;
}

export function yaml(mapping, indent = "") {
  const line = ([key, value]) => {
    const start = `${indent}${keyText(key)}:`;
    const isLong = inline(value).length > 70;
    if (isLong && isFilled(value)) return `${start}\n${yaml(value, `${indent}  `)}`;
    if (isLong && Array.isArray(value) && value.every(isFilled)) {
      return `${start}\n${value.map((each) => `${indent}  - ${yaml(each, `${indent}    `).trimStart()}`).join("")}`;
    }
    return `${start} ${inline(value)}\n`;
  };
  return Object.entries(mapping).filter(([, value]) => value !== undefined).map(line).join("");
}
