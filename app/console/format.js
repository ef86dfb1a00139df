export const formatValue = (value, indent) =>
  typeof value === "string" ? value : JSON.stringify(value, null, indent);

/** Format `value` as one short line. An object's fields lose their braces and quotes. */
export function summarizeValue(value) {
  const isRecord = value?.constructor === Object && Object.keys(value).length;
  const formatFields = () =>
    Object.entries(value).map(([name, fieldValue]) => `${name}: ${formatValue(fieldValue)}`);
  return (isRecord ? formatFields().join(", ") : formatValue(value)).slice(0, 300);
}

export const formatLabel = (name) => name.replaceAll("_", " ");

export const formatCount = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function formatDuration(seconds) {
  if (seconds < 1) return `${Math.max(Math.round(seconds * 1000), 0)} ms`;
  return seconds < 120 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`;
}

export const toUnixTime = (date) => Date.parse(date) / 1000;

export function formatTimestamp(text) {
  const date = new Date(text);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { timeStyle: "short", dateStyle: isToday ? undefined : "medium" });
}
