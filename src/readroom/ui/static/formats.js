// The formatted views of a text.

import { h } from "./dom.js";

const TAGS = new Set(
  "h1 h2 h3 h4 h5 h6 p blockquote ul ol li pre code em strong s hr br a table thead tbody tr th td".split(" "));

// A link gets no href. Its address shows on hover.
export const markdown = (nodes) =>
  nodes.map((node) => typeof node === "string" ? node
    : h(TAGS.has(node.tag) ? node.tag : "span", { title: node.title, start: node.start }, markdown(node.children)));

// Laid out from its tokens, because parsing would round long numbers and reorder keys.
export function json(text) {
  try {
    JSON.parse(text);
  } catch {
    return null;
  }
  const tokens = text.match(/"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s{}[\],:]+/g);
  const isColoured = tokens.length < 30_000;
  let depth = 0;
  const newLine = (step) => "\n" + "  ".repeat(Math.min((depth += step), 40));
  const pieces = tokens.map((token, at) => {
    if (token === "{" || token === "[") return token + newLine(1);
    if (token === "}" || token === "]") return newLine(-1) + token;
    if (token === ",") return token + newLine(0);
    if (token === ":") return ": ";
    const isString = token[0] === '"';
    const display = isString && token.includes("\\u") ? JSON.stringify(JSON.parse(token)) : token;
    const kind = tokens[at + 1] === ":" ? "key" : isString ? "string" : "value";
    return isColoured ? h(`span.${kind}`, null, display) : display;
  });
  return h("pre.json", null, isColoured ? pieces : pieces.join(""));
}
