// Draws the edges of the search tree between the positions that CSS gives its cards.

import { createSvgElement, setChildren } from "./dom.js";

const OUTLINE_INDENT_PX = 16;

export class Edges {
  layer = createSvgElement("svg", { "aria-hidden": "true" });

  constructor(canvas, getNodes) {
    Object.assign(this, { canvas, getNodes });
    canvas.prepend(this.layer);
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  draw() {
    const isOutline = getComputedStyle(this.canvas.querySelector("ul")).display === "block";
    const buildPath = isOutline ? buildElbowPath : buildCurvePath;
    const edges = this.getNodes()
      .filter(({ parent }) => parent)
      .map(({ card, parent }) => {
        const className = ["abandoned", "solution", "next"].find((name) =>
          card.classList.contains(name),
        );
        const { line, arrow } = buildPath(getBounds(parent.card), getBounds(card));
        const arrowhead =
          className === "abandoned" &&
          arrow &&
          createSvgElement("path", { d: arrow, class: "arrowhead" });
        return createSvgElement(
          "g",
          { class: className ?? "" },
          createSvgElement("path", { d: line }),
          arrowhead,
        );
      });
    setChildren(this.layer, edges);
  }
}

function getBounds({ offsetLeft: left, offsetTop: top, offsetWidth: width, offsetHeight: height }) {
  return { left, top, width, centerX: left + width / 2, bottom: top + height };
}

function buildCurvePath(parent, child) {
  const maxOffset = parent.width / 3;
  const x =
    parent.centerX +
    Math.max(-maxOffset, Math.min((child.centerX - parent.centerX) / 7, maxOffset));
  const [y, middleY] = [parent.bottom, (parent.bottom + 8 + child.top) / 2];
  const controlPoints = `${x} ${middleY + 8} ${child.centerX} ${middleY - 8}`;
  return {
    line: `M${x} ${y}v8C${controlPoints} ${child.centerX} ${child.top}`,
    arrow: `M${x} ${y}l-5 8h10z`,
  };
}

function buildElbowPath(parent, child) {
  const [x, y] = [parent.left + OUTLINE_INDENT_PX, parent.bottom];
  const segments = child.left > x ? `V${child.top + 12}q0 8 8 8H${child.left}` : `V${child.top}`;
  return { line: `M${x} ${y}${segments}` };
}
