// A search over programs: each one's code, its calls grouped by tool, and its output or error.

import { getCallStatus } from "./calls.js";
import { getOrCreate, h, setChildren } from "./dom.js";
import { formatCount, summarizeValue } from "./format.js";
import { highlightPython } from "./highlight.js";
import { openInspector } from "./inspector.js";

const CODE_BLOCK = /^[ \t]*```.*\r?\n([^]*?)^[ \t]*```/gm;

/** The calls that one program made to one tool. Each page of a list is a call. */
class CallGroup {
  steps = [];
  element = h("button", { onclick: () => openInspector(this.tool, this.steps) });

  constructor(tool) {
    this.tool = tool;
  }

  addStep(step) {
    this.steps.push(step);
    const calls = [...Map.groupBy(this.steps, ({ path }) => path).values()].map(getCallStatus);
    const failures = calls.filter(({ state }) => state === "error");
    const { state, summary } =
      calls.find(({ state }) => state === "pending") ?? failures[0] ?? calls[0];
    const rowCount = calls.reduce((sum, { result }) => sum + (result?.page?.row_count ?? 0), 0);
    const counts = [
      formatCount(calls.length, "call"),
      rowCount && formatCount(rowCount, "row"),
      failures.length && `${failures.length} failed`,
    ];
    const callArguments = calls.length === 1 && this.steps[0].arguments;
    this.element.className = `call ${state}`;
    setChildren(
      this.element,
      h("span", h("code", this.tool), h("small", counts.filter(Boolean).join(" · "))),
      callArguments && h("span.clamp.muted", summarizeValue(callArguments)),
      (calls.length === 1 || state === "error") && h("span.clamp.result", summary),
    );
  }
}

class Attempt {
  /** The steps that belong to no call. */
  steps = [];
  callGroups = new Map();
  code = h("pre.code");
  callList = h("div.call-groups");
  ending = h("div.ending");

  constructor(title) {
    const showSteps = () => openInspector(title, this.steps);
    const heading = h("button.link", { onclick: showSteps }, title);
    this.element = h("li.attempt", heading, this.code, this.callList, this.ending);
  }

  addStep(step) {
    if (step.tool) return this.getCallGroup(step.tool).addStep(step);
    this.steps.push(step);
    const findStep = (type) => this.steps.find((step) => step.type === type);
    const [reply, program] = [findStep("thought")?.text ?? "", findStep("program")];
    // The `program` step arrives after the run, so until then the code comes from the reply.
    const code = program?.code ?? [...reply.matchAll(CODE_BLOCK)].at(-1)?.[1].trimEnd();
    const error = program?.error ?? findStep("backtrack")?.reason;
    setChildren(this.code, code ? highlightPython(code) : reply);
    setChildren(
      this.ending,
      program?.output && [h("small", "Output"), h("pre.output", program.output)],
      error && h("p.backtrack-reason", error),
    );
    this.element.classList.toggle("failed", Boolean(error));
  }

  getCallGroup(tool) {
    return getOrCreate(this.callGroups, tool, () => {
      const group = new CallGroup(tool);
      this.callList.append(group.element);
      return group;
    });
  }
}

export class Programs {
  attempts = new Map();
  list = h("ol");
  backtrackReason = h("p.backtrack-reason");

  constructor(path) {
    this.path = path;
    const sample = path.split("/sample")[1];
    const title = sample ? `Program ${+sample + 1}` : "Program";
    this.element = h("section.card", h("h2", title), this.list, this.backtrackReason);
  }

  addStep(step) {
    const [name] = step.path.slice(this.path.length + 1).split("/");
    if (name) getOrCreate(this.attempts, name, () => this.addAttempt()).addStep(step);
    else setChildren(this.backtrackReason, `Backtracked: ${step.reason}`);
  }

  setStatus(status) {
    this.element.classList.toggle("live", status === "running");
  }

  addAttempt() {
    const attempt = new Attempt(`Attempt ${this.attempts.size + 1}`);
    this.list.append(attempt.element);
    return attempt;
  }
}
