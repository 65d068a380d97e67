// The SQL tab of a table, a database or a log.

import { request, stream } from "./api.js";
import { button, fill, h, loading, table } from "./dom.js";
import { readable } from "./search.js";

export const sqlPanel = { name: "SQL", isOffered: ({ sql }) => Boolean(sql), create };

function create({ address, signal }) {
  let running = null;
  let shownSql = null; // The statement whose rows are in the grid.
  const box = h("textarea", { "aria-label": "SQL statement", rows: 3, spellcheck: false });
  const [status, problem, output] = [h("span.muted", { role: "status" }), h(""), h(".grid.result", { tabIndex: 0 })];
  const changed = h("p.notice", { hidden: true }, "The resource has changed since this result. Run it again.");
  const cancel = button("Cancel", () => {
    running.abort();
    box.focus();
  });
  const save = button("Download CSV", () => attempt(download));
  cancel.hidden = save.hidden = true;
  box.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) attempt(run);
    if (event.key === "Escape") event.stopPropagation(); // It would leave for the tree.
  };

  // Runs one request at a time, and shows its error or its cancellation in place.
  async function attempt(work) {
    running?.abort();
    const mine = (running = new AbortController());
    cancel.hidden = false;
    fill(problem);
    try {
      await work(AbortSignal.any([signal, mine.signal]));
    } catch (error) {
      if (mine !== running) return;
      if (save.hidden) fill(output);
      fill(problem, mine.signal.aborted ? h("p.notice", { role: "status" }, "Cancelled.") : h("pre.problem", { role: "alert" }, error.message));
    }
    cancel.hidden = true;
  }

  async function run(signal) {
    shownSql = box.value;
    save.hidden = changed.hidden = true;
    fill(status);
    fill(output, loading("Running…"));
    const { columns, rows, isNumeric, count, notes } = await request("sql", { ...address, sql: shownSql }, signal);
    const grid = table([columns, ...rows.map((row) => row.map((cell) => cell ?? h("i.muted", null, "NULL")))]);
    for (const row of grid.rows) for (const cell of row.cells) cell.classList.toggle("number", Boolean(isNumeric[cell.cellIndex]));
    fill(status, count);
    fill(output, notes.map((note) => h("p.notice", null, note)), grid);
    save.hidden = false;
  }

  async function download(signal) {
    const pieces = [];
    let isWhole = false;
    fill(problem, h("p.notice", { role: "status" }, "Preparing the download…"));
    for await (const { csv, done } of stream("csv", { ...address, sql: shownSql }, signal)) {
      if (done) isWhole = true;
      else pieces.push(new Blob([csv])); // A browser can keep a blob on disk.
    }
    if (!isWhole) throw new Error("readroom stopped before the last row, so nothing was saved.");
    const name = readable(address.uri.split("?")[0].split("/").at(-1)).replace(/\.\w+$/, "");
    const href = URL.createObjectURL(new Blob(pieces, { type: "text/csv" }));
    h("a", { href, download: `${name}-result.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    fill(problem);
  }

  const start = button("Run", () => attempt(run), ".primary");
  start.title = "Ctrl+Enter";
  const element = h(".sql", null, h(".editor", null, box, h(".submit", null, start, cancel, status, save), problem, changed), output);
  let version;
  return {
    element,
    show({ sql, modified, size, text }) {
      const now = JSON.stringify([modified, size, text]);
      if (shownSql === null) {
        box.value = sql;
        attempt(run);
      } else if (now !== version) changed.hidden = save.hidden;
      version = now;
    },
  };
}
