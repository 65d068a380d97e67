// The lists that replace the tree: templates and tools, and the links that search results share.

import { request } from "./api.js";
import { failure, fill, fold, h, loading, visible } from "./dom.js";

const MOST_ITEMS = 500;

export const item = (route, ...content) => h("a.item", { href: `#${new URLSearchParams(route)}` }, content);
export const group = (servers, server) => servers.length > 1 && h("h2.group", null, visible(server));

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
