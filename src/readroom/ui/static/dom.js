// Elements are only ever built from text nodes, so a server's text cannot become markup.

export function h(spec, properties, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (value == null) continue;
    if (name === "role" || name.startsWith("aria-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

export const $ = (selector) => document.querySelector(selector);
export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const fold = (text) => text.normalize("NFKC").toLowerCase();
export const button = (label, onclick, classes = "") =>
  h(`button${classes}`, { type: "button", onclick }, label);

// Replaces control and direction characters, which could hide or reverse part of a name.
export const visible = (text) =>
  String(text).replace(/[\0-\x1f\x7f\u202a-\u202e\u2066-\u2069]/g, "\ufffd");

export const state = (title, ...more) => h(".state", null, h("h2", null, title), more);
export const loading = (label) => h(".state.loading", { role: "status" }, h("p", null, label));
export const failure = (title, message, retry) =>
  h(".state.failure", { role: "alert" }, h("h2", null, title), h("p", null, message),
    retry && button("Try again", retry));

export const heading = (title, detail, ...actions) =>
  h(".heading", null,
    h(".titles", null, h("h1", null, visible(title)), h("p", null, detail)), actions);

export const table = ([head, ...rows]) =>
  h("table", null,
    h("thead", null, h("tr", null, head.map((cell) => h("th", null, cell)))),
    h("tbody", null, rows.map((row) => h("tr", null, row.map((cell) => h("td", null, cell))))));

export const picture = ({ mimeType, data }, alt) =>
  h("img.picture", {
    alt,
    src: `data:${mimeType};base64,${data}`,
    onerror: (event) => event.target.replaceWith(state("This picture is damaged")),
  });

export const tabs = (names, chosen, choose) =>
  names.map((name) =>
    h("button", { "aria-pressed": name === chosen, onclick: (event) => {
      const bar = event.target.parentNode;
      choose(name);
      bar.children[names.indexOf(name)]?.focus();
    } }, name));

// Wraps `work` so that it never overlaps itself. Calls during a run cause one more run.
export function coalesced(work) {
  let running = null;
  let again = false;
  return () => {
    again = true;
    return (running ??= (async () => {
      try {
        while (again) {
          again = false;
          await work();
        }
      } finally {
        running = null;
      }
    })());
  };
}
