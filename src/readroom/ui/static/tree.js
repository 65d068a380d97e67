// The tree of resources. A folder is listed when it is opened, and only visible rows are elements.

import { stream } from "./api.js";
import { coalesced, fill, h, number, visible } from "./dom.js";
import { place, savePlace } from "./place.js";
import { isUp } from "./status.js";

const ROW_HEIGHT = 28;
const { compare } = new Intl.Collator(undefined, { numeric: true });
const byName = (one, other) => compare(one.name, other.name);
const keyOf = (node) => JSON.stringify([node.server.name, node.folder]);

export class Tree {
  #rows = [];
  #active = null;
  #selected = null;
  #isRevealing = false; // Until the selected resource's row has been shown.

  constructor(element, servers, onOpen, onLeave) {
    Object.assign(this, { element, onOpen, onLeave });
    this.roots = servers.map((server) => (
      { name: server.name, server, folder: "", depth: 0, isOpen: true }));
    for (const root of this.roots) root.refresh = coalesced(async () => {
      const selected = this.#selected;
      await this.#refresh(root);
      if (selected === this.#selected && isUp(root.server) && this.#holdsSelected(root)) this.#isRevealing = false;
    });
    this.sheet = element.appendChild(h(".sheet"));
    element.onscroll = element.onfocus = () => this.draw();
    element.onkeydown = (event) => this.#key(event);
    element.onclick = ({ target, detail }) => {
      const node = target.closest(".row")?.node;
      if (detail < 2) this.#choose(node);
      else if (node?.folder !== undefined && !node.isOpen) this.#toggle(node, true);
    };
    new ResizeObserver(() => this.draw()).observe(element);
  }

  // Marks a resource's row, and opens the folders above it.
  select({ server, uri }) {
    this.#selected = { server, uri };
    this.#isRevealing = Boolean(uri);
    this.#flatten();
    if (this.#isRevealing) this.refresh(server);
  }

  #isSelected(node) {
    return Boolean(node.uri) && node.uri === this.#selected?.uri && node.server.name === this.#selected.server;
  }

  #holdsSelected({ server, folder }) {
    return server.name === this.#selected?.server && this.#selected.uri?.startsWith(folder);
  }

  refresh(name) {
    for (const root of this.roots) if (!name || root.name === name) root.refresh();
  }

  async #refresh(node) {
    if (!isUp(node.server)) return this.#flatten();
    await this.#load(node);
    for (const child of node.children) {
      if (this.#isRevealing && child.folder && this.#holdsSelected(child)) this.#setOpen(child, true);
      if (child.isOpen) await this.#refresh(child);
    }
  }

