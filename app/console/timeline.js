// A chain on a time axis: one row for the model's generation and one per placeholder.

import { getCallStatus } from "./calls.js";
import { getOrCreate, h, setChildren } from "./dom.js";
import { formatDuration, summarizeValue } from "./format.js";
import { openInspector } from "./inspector.js";

const TICK_INTERVAL_MS = 200;

const getStartTime = (step) => step.at - (step.seconds ?? 0);
const highlightPlaceholders = (text) =>
  text.split(/\b(y\d+)\b/).map((part, index) => (index % 2 ? h("mark", part) : part));

export class Timeline {
  rows = new Map();
  prose = h("p.prose");
  list = h("div.rows");
  axisEnd = h("span");
  backtrackReason = h("p.backtrack-reason");

  constructor(path, firstStep, signal) {
    Object.assign(this, { path, signal, origin: firstStep.at, startTime: 0, endTime: 0 });
    const [solver, sample] = path.split("/sample");
    const title = (solver === "cot" ? "Reasoning" : "Chain") + (sample ? ` ${+sample + 1}` : "");
    const axis = h("div.axis", h("small", h("span", "0"), this.axisEnd));
    this.element = h(
      "section.card.chain",
      h("h2", title),
      this.prose,
      this.list,
      axis,
      this.backtrackReason,
    );
  }

  addStep(step) {
    if (step.type === "backtrack") {
      return setChildren(this.backtrackReason, `Backtracked: ${step.reason}`);
    }
    const name = step.path.slice(this.path.length + 1);
    if (!name && step.text) setChildren(this.prose, highlightPlaceholders(step.text));
    const row = getOrCreate(this.rows, name, () => this.addRow(name));
    row.steps.push(step);
    this.renderRow(name, row);
    this.startTime = Math.min(this.startTime, getStartTime(step) - this.origin);
    this.endTime = Math.max(this.endTime, step.at - this.origin);
    this.renderAxis();
  }

  setStatus(status) {
    this.element.classList.toggle("live", status === "running");
    clearInterval(this.timer);
    if (status === "running") this.timer = setInterval(() => this.extendAxis(), TICK_INTERVAL_MS);
  }

  /** Extend the axis while a call is pending. */
  extendAxis() {
    if (this.signal.aborted) clearInterval(this.timer);
    if (!this.list.querySelector(".pending")) return;
    this.endTime += TICK_INTERVAL_MS / 1000;
    this.renderAxis();
  }

  addRow(name) {
    const steps = [];
    const element = h("button", { onclick: () => openInspector(name || "Plan", steps) });
    // Calls start during generation, so the model's event arrives after theirs.
    this.list[name ? "append" : "prepend"](element);
    return { steps, element };
  }

  renderRow(name, { steps, element }) {
    const { state, label, summary } = summarizeRow(name, steps);
    element.className = `row ${state}`;
    element.style.setProperty("--start", Math.min(...steps.map(getStartTime)) - this.origin);
    element.style.setProperty(
      "--end",
      state === "pending" ? "var(--axis-end)" : steps.at(-1).at - this.origin,
    );
    setChildren(
      element,
      state === "model" ? h("span.muted", "model") : h("mark", name),
      h(
        "span",
        h(state === "model" ? "span" : "code.clamp", label),
        h("span.clamp.result", summary),
      ),
      h("span.track", h("span")),
    );
  }

  renderAxis() {
    this.list.style.setProperty("--axis-start", this.startTime);
    this.list.style.setProperty("--axis-end", Math.max(this.endTime, this.startTime + 0.001));
    setChildren(this.axisEnd, formatDuration(this.endTime - this.startTime));
  }
}

function summarizeRow(name, steps) {
  const lastStep = steps.at(-1);
  if (lastStep.type === "thought") {
    return { state: "model", label: name ? "generates the answer" : "generates its reasoning" };
  }
  if (lastStep.type === "placeholder") {
    const state = lastStep.error ? "error" : "ok";
    return {
      state,
      label: lastStep.step,
      summary: summarizeValue(lastStep.error ?? lastStep.value),
    };
  }
  const { tool, arguments: callArguments } = steps.find((step) => "arguments" in step) ?? {};
  return { ...getCallStatus(steps), label: tool && `${tool}(${summarizeValue(callArguments)})` };
}
