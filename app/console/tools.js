import { getJson } from "./api.js";
import { h, setChildren, withErrorBanner } from "./dom.js";
import { formatCount, formatValue } from "./format.js";

const MAX_RESULTS = 50;
const DEBOUNCE_MS = 150;

export async function renderTools(root, signal) {
  const input = h("input", {
    type: "search",
    placeholder: "What should it do?",
    ariaLabel: "Search tools",
  });
  const metadata = h("p.metadata");
  const list = h("div.card.list");
  setChildren(root, h("header.heading", h("h1", "Tools"), metadata), input, list);

  async function searchTools() {
    const query = input.value;
    const { items } = await getJson(
      `tools?${new URLSearchParams({ q: query, limit: MAX_RESULTS })}`,
      signal,
    );
    if (query !== input.value) return;
    const emptyMessage = query
      ? "No tool matches."
      : "No tools yet. Add some with: toolsolve tools add";
    setChildren(
      list,
      items.length ? items.map(createToolItem) : h("p.muted", emptyMessage),
      items.length === MAX_RESULTS &&
        h("p.muted", `These are the first ${MAX_RESULTS}. Search to find others.`),
    );
  }

  let timer;
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(withErrorBanner(searchTools), DEBOUNCE_MS);
  };
  const [{ items: sources }] = await Promise.all([getJson("sources", signal), searchTools()]);
  setChildren(
    metadata,
    sources.map((source) => h("span", `${source.name}: ${formatCount(source.tool_count, "tool")}`)),
  );
}

function createToolItem(tool) {
  return h(
    "details",
    h(
      "summary",
      h("code", tool.name),
      tool.writes && h("span.tag", "writes"),
      h("span.clamp.muted", tool.description),
    ),
    h("h2", "Parameters"),
    h("pre", formatValue(tool.parameters, 2)),
  );
}
