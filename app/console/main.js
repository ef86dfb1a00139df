// Selects the view from the URL fragment, so that every task has a link.

import { getJson } from "./api.js";
import { loadSolvers, loadSources, renderWelcome } from "./ask.js";
import { findElement, setChildren, showError, withErrorBanner } from "./dom.js";
import { renderFailures } from "./failures.js";
import { loadHistory } from "./history.js";
import { onKeyChange } from "./key.js";
import { renderTask } from "./task.js";
import { renderTools } from "./tools.js";

const VIEWS = new Map([
  ["tasks", renderTask],
  ["tools", renderTools],
  ["failures", renderFailures],
]);
const READINESS_POLL_INTERVAL_MS = 5000;

let viewController = new AbortController();

const renderPage = withErrorBanner(async () => {
  viewController.abort();
  viewController = new AbortController();
  const [, page = "", id] = location.hash.match(/^#\/(\w*)\/?(\w*)/) ?? [];
  document.body.dataset.page = page;
  const activeHash = `#/${page === "tasks" ? "" : page}`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === activeHash ? "page" : null;
  }
  showError("");
  findElement("#inspector").close();
  const renderView = VIEWS.get(page) ?? renderWelcome;
  const root = document.createElement("div");
  setChildren(findElement("#view"), root);
  await Promise.all([
    renderView(root, viewController.signal, id),
    loadHistory(),
    loadSolvers(),
    loadSources(),
  ]);
});

async function pollReadiness() {
  const errorMessage = await getJson("readyz").then(
    () => "",
    (error) => `Not ready: ${error.message}`,
  );
  setChildren(findElement("#readiness"), errorMessage);
  setTimeout(pollReadiness, READINESS_POLL_INTERVAL_MS);
}

addEventListener("hashchange", renderPage);
onKeyChange(renderPage);
renderPage();
pollReadiness();