  async #load(node) {
    const isFirst = !node.children;
    const before = new Map(node.children?.map((child) => [child.folder ?? child.uri, child]));
    const [folders, files] = [[], []];
    const { server, folder } = node;
    const loadId = (node.loadId = Symbol());
    node.children ??= [];
    if (isFirst) node.note = "Loading…";
    this.#flatten();
    let note = "";
    try {
      for await (const { rows, warning } of stream("rows", { server: server.name, folder })) {
        if (node.loadId !== loadId) return;
        for (const row of rows) {
          const child = before.get(row.folder ?? row.uri) ?? { server, parent: node };
          Object.assign(child, row, { uri: row.uri, depth: node.depth + 1 });
          if (row.folder) child.isOpen ??= place.folders[keyOf(child)];
          (row.folder ? folders : files).push(child);
        }
        note = warning;
        if (isFirst) {
          node.children = folders.sort(byName).concat(files.sort(byName));
          this.#flatten();
        }
      }
    } catch (error) {
      note = error.message;
    }
    if (node.loadId !== loadId) return;
    node.children = folders.sort(byName).concat(files.sort(byName));
    node.note = note || (node.children.length ? "" : folder ? "Empty" : "No resources are listed");
    if (isFirst && folders.length === 1 && !files.length) folders[0].isOpen ??= true;
    this.#flatten();
  }

  #flatten() {
    const rows = (this.#rows = []);
    const add = (node) => {
      rows.push(node);
      if (!node.isOpen || !isUp(node.server)) return;
      node.children?.forEach(add);
      if (node.note) rows.push({ name: node.note, depth: node.depth + 1, parent: node });
    };
    this.roots.forEach(add);
    this.sheet.style.height = `${rows.length * ROW_HEIGHT}px`;
    const at = this.#isRevealing ? rows.findIndex((node) => this.#isSelected(node)) : -1;
    if (at < 0) return this.draw();
    this.#isRevealing = false;
    this.#move(at);
  }

  draw() {
    const first = Math.max(0, Math.floor(this.element.scrollTop / ROW_HEIGHT) - 10);
    const inView = this.#rows.slice(first, first + Math.ceil(this.element.clientHeight / ROW_HEIGHT) + 20);
    // Elements are kept, because a click is lost if its row is replaced under the pointer.
    const kept = new Map([...this.sheet.children].map((row) => [row.node, row]));
    const elements = inView.map((node) => this.#row(node, kept.get(node)));
    for (const row of kept.values()) if (!elements.includes(row)) row.remove();
    elements.forEach((row, at) => {
      if (this.sheet.children[at] !== row) this.sheet.insertBefore(row, this.sheet.children[at]);
      row.style.top = `${(first + at) * ROW_HEIGHT}px`;
    });
  }

  #row(node, row = h(".row", { role: "treeitem", node })) {
    const { server, uri, depth } = node;
    const isDown = !depth && !isUp(server);
    const count = node.children?.length > 100 ? number(node.children.length) : "";
    const [name, aside] = [visible(node.name), isDown ? server.status : count];
    if (row.textContent !== name + aside) {
      fill(row, h("span.name", null, name), aside && h(`span.${isDown ? `badge${server.failure ? ".error" : ""}` : "count"}`, null, aside));
    }
    row.className = `row ${!server ? "note" : depth ? "" : "server"}`;
    row.id = node === this.#active ? "active-row" : "";
    row.title = uri ?? node.name;
    row.style.paddingLeft = `${8 + depth * 14}px`;
    row.ariaLevel = depth + 1;
    row.ariaExpanded = node.folder === undefined || isDown ? null : Boolean(node.isOpen);
    row.ariaSelected = this.#isSelected(node);
    if (row.id) this.element.setAttribute("aria-activedescendant", row.id);
    return row;
  }

  #choose(node) {
    if (!node?.server) return;
    this.#active = node;
    if (node.uri || !isUp(node.server)) this.onOpen(node.server.name, node.uri);
    if (node.folder !== undefined) this.#toggle(node, !node.isOpen || !isUp(node.server));
    this.draw();
  }

  #setOpen(node, isOpen) {
    node.isOpen = place.folders[keyOf(node)] = isOpen;
    savePlace();
  }

  #toggle(node, isOpen) {
    this.#setOpen(node, isOpen);
    this.#flatten();
    if (isOpen) this.#refresh(node);
  }

  #key(event) {
    const at = this.#rows.indexOf(this.#active);
    const node = this.#rows[at];
    const page = Math.floor(this.element.clientHeight / ROW_HEIGHT);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity };
    if (event.key in steps) this.#move(at + steps[event.key]);
    else if (!node || event.altKey) return;
    else if (event.key === "Enter" || event.key === " ") this.#choose(node);
    else if (event.key === "ArrowRight") {
      if (node.isOpen) this.#move(at + 1);
      else if (node.folder !== undefined) this.#toggle(node, true);
      else if (this.#isSelected(node)) this.onLeave();
    } else if (event.key === "ArrowLeft") {
      if (node.isOpen) this.#toggle(node, false);
      else if (node.parent) this.#move(this.#rows.indexOf(node.parent));
    } else return;
    event.preventDefault();
  }

  #move(to) {
    const at = Math.max(0, Math.min(this.#rows.length - 1, to));
    const { scrollTop, clientHeight } = this.element;
    this.#active = this.#rows[at];
    this.element.scrollTop = Math.min(at * ROW_HEIGHT, Math.max(scrollTop, (at + 1) * ROW_HEIGHT - clientHeight));
    this.draw();
  }
}
