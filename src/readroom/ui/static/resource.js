// The view of one resource.

import { request } from "./api.js";
import { chartPanel } from "./chart.js";
import { converted } from "./converted.js";
import { isWorkbook, pagesPanel, sheetsPanel } from "./documents.js";
import * as dom from "./dom.js";
import { grid, json, markdown } from "./formats.js";
import { Lines } from "./lines.js";
import { readable as decoded } from "./search.js";
import { sqlPanel } from "./sql.js";

const { button, counted, fill, h } = dom;

const FORMS = {
  whole: ["good", "Arrives whole"],
  text: ["good", "Arrives as text"],
  "in pages": ["good", "Arrives in pages"],
  image: ["good", "Arrives as a picture"],
  "over limit": ["warning", "Over its limit"],
  overview: ["warning", "Only an overview"],
  caption: ["warning", "Only a caption"],
  "file path": ["warning", "Only a file path"],
  "base64 text": ["error", "Base64 as text"],
  placeholder: ["error", "Only a placeholder"],
  dropped: ["error", "Dropped"],
  nothing: ["error", "Nothing arrives"],
  error: ["error", "An error"],
  unknown: ["info", "Not known"],
};
const CLIENT_VIEW = "As seen by";
const MASKED = "secrets masked";
const LONG_LINES = 30; // A shorter text gets no outline.

// Further tabs of a resource's view. To add one, import it and list it here. Each is
// `{ name, isOffered(data), create(resource) }`, where `data` is the `preview` response. `create` runs once for
// an open resource and returns `{ element, show(data) }`; `show` runs when the tab is chosen or the resource changes.
// A panel may use the resource's `address`, `signal`, `navigate(to)` and `showLine(line)`.
const PANELS = [chartPanel, sqlPanel];
const DOCUMENT_PANELS = [sheetsPanel, pagesPanel]; // These come before Text.

export class Resource {
  #mode = null;
  #panels = new Map();

