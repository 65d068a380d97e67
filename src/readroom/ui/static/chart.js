// The Chart tab of a log: its entries over time by level, and its patterns.

import { request } from "./api.js";
import { button, coalesced, counted, failure, fill, h, loading, number, state, table } from "./dom.js";

export const chartPanel = { name: "Chart", isOffered: ({ isLog }) => Boolean(isLog), create };

// Worst first, so that errors stand on the axis. The server's key for no level is "null".
const LEVELS = ["FATAL", "ERROR", "WARN", "NOTICE", "INFO", "DEBUG", "TRACE", "null"];
const WHOLE = { since: "", until: "" };

const levelName = (level) => (level === "null" ? "no level" : level);
const sum = (counts) => counts.reduce((total, count) => total + count, 0);
const entries = (count) => `${number(count)} ${count === 1 ? "entry" : "entries"}`;
const extent = ({ since, until }) =>
  since === until ? since : `${since} to ${until.slice(0, 10) === since.slice(0, 10) ? until.slice(11) : until}`;

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

function create(resource) {
  const element = h(".page.log", { tabIndex: -1 }, loading("Counting entries…"));
  const spans = []; // Each lies inside the one before it.
  let [controller, restUntil] = [null, 0];

  function open(change) {
    change();
    fill(element, loading("Counting entries…")).focus();
    draw();
  }

  async function draw() {
    controller?.abort();
    const signal = AbortSignal.any([resource.signal, (controller = new AbortController()).signal]);
    const { since, until } = spans.at(-1) ?? WHOLE;
    const began = performance.now();
    const content = await request("log", { ...resource.address, since, until }, signal).then(
      view, (error) => failure("The entries could not be counted", error.message, draw));
    if (signal.aborted) return;
    restUntil = performance.now() + 3 * (performance.now() - began);
    const focused = element.contains(document.activeElement) && document.activeElement;
    const back = since && h(".submit", null, button("‹ Zoom out", () => open(() => spans.pop())), h("h2", null, extent({ since, until })));
    fill(element, back, content);
    if (!focused) return;
    const bars = [...element.querySelectorAll(".bar")];
    (bars.find((bar) => bar.dataset.since === focused.dataset.since) ?? bars[0])?.focus({ preventScroll: true });
  }

  const lineButton = (line, label = number(line)) => button(label, () => resource.showLine(line), ".link");

  function view({ bars, share, patterns, patternCount, isEstimated, lines, hasMoreLines, notes }) {
    const remarks = notes.map((note) => h("p.muted", null, note));
    if (!bars.length) return [state("No entries"), remarks];
    const sampled = h("span.badge.warning", null, "Sampled");
    const rows = patterns.map(([level, pattern, count, time, line]) =>
      [count, level && swatch(level), h("code", null, pattern), line ? lineButton(line, `line ${number(line)}`) : time]);
    const choose = (bar) => bar.since !== spans.at(-1)?.since || bar.until !== spans.at(-1).until ? open(() => spans.push(bar)) : null;
    return [
      share < 1 && h("p.sampled", null, sampled.cloneNode(true),
        ` Only even samples, ${(share * 100).toFixed(1)}% of the text, are counted here. Choose a bar or use SQL for exact counts.`),
      chart(bars, choose),
      remarks,
      lines.length > 0 && h("section", { "aria-label": "Entries" },
        h("h2", null, hasMoreLines ? `First ${lines.length} lines` : counted(lines.length, "line"), " ",
          lines[0][0] > 0 && lineButton(lines[0][0], "Open in Text")),
        h("pre.entries", { tabIndex: 0 }, lines.map(([, text]) => text).join("\n"))),
      h("section", { "aria-label": "Patterns" },
        h("h2", null, counted(patternCount, "pattern"), " ", (share < 1 || isEstimated) && sampled),
        h("p.muted", null, "Errors first, then the commonest", patternCount > rows.length ? `: ${rows.length} are shown. SQL has all.` : ".",
          isEstimated && " A count with ~ is estimated from a sample, which misses rare patterns."),
        h(".wide", null, table([["Count", "Level", "Pattern", "First"], ...rows]))),
    ];
  }

  // A busy log changes all the time, so counting rests three times as long as it took.
  const show = coalesced(async () => {
    await new Promise((resolve) => setTimeout(resolve, restUntil - performance.now()));
    if (element.isConnected) await draw();
  });
  return { element, show: () => void show() };
}

const swatch = (level, ...more) => h(`span.swatch.level-${level}`, null, levelName(level), more);

function chart(bars, choose) {
  const totals = bars.map(({ counts }) => sum(Object.values(counts)));
  const highest = Math.max(...totals);
  const hint = "Choose a bar to open its span. Arrow keys move between bars.";
  const readout = h("p.muted.readout", null, hint);
  const columns = bars.map((bar, at) => {
    const present = LEVELS.filter((level) => bar.counts[level]);
    const label = `${extent(bar)}: ${present.map((level) => `${levelName(level)} ${number(bar.counts[level])}`).join(", ") || "no entries"}`;
    let top = 100;
    const blocks = present.map((level) => {
      const height = Math.max(1.5, (88 * bar.counts[level]) / highest); // One error among thousands still shows.
      return svg("rect", { class: `level-${level}`, x: at + 0.1, width: 0.8, y: (top -= height), height });
    });
    const column = svg("g", { class: "bar", role: "button", "aria-label": label, tabindex: at ? -1 : 0, "data-since": bar.since },
      svg("rect", { class: "column", x: at, width: 1, y: 0, height: 100 }), blocks);
    column.onclick = () => choose(bar);
    column.onpointerenter = () => fill(readout, label);
    column.addEventListener("keydown", (event) => {
      const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: bars.length - 1 }[event.key];
      if (event.key === "Enter" || event.key === " ") choose(bar);
      else if (to === undefined) return;
      else columns[to]?.focus();
      event.preventDefault();
      event.stopPropagation();
    });
    return column;
  });
  const plot = h(".plot", null,
    svg("svg", { viewBox: `0 0 ${bars.length} 100`, preserveAspectRatio: "none", role: "group", "aria-label": "Entries over time" },
      svg("line", { x1: 0, x2: bars.length, y1: 12, y2: 12 }), columns),
    h("span.highest", null, number(highest)));
  plot.addEventListener("focusin", ({ target }) => {
    for (const column of columns) column.setAttribute("tabindex", column === target ? 0 : -1);
    fill(readout, target.getAttribute("aria-label"));
  });
  const legend = LEVELS.map((level) => [level, sum(bars.map(({ counts }) => counts[level] ?? 0))])
    .map(([level, count]) => count > 0 && swatch(level, ` ${number(count)}`));
  return h("figure", null, h(".legend", null, h("strong", null, entries(sum(totals))), legend), plot,
    h(".axis", null, h("span", null, bars[0].since), h("span", null, bars.at(-1).until)), readout);
}
