// Search results, and the marking of the line that one of them leads to.

import { request } from "./api.js";
import { button, counted, failure, fill, h, loading, number, visible } from "./dom.js";
import { group, item } from "./lists.js";

const ANCHOR = 60; // Characters on each side of a match, by which its line is recognised.
const NEARBY = 500; // Lines on each side that are searched, in a text too long to be sent whole.

export function readable(uri) {
  return visible(uri.replace(/(?:%[0-9a-f]{2})+/gi, (escapes) => {
    try {
      return decodeURIComponent(escapes);
    } catch {
      return escapes;
    }
  }));
}

export function searchResults(servers, query, regex, signal) {
  // A browser has six connections for the page, and reads must still get one.
  const queues = Array.from({ length: 3 }, () => Promise.resolve());
  return servers.map(({ name: server }, at) => {
    const [results, foot] = [h(""), h("")];
    async function run(from) {
      fill(foot, loading("Searching…"));
      try {
        const { summary, passages, hits, more } = await request("search", { server, regex, ...from }, signal);
        const remarks = summary.map((line, at) => (at ? line.replace(/\w+:\/\/\S+/g, readable) : line));
        results.append(h("", null,
          h(".summary", { role: "status" }, remarks.map((line) => h("p.notice", null, visible(line)))),
          section("Passages", passages.map((one) => passage(server, one))),
          section("Exact matches", hits.map((one) => hit(server, one)))));
        fill(foot, more && h(".state", null, button("Search on", () => run(more))));
      } catch (error) {
        fill(foot, failure("The search failed", error.message, () => run(from)));
      }
    }
    queues[at % queues.length] = queues[at % queues.length].then(() => run({ query, cursor: "" }));
    return [group(servers, server), results, foot];
  });
}

const section = (title, links) => links.length > 0 && h("section", { "aria-label": title }, h("h3", null, title), links);

function result(route, label, ...content) {
  const parts = route.uri.replace(/^[^/]*\/\//, "").split("/").filter(Boolean).map(readable);
  const link = item(route,
    h("span", null, parts.pop() ?? readable(route.uri), h("span.muted", null, label, " ", parts.join("/"))), content);
  link.title = readable(route.uri);
  return link;
}

function passage(server, { uri, line, lineText, headings, text, copies }) {
  return result({ server, uri, hit: line, text: lineText && anchor("", "", lineText) }, `:${line}`,
    headings.length > 0 && h("small.headings", null, visible(headings.join(" › "))),
    h("small.excerpt", null, text),
    copies > 0 && h("small", null, `Also in ${counted(copies, "other resource")}`));
}

function hit(server, { uri, line, section, pieces: [before, match, after] }) {
  if (!line) return result({ server, uri }, "", h("small", null, readable(uri)));
  const lead = [...before.trimStart()];
  return result({ server, uri, hit: line, text: anchor(before, match, after) }, `:${line}`,
    section && h("small.headings", null, visible(section)),
    h("small", null, lead.length > 14 && "…", lead.slice(-14).join(""), h("mark", null, match), after));
}

// Returns the text around a match. A line break stands for the line's start or end, if that is in reach.
function anchor(before, match, after) {
  const lead = [...`\n${before}`.split("…").at(-1)].slice(-ANCHOR);
  const rest = [...match, ...`${after}\n`.split("…")[0]].slice(0, 2 * ANCHOR);
  return [...lead, ...rest].join("");
}

// A hit shows JSON's escapes decoded, and the Text tab does not.
const comparable = (text) => text
  .replace(/\\u([0-9a-f]{4})/gi, (_, code) => String.fromCharCode(parseInt(code, 16)))
  .replace(/[\\\0\r]/g, "");

// Returns the line that has the anchor and is nearest to `line`, or 0.
async function find({ address, data, signal }, line, text) {
  const first = data.text === undefined ? Math.max(1, Math.min(line, data.total) - NEARBY) : 1;
  const lines = data.text?.split("\n") ?? (await request("lines", { ...address, line: first, count: 2 * NEARBY }, signal)).lines;
  const wanted = comparable(text);
  const found = lines.flatMap((one, at) => (comparable(`\n${one}\n`).includes(wanted) ? [first + at] : []));
  if (!found.length && lines[line - first]?.endsWith("… (cut here)")) return line; // The match is past the cut.
  return found.sort((a, b) => Math.abs(a - line) - Math.abs(b - line))[0] ?? 0;
}

const marks = new WeakMap();

// Marks a result's line by its text, as the file may have changed since the search. Call it after each read.
export async function markHit(resource, { hit, text = "" }) {
  if (!hit || resource?.data?.total === undefined) return;
  const before = marks.get(resource);
  const line = await find(resource, before || Number(hit), text).catch(() => before);
  if (line === before) return;
  marks.set(resource, line);
  if (before === undefined) await resource.showLine(line);
  else resource.lines.jump(line);
  resource.element.querySelector(".stale")?.remove();
  if (line) return;
  const notice = `This has changed since the search, and line ${number(Number(hit))} no longer has the text that was found. Search again.`;
  resource.element.querySelector(".toolbar").after(h("p.notice.stale", { role: "status" }, notice));
}
