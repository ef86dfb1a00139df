import { formatCount, formatLabel, summarizeValue } from "./format.js";

/** Return a call's `state`, which is a CSS class, and a one-line `summary`. */
export function getCallStatus(steps) {
  const result = steps.findLast(({ type }) => type === "result");
  if (result?.outcome === "ok") {
    return { state: "ok", summary: summarizeValue(result.value), result };
  }
  if (result) {
    const summary = summarizeValue(result.error ?? formatLabel(result.outcome));
    return { state: "error", summary, result };
  }
  if (steps.at(-1)?.type === "approval") return { state: "paused", summary: "needs approval" };
  return { state: "pending", summary: steps.at(-1)?.reason ?? "no reply yet" };
}

export function formatAttempts(steps) {
  const retryCount = steps.filter(({ type }) => type === "retry").length;
  return retryCount && formatCount(retryCount + 1, "attempt");
}
