// The dialog that displays the details of steps.

import { findElement, h, setChildren } from "./dom.js";
import { formatCount, formatDuration, formatValue } from "./format.js";

const dialog = findElement("#inspector");
const body = h("div");
const SERVED_LABELS = { reused: "reused", memory: "from failure memory", unsent: "not sent" };

let displayedSteps = [];

/** Open the dialog for `steps`, which may grow while it is open. */
export function openInspector(title, steps) {
  displayedSteps = steps;
  const closeButton = h("button.subtle", { onclick: () => dialog.close() }, "Close");
  setChildren(dialog, h("header.heading", h("h1", title), closeButton), setChildren(body));
  dialog.showModal();
  refreshInspector();
}

export function refreshInspector() {
  if (!dialog.open) return;
  body.append(
    ...displayedSteps.slice(body.children.length).map((step) => SECTION_BUILDERS[step.type](step)),
  );
}

export function formatRequest(request) {
  if (!request.method) return formatValue(request, 2);
  const headers = Object.entries(request.headers).map(([name, value]) => `${name}: ${value}`);
  return [`${request.method} ${request.url}`, ...headers, "", request.body].join("\n").trimEnd();
}

export function listResultMetadata({ status, error, served, seconds }) {
  const statusText = `HTTP ${status}`;
  return [
    status && !error?.includes(statusText) && statusText,
    SERVED_LABELS[served] ?? formatDuration(seconds),
  ];
}

const createSection = (title, metadata, ...content) =>
  h("section", h("h2", title, h("small", metadata.filter(Boolean).join(" · "))), content);
const createCodeBlock = (value) => h("pre", formatValue(value, 2));
const formatCall = (call) => `${call.tool} ${formatValue(call.arguments ?? call.written, 2)}`;
const formatTokenCount = (usage) =>
  formatCount(usage.prompt_tokens + usage.completion_tokens, "token");

const SECTION_BUILDERS = {
  tools: (step) =>
    createSection("Offered", [], createCodeBlock(step.tools.map(({ name }) => name).join("\n"))),
  thought: (step) =>
    createSection(
      "Model",
      [
        step.gave_up && "gave up",
        step.usage && formatTokenCount(step.usage),
        formatDuration(step.seconds),
      ],
      [...new Set([step.text, step.answer, step.mistake])].filter(Boolean).map(createCodeBlock),
      step.calls.length && h("p", `It calls ${step.calls.map(({ tool }) => tool).join(", ")}.`),
    ),
  call: (step) =>
    createSection("Request", [step.write && "write"], createCodeBlock(formatCall(step))),
  retry: (step) =>
    createSection(
      "Retry",
      [`attempt ${step.attempt}`, `wait ${formatDuration(step.wait_s)}`],
      h("p", step.reason),
    ),
  result: (step) =>
    createSection(
      "Reply",
      [step.outcome, ...listResultMetadata(step)],
      step.served !== "sent" && createCodeBlock(formatCall(step)),
      createCodeBlock(step.error ?? step.value),
    ),
  program: (step) =>
    createSection(
      "Program",
      [step.error && "failed"],
      [step.code, step.output, step.error].filter(Boolean).map(createCodeBlock),
    ),
  backtrack: (step) => createSection("Backtracked", [], h("p", step.reason)),
  placeholder: (step) =>
    createSection(
      "Placeholder",
      [],
      createCodeBlock(step.step),
      createCodeBlock(step.error ?? step.value),
    ),
  approval: (step) =>
    createSection("Asked for approval", [], createCodeBlock(formatRequest(step.request))),
  decision: (step) =>
    createSection(step.approved ? "Approved" : "Refused", [], h("p", step.reason)),
};
