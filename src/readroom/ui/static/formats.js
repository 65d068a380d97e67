// The formatted views of a text.

import { h } from "./dom.js";

const TAGS = new Set(
  "h1 h2 h3 h4 h5 h6 p blockquote ul ol li pre code em strong s hr br a table thead tbody tr th td".split(" "));

// A link gets no href. Its address shows on hover.
export const markdown = (nodes, isCell = false) =>
  nodes.map((node) => {
    // A table's cell has no other way to break a line.
    if (typeof node === "string") return isCell ? node.split(/<br ?\/?>/).map((text, at) => [at && h("br"), text]) : node;
    const children = markdown(node.children, node.tag !== "code" && (isCell || node.tag === "td" || node.tag === "th"));
    return atLine(node.line, h(TAGS.has(node.tag) ? node.tag : "span", { title: node.title, start: node.start }, children));
  });

// Records the line of the text on which an element starts, for the outline to jump to.
export function atLine(line, element) {
  if (line) element.dataset.start = line;
  return element;
}

// The tables of a CSV file or a sheet. `show` turns a cell's text into what is shown.
export function grid({ tables, isCut }, show = (text) => text) {
  const parts = tables.map(({ titles, head, rows }) => {
    const width = Math.max(...[...head, ...rows].map((cells) => cells.length));
    const row = (tag, cells) => h("tr", null, Array.from({ length: width }, (_, at) => h(tag, null, show(cells[at] ?? ""))));
    return [
      titles.map((cells) => h("p.title", null, cells.filter((text) => text && text !== "←").map((text) => h("span", null, show(text))))),
      h("table", null, h("thead", null, head.map((cells) => row("th", cells))), h("tbody", null, rows.map((cells) => row("td", cells)))),
    ];
  });
  return h(".grid", null, parts, isCut && h("p.notice", null, "This is the start of the table. Text has all of it."));
}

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