  constructor({ server, uri, line }, clients, signal, navigate) {
    Object.assign(this, { address: { server, uri }, line: Number(line), signal, navigate });
    this.head = h("");
    this.modes = h(".tabs");
    this.controls = h(".controls");
    this.body = h(".body", { tabIndex: 0 }, dom.loading("Reading…"));
    this.outline = h("aside.outline", { "aria-label": "Outline", hidden: true });
    this.element = h(".view", null, this.head, h(".toolbar", null, this.modes, this.controls),
      h(".beside", null, this.body, this.outline));
    this.copy = button("Copy mention", () => this.#copy());
    this.follow = button("Follow", () => {
      this.lines.follow(!this.lines.isFollowing);
      this.follow.ariaPressed = this.lines.isFollowing;
    });
    this.lines = new Lines(
      async (line, count) => {
        const { lines, masked } = await request("lines", { ...this.address, line, count }, signal);
        const facts = this.head.querySelector(".facts");
        if (masked && facts && !facts.textContent.endsWith(MASKED)) facts.append(` · ${MASKED}`);
        return lines;
      },
      () => (this.follow.ariaPressed = false));
    this.jump = h("input.jump", { placeholder: "Go to line", "aria-label": "Go to line", inputMode: "numeric" });
    this.jump.onkeydown = ({ key }) => {
      const line = Number(dom.fold(this.jump.value).replace(/[,_\s]/g, ""));
      if (key === "Enter" && line >= 1) this.lines.jump(Math.floor(line));
    };
    this.client = h("select", { "aria-label": "Client" },
      clients.map(({ id, title }) => h("option", { value: id, selected: id === localStorage.client }, title)));
    this.client.onchange = () => {
      localStorage.client = this.client.value;
      this.#draw();
    };
    this.#title(uri, []);
  }

  refresh = dom.coalesced(async () => {
    try {
      this.data = await request("preview", this.address, this.signal);
    } catch (error) {
      this.#mode = null;
      fill(this.modes);
      fill(this.controls);
      this.outline.hidden = true;
      return fill(this.body, dom.failure("This could not be read", error.message, this.refresh));
    }
    const { readable, mime, size, total, encoding, modified, pictures, markdown, tables, text, isJson } = this.data;
    const when = modified && new Date(modified * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
    this.#title(readable, [mime, size, total !== undefined && counted(total, "line"), encoding, when, this.data.masked && MASKED]);
    this.json = isJson && json(text);
    const isText = total !== undefined;
    const isConverted = this.data.converted && text && !isWorkbook(this.data);
    const hasPreview = !isText || pictures.length || markdown?.length || tables?.length || isConverted || this.json;
    fill(this.outline, this.#outlineEntries());
    const offered = (panels) => panels.filter((panel) => panel.isOffered(this.data)).map(({ name }) => name);
    this.availableModes = [hasPreview && "Preview", ...offered(DOCUMENT_PANELS), isText && "Text", ...offered(PANELS), CLIENT_VIEW]
      .filter(Boolean);
    const first = this.line && isText ? "Text" : this.availableModes[0];
    await this.#choose(this.availableModes.includes(this.#mode) ? this.#mode : first);
    if (this.line && isText) this.lines.jump(this.line);
    this.line = 0;
  });

  async showLine(line) {
    await this.#choose("Text");
    this.lines.jump(line);
  }

  showPage(number) {
    this.#panel(pagesPanel).turn(number);
    return this.#choose(pagesPanel.name);
  }

  #outlineEntries() {
    const { outline = [], total } = this.data;
    if (total <= LONG_LINES || outline.length < 2) return [];
    const top = Math.min(...outline.map(([, level]) => level));
    return outline.map(([line, level, title]) => {
      const entry = h("button", { type: "button", title, onclick: () => this.#reveal(line) }, dom.visible(title));
      entry.style.paddingLeft = `${10 + (level - top) * 12}px`;
      return entry;
    });
  }

  #reveal(line) {
    if (this.#mode === "Text") return this.lines.jump(line);
    [...this.body.querySelectorAll("[data-start]")].findLast((element) => element.dataset.start <= line)?.scrollIntoView();
  }

  #title(readable, facts) {
    const name = decoded(readable.split("/").findLast(Boolean) ?? readable);
    const detail = [h("code.uri", null, dom.visible(decoded(readable))), h("span.facts", null, facts.filter(Boolean).join(" · "))];
    const { next } = this.data ?? {};
    const nextButton = next && button("Next page", () => this.navigate({ ...this.address, uri: next }));
    if (this.head.firstChild && !nextButton) {
      this.head.querySelector(".titles").replaceWith(dom.heading(name, detail).firstChild);
    } else fill(this.head, dom.heading(name, detail, nextButton, this.copy));
    document.title = `${dom.visible(name)} · readroom`;
  }

  async #copy() {
    const mention = `@${this.address.server}:${this.address.uri}`;
    try {
      await navigator.clipboard.writeText(mention);
      this.copy.textContent = "Copied";
      setTimeout(() => (this.copy.textContent = "Copy mention"), 1500);
    } catch {
      prompt("The browser refused the clipboard. Copy it from here:", mention);
    }
  }

  #choose(mode) {
    if (mode !== this.#mode || this.modes.children.length !== this.availableModes.length) {
      this.#mode = mode;
      fill(this.modes, dom.tabs(this.availableModes, mode, (chosen) => this.#choose(chosen)));
      fill(this.controls, { Text: [this.jump, this.follow], [CLIENT_VIEW]: this.client }[mode]);
      fill(this.body, mode === CLIENT_VIEW && dom.loading("Reading…"));
    }
    return this.#draw();
  }

  async #draw() {
    const { total } = this.data;
    this.outline.hidden = !this.outline.firstChild || !["Preview", "Text"].includes(this.#mode);
    this.body.tabIndex = this.#mode === "Preview" ? 0 : -1; // The other views scroll within themselves.
    if (this.#mode === CLIENT_VIEW) return this.#drawClientView();
    if (this.#mode === "Preview") return fill(this.body, this.#preview());
    const panel = [...DOCUMENT_PANELS, ...PANELS].find(({ name }) => name === this.#mode);
    if (panel) return this.#drawPanel(panel);
    if (!total) return fill(this.body, dom.state("This resource is empty"));
    if (!this.lines.element.isConnected) fill(this.body, this.lines.element);
    this.lines.show(this.data);
  }

  #panel(panel) {
    if (!this.#panels.has(panel)) this.#panels.set(panel, panel.create(this));
    return this.#panels.get(panel);
  }

  #drawPanel(panel) {
    const view = this.#panel(panel);
    if (!view.element.isConnected) fill(this.body, view.element);
    return view.show(this.data);
  }

  #preview() {
    const { pictures, tables, readable } = this.data;
    if (pictures.length) return h(".pictures", null, pictures.map((one) => dom.picture(one, readable)));
    if (this.data.markdown) return h("article.prose", null, markdown(this.data.markdown));
    if (this.data.converted) return converted(this);
    if (tables) return grid(this.data);
    return this.json || dom.state("Binary data", h("p", null, "It has no text or picture to show."));
  }

  async #drawClientView() {
    const client = this.client.value;
    const content = await request("client_view", { ...this.address, client }, this.signal).then(
      ({ native, through }) => h(".sides", null,
        side("Natively", "What its model gets from a resource read.", native),
        side("Through readroom", "What its model gets from the read_resource tool.", through)),
      (error) => dom.failure("This could not be read", error.message));
    if (this.#mode === CLIENT_VIEW && client === this.client.value) fill(this.body, content);
  }
}

function side(title, about, results) {
  const content = (results.length ? results : [{ form: "nothing" }]).map((one) => {
    const [tone, label] = FORMS[one.form] ?? ["info", one.form];
    const size = one.characters && `${one.isCut ? "It is cut to at most " : ""}${counted(one.characters, "character")}.`;
    const cut = one.isCut && one.form !== "over limit" && h("span.badge.warning", null, FORMS["over limit"][1]);
    return [
      h("p.verdict", null, h(`span.badge.${tone}`, null, label), cut, [one.why, size].filter(Boolean).join(" ")),
      one.text && h("pre", { tabIndex: 0 }, one.text),
      one.picture && dom.picture(one.picture, "The picture that is sent"),
    ];
  });
  return h("section", { "aria-label": title }, h("h2", null, title), h("p.muted", null, about), content);
}
