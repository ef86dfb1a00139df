import { deleteResource, getJson } from "./api.js";
import { h, setChildren, withErrorBanner } from "./dom.js";
import { formatLabel, formatTimestamp } from "./format.js";

export async function renderFailures(root, signal) {
  const { items } = await getJson("failures", signal);
  const clearFailures = withErrorBanner(async () => {
    await deleteResource("failures");
    await renderFailures(root, signal);
  });
  setChildren(
    root,
    h(
      "header.heading",
      h("h1", "Failures"),
      items.length && h("button", { onclick: clearFailures }, "Forget all"),
      h("p.metadata", "APIs and tools that no worker will call for now."),
    ),
    h(
      "div.card.list",
      items.length ? items.map(createFailureItem) : h("p.muted", "Nothing is held back."),
    ),
  );
}

function createFailureItem({ source, api, tool, kind, reason, until }) {
  return h(
    "article",
    h("code", tool ?? `all of ${api}`),
    h("span.tag", formatLabel(kind)),
    h("p", reason),
    h("small", `${source} · until ${formatTimestamp(until)}`),
  );
}
