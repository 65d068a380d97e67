// Text that readroom converted to Markdown. Its converters escape nothing but a table's bars and line breaks, so
// a Markdown parser would eat the characters of `100*200*300`. Only blocks and readroom's own marks are read here.

import { h } from "./dom.js";
import { atLine } from "./formats.js";

const REMARK = /^<!-- (.*) -->$/;
const ROW = /^\| .* \|$/;
const RULE = /^\|( --- \|)+$/;
const ITEM = /^( *)(?:-|([1-9]\d{0,8})\.) (.*)$/s;
const MARKS = new RegExp([
  String.raw`~~(?<struck>[^~\s](?:[^~\n]*[^~\s])?)~~`,
  String.raw`\[(?<label>[\w ]{1,30}) (?<image>\?image=\d{1,9})(?<description>: [^[\]\n]*)?\]`,
  String.raw`\?page=(?<page>\d{1,9})(?= shows it\.\]| to the URI)`,
  String.raw`\[(?<words>[^[\]\n]+)\]\((?<address>[^\s()]+)\)`,
].join("|"), "g");

// Returns a function that shows a run of text with the marks of a resource's converter.
export function marksOf(resource) {
  const { from, isDocument } = resource.data.converted;
  const mark = ({ 0: whole, groups: { struck, label, image, description, page, words, address } }) => {
    if (struck) return h("s", null, show(struck));
    if (image) {
      const to = new URLSearchParams({ ...resource.address, uri: resource.address.uri + image });
      return h("a", { href: `#${to}` }, label, description);
    }
    if (page) return from === "pdf" ? pageLink(resource, Number(page), `Page ${page}`) : whole;
    // Only a web page has relative links. Elsewhere `cells[0](x)` is text.
    const isLink = /^(https?:|mailto:|#)/.test(address) || ["html", "mht"].includes(from);
    return isLink ? h("a", { title: address }, show(words)) : whole;
  };
  function show(text) {
    const pieces = [];
    let done = 0;
    for (const found of isDocument ? text.matchAll(MARKS) : []) {
      pieces.push(text.slice(done, found.index), mark(found));
      done = found.index + found[0].length;
    }
    return [pieces, text.slice(done)];
  }
  return show;
}

const pageLink = (resource, number, label) =>
  h("button.link", { type: "button", title: "Show this page as a picture", onclick: () => resource.showPage(number) }, label);

export function remark(text, show) {
  return h("p.remark", null, show(text.trimEnd().replace(REMARK, "$1")));
}

export function converted(resource) {
  const { text, sections, converted: { from, isDocument } } = resource.data;
  const [lines, labels, show] = [text.split("\n"), new Map(sections), marksOf(resource)];
  let at = 0;
  // Takes this line, and those after it that pass the test.
  const take = (test) => {
    const start = at++;
    while (at < lines.length && test(lines[at])) at++;
    return lines.slice(start, at);
  };
  const cell = (written) => {
    // A database doubles the backslashes before a bar.
    const unescaped = written.replace(/(?<!\\)(\\*)\\\|/g, (_, before) => `${before.slice(isDocument ? 0 : before.length / 2)}|`);
    return show(unescaped.replaceAll("<br>", "\n"));
  };
  const row = (tag, line) => h("tr", null, line.slice(2, -2).split(" | ").map((written) => h(tag, null, cell(written))));

  function table() {
    const rows = take((line) => ROW.test(line));
    const head = RULE.test(rows[1]) && h("thead", null, row("th", rows.splice(0, 2)[0]));
    return h("table", null, head, h("tbody", null, rows.map((line) => row("td", line))));
  }

  function item() {
    const [, indent, number, content] = take((line) => line.startsWith("  ") && !ITEM.test(line)).join("\n").match(ITEM);
    const element = h(number ? "li.numbered" : "li", { value: number }, show(content.replaceAll(`\n${indent}  `, "\n")));
    element.style.marginLeft = `${indent.length * 0.4}em`;
    return element;
  }

  function block(line) {
    const label = labels.get(at + 1);
    const fence = line.match(/^(`{3,})[\w+#-]*$/)?.[1];
    const end = fence ? lines.indexOf(fence, at + 1) : -1;
    if (end >= 0) return h("pre", null, take(() => at <= end).slice(1, -1).join("\n"));
    if (ROW.test(line)) return table();
    if (ITEM.test(line)) {
      const items = [];
      while (ITEM.test(lines[at])) items.push(item());
      return h("ul", null, items);
    }
    if (line.startsWith("> ")) {
      return h("blockquote", null, show(take((next) => /^>( |$)/.test(next)).map((one) => one.slice(2)).join("\n")));
    }
    const level = line.match(/^(#{1,6}) /)?.[1].length;
    if (!level && !REMARK.test(line)) return h("p", null, show(take((next) => next && !/^(- |\| |#+ |```)/.test(next)).join("\n")));
    at++;
    if (level) return h(`h${level}`, null, show(line.slice(level + 1)));
    if (!label) return remark(line, show);
    return h("p.section", null, from === "pdf" ? pageLink(resource, parseInt(label.slice(5)), label) : label);
  }

  const blocks = [];
  while (at < lines.length) {
    if (lines[at].trim()) blocks.push(atLine(at + 1, block(lines[at])));
    else at++;
  }
  return h("article.prose.converted", null, blocks);
}
