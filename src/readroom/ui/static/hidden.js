// The view of what is hidden from a model and what is masked. It is sent no value.

import { stream } from "./api.js";
import { button, counted, failure, fill, h, heading, loading, number, state, visible } from "./dom.js";
import { readable } from "./search.js";

const FIRST_SHOWN = 20;

export function hiddenView(server, signal) {
  const content = h("");
  let controller;
  async function run() {
    controller?.abort();
    const both = AbortSignal.any([signal, (controller = new AbortController()).signal]);
    fill(content, loading("Reading every file…"));
    const rows = [];
    try {
      for await (const row of stream("hidden", { server }, both)) rows.push(row);
      if (rows.at(-1)?.mounts === undefined) throw new Error("readroom stopped before the last file.");
      fill(content, report(server, rows.pop(), rows));
    } catch (error) {
      if (!both.aborted) fill(content, failure("The files could not be checked", error.message, run));
    }
  }
  run();
  return h(".view", null, heading("Hidden and masked", "What a model does not get, and why", button("Run again", run)),
    h(".body.ruled", { tabIndex: -1 }, h(".page.withheld", null, content)));
}

function report(server, { mounts, isUnmasked }, rows) {
  if (!mounts) {
    return state("No folder or file is served here", h("p", null,
      "readroom cannot tell what a server keeps back. To check a folder, run: readroom ui FOLDER"));
  }
  const { hidden = [], masked = [] } = Object.groupBy(rows, (row) => (row.masked ? "masked" : "hidden"));
  const byReason = [...Map.groupBy(hidden, ({ reason }) => reason)].sort((a, b) => a[1].length - b[1].length);
  const link = ({ uri, reason }) =>
    [h("a", { href: `#${new URLSearchParams({ server, uri })}` }, readable(uri)), h("span.muted", null, ` ${reason}`)];
  return [
    h("section", { "aria-label": "Masked" },
      h("h2", null, `Masked: ${counted(masked.length, "file")}`),
      isUnmasked
        ? h("p", { role: "alert" }, h("span.badge.error", null, "Masking is off"), " With --show-secrets, a model gets every value as it is stored.")
        : h("p.muted", null, "A model gets these files with asterisks for each value that looks like a password, key or token. ",
          "A secret that does not look like one is not found, and a database's rows are not masked."),
      masked.length > 0 && h(".finding", null, list(masked, link))),
    h("section", { "aria-label": "Hidden" },
      h("h2", null, `Hidden: ${number(hidden.length)} ${hidden.length === 1 ? "file or folder" : "files and folders"}`),
      h("p.muted", null, "A model cannot read or search these. A folder stands for all that is in it."),
      byReason.map(([reason, some]) => h(".finding", null,
        h("h3", null, visible(reason), " ", h("span.badge", null, number(some.length))), list(some, ({ uri }) => readable(uri))))),
  ];
}

function list(rows, describe) {
  const element = h("ul");
  const show = (count) => fill(element, rows.slice(0, count).map((row) => h("li", null, describe(row))),
    rows.length > count && h("li", null, button(`${number(rows.length - count)} more`, () => show(count + 1000), ".link")));
  return show(FIRST_SHOWN);
}
