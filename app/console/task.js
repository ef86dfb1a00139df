// The view of one task, running or finished, rendered from its event stream.

import { deleteResource, postJson, streamTaskEvents } from "./api.js";
import { createApprovalCard } from "./approval.js";
import { getOrCreate, h, setChildren, withErrorBanner } from "./dom.js";
import { formatCount, formatDuration, formatLabel, toUnixTime } from "./format.js";
import { updateTaskStatus } from "./history.js";
import { openInspector, refreshInspector } from "./inspector.js";
import { Programs } from "./programs.js";
import { Timeline } from "./timeline.js";
import { Tree } from "./tree.js";

const UNFINISHED_STATUSES = ["queued", "running", "awaiting_approval"];
const STATUS_MESSAGES = { queued: "Waiting for a worker…", running: "Thinking…" };
const TRUNCATION_WARNING = "The model saw only part of a result, so this may be incomplete.";
const DIAGRAM_PATH = /^(program|dfsdt|coa|cot)(\/sample\d+)?/;
const DIAGRAM_CLASSES = { program: Programs, dfsdt: Tree, coa: Timeline, cot: Timeline };

export async function renderTask(root, signal, id) {
  const view = new TaskView(root, signal);
  const onConnectionChange = (isConnected) =>
    setChildren(view.connectionNotice, !isConnected && "The connection was lost. Reconnecting…");
  for await (const [name, data] of streamTaskEvents(id, signal, onConnectionChange)) {
    view.handleEvent(name, data);
  }
}

class TaskView {
  heading = h("header.heading");
  connectionNotice = h("p.notice", { role: "status" });
  outcome = h("div", { ariaLive: "polite" });
  trace = h("div");
  statusMessage = h("p.waiting");
  diagrams = new Map();
  toolsEvents = [];
  approvals = [];

  constructor(root, signal) {
    this.signal = signal;
    setChildren(
      root,
      this.heading,
      this.connectionNotice,
      this.outcome,
      this.trace,
      this.statusMessage,
    );
  }

  handleEvent(name, data) {
    if (name === "task" || name === "done") this.task = data;
    else if (name !== "status") return this.addStep(data);
    else if (this.task.finished_at) return;
    else this.task.status = data.status;
    this.renderHeading();
    this.renderOutcome();
    setChildren(this.statusMessage, STATUS_MESSAGES[this.task.status]);
    for (const diagram of this.diagrams.values()) diagram.setStatus(this.task.status);
    updateTaskStatus(this.task.id, this.task.status);
  }

  addStep(step) {
    if (step.type === "approval") this.approvals.push(step);
    const [path] = step.path.match(DIAGRAM_PATH) ?? [];
    if (path) {
      getOrCreate(this.diagrams, path, () => this.addDiagram(path, step)).addStep(step);
    } else {
      this.toolsEvents.push(step);
      this.renderHeading();
    }
    refreshInspector();
  }

  addDiagram(path, firstStep) {
    const diagram = new DIAGRAM_CLASSES[path.split("/")[0]](path, firstStep, this.signal);
    this.trace.append(diagram.element);
    this.statusMessage.remove();
    diagram.setStatus(this.task.status);
    return diagram;
  }

  renderHeading() {
    const { id, query, status, solver } = this.task;
    const toolCount = this.toolsEvents.flatMap((step) => step.tools ?? []).length;
    const showTools = () => openInspector("Tools", this.toolsEvents);
    const cancelTask = withErrorBanner(() => postJson(`tasks/${id}/cancel`));
    const deleteTask = withErrorBanner(async () => {
      if (!confirm("Delete this task and its steps?")) return;
      await deleteResource(`tasks/${id}`);
      location.hash = "#/";
    });
    setChildren(
      this.heading,
      h("h1", { dir: "auto" }, query),
      UNFINISHED_STATUSES.includes(status)
        ? h("button", { onclick: cancelTask }, "Cancel")
        : h("button.subtle", { onclick: deleteTask }, "Delete"),
      h(
        "p.metadata",
        h(`span.status.${status}`, formatLabel(status)),
        [solver, ...listUsage(this.task)].map((text) => h("span", text)),
        toolCount &&
          h("button.link", { onclick: showTools }, `${formatCount(toolCount, "tool")} offered`),
      ),
    );
  }

  renderOutcome() {
    const { id, status, answer, error, error_code, truncated, finished_at, unsettled_writes } =
      this.task;
    const isAnswered = status === "answered";
    const errorTag = error_code && [" ", h("span.tag", formatLabel(error_code))];
    const title = h("h2", isAnswered ? "Answer" : "No answer", errorTag);
    const message = h("p", { dir: "auto" }, isAnswered ? answer : (error ?? formatLabel(status)));
    const approval = status === "awaiting_approval" && this.approvals.at(-1);
    setChildren(
      this.outcome,
      approval && createApprovalCard(id, approval, this.approvals.length),
      finished_at && h(`section.outcome.${status}`, title, message),
      truncated && h("p.notice", TRUNCATION_WARNING),
      finished_at && unsettled_writes.map(createUnsettledWriteNotice),
    );
  }
}

function listUsage({ usage, created_at, finished_at }) {
  if (!finished_at) return [];
  return [
    formatDuration(toUnixTime(finished_at) - toUnixTime(created_at)),
    formatCount(usage.model_calls, "model call"),
    formatCount(usage.tool_calls, "tool call"),
    formatCount(usage.prompt_tokens + usage.completion_tokens, "token"),
  ];
}

const createUnsettledWriteNotice = (call) =>
  h("p.notice", `This write may have been applied: ${call.tool} ${JSON.stringify(call.arguments)}`);
