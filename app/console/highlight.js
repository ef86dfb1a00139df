// Python syntax highlighting. It builds elements, because the console never parses markup.

import { h } from "./dom.js";

const KEYWORDS =
  "and as assert break class continue def del elif else except False finally for from if import " +
  "in is lambda None not or pass raise return True try while with yield";
const TOKEN_PATTERNS = {
  comment: /#.*/,
  string: /"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/,
  keyword: new RegExp(`\\b(?:${KEYWORDS.replaceAll(" ", "|")})\\b`),
  number: /\b\d[\w.]*/,
  function: /\b\w+(?=\()/,
};
const TOKEN = new RegExp(
  Object.entries(TOKEN_PATTERNS)
    .map(([kind, { source }]) => `(?<${kind}>${source})`)
    .join("|"),
  "g",
);

export function highlightPython(code) {
  const parts = [];
  let endIndex = 0;
  for (const { 0: token, index, groups } of code.matchAll(TOKEN)) {
    const kind = Object.keys(groups).find((name) => groups[name]);
    parts.push(code.slice(endIndex, index), h(`span.token-${kind}`, token));
    endIndex = index + token.length;
  }
  return [...parts, code.slice(endIndex)];
}
