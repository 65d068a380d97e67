// The lists that replace the tree: search results, templates and tools.

import { request, stream } from "./api.js";
import { button, failure, fill, fold, h, loading, visible } from "./dom.js";

const MOST_ITEMS = 500;

const item = (route, ...content) => h("a.item", { href: `#${new URLSearchParams(route)}` }, content);
const group = (servers, server) => servers.length > 1 && h("h2.group", null, visible(server));

export function searchResults(servers, query, regex, signal) {
  // A browser has six connections for the page, and reads must still get one.
  const queues = Array.from({ length: 3 }, () => Promise.resolve());
  return servers.map(({ name: server }, at) => {
    const [hits, foot] = [h(""), h("")];
    async function run(cursor) {
      let pause;
      const summary = hits.appendChild(h(".summary", { role: "status" }));
      fill(foot, loading("Searching…"));
      try {
        for await (const found of stream("search", { server, query, regex, cursor }, signal)) {
          if (found.cursor) pause = found;
          else if (found.summary) fill(summary, found.summary.map((line) => h("p.notice", null, visible(line))));
          else hits.append(hit(server, found));
        }
      } catch (error) {
        return fill(foot, failure("The search failed", error.message));
      }
      fill(foot, pause && h(".state", null, h("p", null, pause.reason), button("Search on", () => run(pause.cursor))));
    }
    queues[at % queues.length] = queues[at % queues.length].then(() => run(""));
    return [group(servers, server), hits, foot];
  });
}

function hit(server, { uri, readable, line, pieces: [before, match, after] }) {
  const name = readable.split("/").findLast(Boolean) ?? readable;
  const lead = [...before.trimStart()];
  const detail = line
    ? [lead.length > 14 && "…", lead.slice(-14).join(""), h("mark", null, match), after]
    : visible(readable);
  const link = item({ server, uri, line },
    h("span", null, visible(name), line && h("span.muted", null, `:${line}`)), h("small", null, detail));
  link.title = readable;
  return link;
}

// `kind` is "templates" or "tools". A server's list is fetched once, until it changes.
export const itemsOf = (server, kind) =>
  (server[kind] ??= request(kind, { server: server.name }).then(({ items }) => items, (error) => {
    server[kind] = null;
    throw error;
  }));

export function namedItems(servers, kind, query) {
  const terms = fold(query).split(/\s+/);
  return servers.map((server) => {
    const box = h("", null, loading("Loading…"));
    itemsOf(server, kind).then((items) => {
      const found = items.filter(({ name, title, description, uriTemplate }) => {
        const text = fold([name, title, description, uriTemplate].join(" "));
        return terms.every((term) => text.includes(term));
      });
      const links = found.slice(0, MOST_ITEMS).map(({ name, description, uriTemplate }) =>
        item({ server: server.name, [kind]: uriTemplate ?? name },
          h("span", null, visible(name)), h("small", null, visible(uriTemplate ?? description ?? ""))));
      fill(box, links, !found.length && h("p.notice", null, items.length ? "No matches" : `No ${kind}`),
        found.length > MOST_ITEMS && h("p.notice", null, "There are more. Search to narrow the list."));
    }, (error) => fill(box, failure(`The ${kind} could not be listed`, error.message)));
    return [group(servers, server.name), box];
  });
}
