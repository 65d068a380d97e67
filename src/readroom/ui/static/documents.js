// A workbook's sheets and a PDF's pages, each fetched when it is shown.

import { request } from "./api.js";
import { marksOf, remark } from "./converted.js";
import { button, coalesced, failure, fill, fold, h, loading, number, picture, tabs } from "./dom.js";
import { grid } from "./formats.js";

export const isWorkbook = ({ sections }) => Boolean(sections?.[0]?.[1].startsWith("sheet "));

export const sheetsPanel = {
  name: "Sheets",
  isOffered: isWorkbook,
  create(resource) {
    const bar = h(".tabs.strip", { role: "group", "aria-label": "Sheets" });
    const content = h(".scroller", { tabIndex: 0, role: "region", "aria-label": "Sheet" }, loading("Reading…"));
    let chosen;
    const draw = coalesced(async () => {
      const { sections, total } = resource.data;
      const at = Math.max(0, sections.findIndex(([, label]) => label.slice(6) === chosen));
      const line = sections[at][0] + 1;
      const count = (sections[at + 1]?.[0] ?? total + 1) - line;
      const show = marksOf(resource);
      fill(content, await request("sheet", { ...resource.address, line, count }, resource.signal).then(
        (sheet) => [grid(sheet, show), sheet.notes.map((note) => remark(note, show))],
        (error) => failure("This sheet could not be read", error.message, draw)));
    });
    function show() {
      const names = resource.data.sections.map(([, label]) => label.slice(6));
      if (!names.includes(chosen)) chosen = names[0];
      fill(bar, tabs(names, chosen, (name) => {
        chosen = name;
        fill(content, loading("Reading…"));
        show();
      }));
      return draw();
    }
    return { element: h(".panel", null, bar, content), show };
  },
};

export const pagesPanel = {
  name: "Pages",
  isOffered: ({ converted, sections }) => converted?.from === "pdf" && sections.length > 0,
  create(resource) {
    const content = h(".scroller.pictures", { tabIndex: 0, role: "region", "aria-label": "Page picture" });
    const input = h("input.number", { "aria-label": "Page number", inputMode: "numeric" });
    const previous = button("Previous", () => turn(page - 1));
    const next = button("Next", () => turn(page + 1));
    const total = h("span.muted");
    let page = 1;
    const draw = coalesced(async () => {
      const asked = page;
      const shown = await request("pdf_page", { ...resource.address, number: asked }, resource.signal).then(
        (answer) => answer.picture ? picture(answer.picture, `Page ${asked}`) : failure("The server has no picture of this page"),
        (error) => failure("This page could not be shown", error.message, draw));
      if (asked === page) fill(content, shown);
    });
    function turn(to) {
      const last = resource.data.sections.length;
      input.value = page = Math.max(1, Math.min(to, last));
      [previous.ariaDisabled, next.ariaDisabled] = [page === 1, page === last];
      fill(total, `of ${number(last)}`);
      fill(content, loading("Drawing…"));
      return draw();
    }
    input.onchange = () => turn(parseInt(fold(input.value)) || page);
    const bar = h(".controls.strip", null, previous, input, total, next);
    return { element: h(".panel", null, bar, content), show: () => turn(page), turn };
  },
};
