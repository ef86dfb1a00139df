// The search tree. Each node is one turn: a model response and its tool calls.

import { formatAttempts, getCallStatus } from "./calls.js";
import { getOrCreate, h, setChildren } from "./dom.js";
import { Edges } from "./edges.js";
import { summarizeValue } from "./format.js";
import { listResultMetadata, openInspector } from "./inspector.js";

class TreeNode {
  steps = [];
  children = [];
  card = h("button.node", { onclick: () => openInspector(`Turn ${this.name}`, this.steps) });
  childList = h("ul");
  element = h("li", this.card, this.childList);

  constructor(name, parent) {
    Object.assign(this, { name, parent });
    parent?.children.push(this);
    parent?.childList.append(this.element);
  }

  findStep(type) {
    return this.steps.find((step) => step.type === type);
  }

  get hasAnswer() {
    return typeof this.findStep("thought")?.answer === "string";
  }

  get calls() {
    return (this.findStep("thought")?.calls ?? []).map((call, index) => {
      const steps = this.steps.filter(({ path }) => path.endsWith(`/call${index}`));
      return { ...call, ...getCallStatus(steps), attempts: formatAttempts(steps) };
    });
  }

  markSolutionPath() {
    this.card.classList.add("solution");
    this.parent?.markSolutionPath();
  }

  render() {
    const thought = this.findStep("thought") ?? {};
    const backtrack = this.findStep("backtrack");
    const message = thought.answer ?? thought.mistake ?? thought.text;
    const label = this.hasAnswer ? "Answer" : thought.gave_up && "Gave up";
    this.card.classList.toggle("abandoned", Boolean(backtrack));
    setChildren(
      this.card,
      label && h("strong", label),
      message && h("span.clamp.message", summarizeValue(message)),
      this.calls.map(createCallSummary),
      !this.findStep("thought") && h("span.muted", "Looking for other tools"),
      backtrack && h("span.backtrack-reason", `Backtracked: ${summarizeValue(backtrack.reason)}`),
    );
  }
}

function createCallSummary(call) {
  const metadata = [...(call.result ? listResultMetadata(call.result) : []), call.attempts];
  return h(
    `span.call.${call.state}`,
    h("code.clamp", call.tool),
    h("span.clamp.muted", summarizeValue(call.arguments ?? call.written)),
    h("span.clamp.result", call.summary),
    h("small", metadata.filter(Boolean).join(" · ")),
  );
}

export class Tree {
  root = new TreeNode("");
  nodes = new Map([["", this.root]]);
  pendingNode = { card: h("span.node.next", "Thinking…") };
  pendingItem = h("li", this.pendingNode.card);

  constructor() {
    this.root.card = h("span.node.root", "Question");
    setChildren(this.root.element, this.root.card, this.root.childList);
    this.canvas = h("div.tree", h("ul", this.root.element));
    this.scrollContainer = h("div.scroll-container", this.canvas);
    this.element = h("section.card", h("h2", "Search"), this.scrollContainer);
    this.edges = new Edges(this.canvas, () => [...this.nodes.values(), this.pendingNode]);
  }

  addStep(step) {
    const node = this.getNode(step.path.split("/")[1]);
    node.steps.push(step);
    node.render();
    if (node.hasAnswer) node.markSolutionPath();
    this.renderPendingNode();
  }

  setStatus(status) {
    this.element.classList.toggle("live", status === "running");
    this.renderPendingNode();
  }

  /** Return or create the node `name`, such as `0.2.1`: one child index per level. */
  getNode(name) {
    const getParent = () => this.getNode(name.split(".").slice(0, -1).join("."));
    return getOrCreate(this.nodes, name, () => new TreeNode(name, getParent()));
  }

  /** Show where the next response will appear: below the first branch that is still open. */
  renderPendingNode() {
    const isOpen = (node) => node.findStep("thought") && !node.findStep("backtrack");
    let leaf = this.root;
    while (leaf.children.some(isOpen)) leaf = leaf.children.find(isOpen);
    const isGenerating = !leaf.hasAnswer && leaf.calls.every(({ result }) => result);
    this.pendingNode.parent = isGenerating && this.element.matches(".live") ? leaf : null;
    if (this.pendingNode.parent) leaf.childList.append(this.pendingItem);
    else this.pendingItem.remove();
    this.fitToWidth();
  }

  /** Narrow the cards as the tree widens, and scroll to the newest branch on overflow. */
  fitToWidth() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => {
      const leafCount = this.canvas.querySelectorAll("li:not(:has(li))").length;
      this.canvas.style.setProperty("--leaf-count", leafCount);
      this.scrollContainer.scrollLeft = this.scrollContainer.scrollWidth;
      this.edges.draw();
    });
  }
}
