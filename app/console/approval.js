import { postJson } from "./api.js";
import { h, withErrorBanner } from "./dom.js";
import { formatRequest } from "./inspector.js";

// The next card appears at the same position, so a repeated click could approve it unread.
const ENABLE_DELAY_MS = 1000;

/** Create the card for the approval `step`. `writeNumber` counts the task's writes from 1. */
export function createApprovalCard(taskId, step, writeNumber) {
  const reasonInput = h("input", {
    placeholder: "Reason, if any",
    ariaLabel: "Reason",
    maxLength: 1000,
  });
  const makeDecisionHandler = (approved) =>
    withErrorBanner(async ({ detail: clickCount }) => {
      if (clickCount > 1) return;
      setDisabled(true);
      try {
        // The path binds the decision to the displayed write, in case the task has advanced.
        const decision = { approved, path: step.path, reason: reasonInput.value || null };
        await postJson(`tasks/${taskId}/approval`, decision);
      } catch (error) {
        setDisabled(false);
        throw error;
      }
    });
  const buttons = [
    h("button.primary", { onclick: makeDecisionHandler(true) }, "Approve"),
    h("button", { onclick: makeDecisionHandler(false) }, "Refuse"),
  ];
  const setDisabled = (disabled) => buttons.forEach((button) => (button.disabled = disabled));
  if (writeNumber > 1) {
    setDisabled(true);
    setTimeout(() => setDisabled(false), ENABLE_DELAY_MS);
  }
  return h(
    "section.outcome.awaiting_approval",
    h("h2", "Approve this write?", writeNumber > 1 && [" ", h("span.tag", `#${writeNumber}`)]),
    h("p", h("code", step.tool), " changes data. This is the request, without its credentials."),
    h("pre", formatRequest(step.request)),
    h("div.actions", buttons, reasonInput),
  );
}
