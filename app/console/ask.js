import { getJson, postJson } from "./api.js";
import { findElement, h, setChildren, withErrorBanner } from "./dom.js";

const form = findElement("#ask");
const { query, solver, source, writes } = form.elements;
const submitButton = findElement("#ask button");

const DEMO_EXAMPLES = [
  "Which currency is used in the northernmost city?",
  "What is the flight distance from Oslo to Rome?",
  "What time is it in the capital of Kenya?",
];
const MATH_EXAMPLE = "A crate holds 12 boxes of 18 eggs. How many eggs is that?";

form.onsubmit = withErrorBanner(async (event) => {
  event.preventDefault();
  const request = { query: query.value, solver: solver.value, writes: writes.value };
  if (source.value) request.tools = [source.value];
  submitButton.disabled = true;
  try {
    const task = await submitTask(request);
    query.value = "";
    location.hash = `#/tasks/${task.id}`;
  } finally {
    submitButton.disabled = false;
  }
});

/** Start a task. A retry reuses the idempotency key until a response arrives, across reloads. */
async function submitTask(request) {
  const storageKey = `toolsolve.pending:${JSON.stringify(request)}`;
  // crypto.randomUUID is unavailable on a page served over plain HTTP.
  const idempotencyKey =
    sessionStorage.getItem(storageKey) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  sessionStorage.setItem(storageKey, idempotencyKey);
  const headers = { Prefer: "respond-async", "Idempotency-Key": idempotencyKey };
  const task = await postJson("solve", request, headers);
  sessionStorage.removeItem(storageKey);
  return task;
}

query.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  submitButton.click();
};

const createOptions = (select, names) =>
  names.map((name) => h("option", { selected: name === select.value }, name));

export async function loadSolvers() {
  const names = (await getJson("v1/models")).data.map(({ id }) => id);
  setChildren(solver, createOptions(solver, names));
}

export async function loadSources() {
  const names = (await getJson("sources")).items.map(({ name }) => name);
  setChildren(source, source.options[0], createOptions(source, names));
  return names;
}

export async function renderWelcome(root) {
  const examples = [...((await loadSources()).includes("demo") ? DEMO_EXAMPLES : []), MATH_EXAMPLE];
  const makeExampleHandler = (question) => () => {
    query.value = question;
    submitButton.click();
  };
  setChildren(
    root,
    h(
      "section.welcome",
      h("h1", "Ask, and watch it work"),
      h(
        "p.muted",
        "toolsolve calls APIs to answer. When one fails, it backtracks and tries another.",
      ),
      examples.map((question) => h("button", { onclick: makeExampleHandler(question) }, question)),
    ),
  );
}
