import { getJson } from "./api.js";
import { findElement, h, setChildren, withErrorBanner } from "./dom.js";
import { formatLabel, formatTimestamp } from "./format.js";

const list = findElement("#history ol");
const showOlderButton = findElement("#history button");
const PAGE_SIZE = 30;

let tasks = [];
let nextCursor = null;

export async function loadHistory() {
  let page = { items: [], next: null };
  try {
    page = await getJson(`tasks?limit=${Math.min(Math.max(tasks.length, PAGE_SIZE), 200)}`);
  } finally {
    // If the request fails, the previous API key's tasks must not stay on the page.
    ({ items: tasks, next: nextCursor } = page);
    renderHistory();
  }
}

showOlderButton.onclick = withErrorBanner(async () => {
  const before = nextCursor;
  const page = await getJson(`tasks?${new URLSearchParams({ limit: PAGE_SIZE, before })}`);
  if (before !== nextCursor) return;
  [tasks, nextCursor] = [[...tasks, ...page.items], page.next];
  renderHistory();
});

export function updateTaskStatus(id, status) {
  tasks = tasks.map((task) => (task.id === id ? { ...task, status } : task));
  renderHistory();
}

function renderHistory() {
  setChildren(list, tasks.length ? tasks.map(createTaskItem) : h("li.muted", "None yet."));
  showOlderButton.hidden = !nextCursor;
}

function createTaskItem({ id, query, status, created_at }) {
  const href = `#/tasks/${id}`;
  return h(
    "li",
    h(
      "a",
      { href, ariaCurrent: location.hash === href ? "page" : null },
      h("span.clamp", query.slice(0, 200)),
      h("small", h(`span.status.${status}`, formatLabel(status)), formatTimestamp(created_at)),
    ),
  );
}
