// Numbered lines. A short text is wrapped and shown whole; a long one is fetched as it scrolls.

import { coalesced, fill, h, number } from "./dom.js";

const LINE_HEIGHT = 20;
const BLOCK = 200;
const MOST_WHOLE = 3000;
const MAX_HEIGHT = 8_000_000; // Browsers limit an element's height, so a longer text's scrollbar is scaled.

export class Lines {
  #blocks = new Map();
  #top = 0; // In lines, from 0.
  #lastScrollTop = 0; // The scroll position that was last set from #top.
  #marked = 0;
  isFollowing = false;

  constructor(fetchLines, onUnfollow) {
    Object.assign(this, { fetchLines, onUnfollow });
    this.window = h(".window");
    this.sheet = h("", null, this.window);
    this.element = h(".lines", { tabIndex: 0, role: "region", "aria-label": "Text" }, this.sheet);
    this.element.onscroll = () => this.#scrolled();
    this.element.onkeydown = (event) => {
      const page = this.#visibleLines - 1;
      this.#step(event, { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity }[event.key]);
    };
    this.element.addEventListener("wheel", (event) => {
      const isPlain = !event.ctrlKey && !event.shiftKey && Math.abs(event.deltaY) > Math.abs(event.deltaX);
      if (isPlain) this.#step(event, event.deltaY / (event.deltaMode ? 1 : LINE_HEIGHT));
    }, { passive: false });
    new ResizeObserver(() => this.#syncScroll()).observe(this.element);
  }

  show({ total, text }) {
    this.total = total;
    this.isWhole = text !== undefined && (total <= MOST_WHOLE);
    this.#blocks = new Map();
    this.element.classList.toggle("whole", this.isWhole);
    this.element.style.setProperty("--digits", String(total).length);
    this.sheet.style.height = this.isWhole ? "" : `${Math.min((total + 1) * LINE_HEIGHT, MAX_HEIGHT)}px`;
    if (this.isWhole) {
      fill(this.window, text.split("\n", total).map((line, at) => this.#line(line, at + 1)));
    }
    this.#syncScroll();
  }

  jump(line) {
    this.#unfollow();
    this.#marked = Math.min(line, this.total);
    this.#top = this.#marked - 1 - Math.floor(this.#visibleLines / 3);
    if (!this.isWhole) return this.#syncScroll();
    this.window.querySelector(".marked")?.classList.remove("marked");
    this.window.children[this.#marked - 1]?.classList.add("marked");
    this.window.children[this.#marked - 1]?.scrollIntoView({ block: "center" });
  }

  follow(isOn) {
    this.isFollowing = isOn;
    this.#syncScroll();
  }

  get #visibleLines() {
    return Math.floor(this.element.clientHeight / LINE_HEIGHT);
  }

  get #lastTop() {
    return Math.max(0, this.total - this.#visibleLines);
  }

  get #maxScrollTop() {
    return this.element.scrollHeight - this.element.clientHeight;
  }

  #unfollow() {
    this.isFollowing = false;
    this.onUnfollow();
  }

  #step(event, lines) {
    if (this.isWhole || !lines) return;
    event.preventDefault();
    if (lines < 0) this.#unfollow();
    this.#top += lines;
    this.#syncScroll();
  }

  #scrolled() {
    const { scrollTop } = this.element;
    if (scrollTop === this.#lastScrollTop) return;
    if (scrollTop < this.#maxScrollTop - LINE_HEIGHT) this.#unfollow();
    this.#lastScrollTop = scrollTop;
    if (this.isWhole) return;
    this.#top = Math.round((scrollTop / (this.#maxScrollTop || 1)) * this.#lastTop);
    this.#draw();
  }

  #syncScroll() {
    if (!this.element.isConnected || this.total === undefined) return;
    if (this.isWhole) {
      if (this.isFollowing) this.element.scrollTop = this.#maxScrollTop;
    } else {
      this.element.style.setProperty("--height", `${this.element.clientHeight}px`);
      this.#top = this.isFollowing ? this.#lastTop : Math.max(0, Math.min(this.#top, this.#lastTop));
      this.element.scrollTop = (this.#top / (this.#lastTop || 1)) * this.#maxScrollTop;
      this.#draw();
    }
    this.#lastScrollTop = this.element.scrollTop;
  }

  // The old lines stay until the new ones arrive, so that nothing flickers.
  #draw = coalesced(async () => {
    const [blocks, first] = [this.#blocks, Math.floor(this.#top)];
    const end = Math.min(this.total, first + this.#visibleLines + 1);
    const elements = [];
    if (blocks.size > 50) blocks.clear();
    try {
      for (let at = first; at < end; at++) {
        const start = at - (at % BLOCK);
        if (!blocks.has(start)) blocks.set(start, await this.fetchLines(start + 1, BLOCK));
        elements.push(this.#line(blocks.get(start)[at - start], at + 1));
      }
    } catch (error) {
      elements.push(h("p.notice", { role: "alert" }, `Line ${number(first + 1)}: ${error.message}`));
    }
    if (!this.isWhole) fill(this.window, elements);
  });

  #line(text, line) {
    const element = h(line === this.#marked ? ".line.marked" : ".line", null, h("span", null, text));
    element.dataset.line = line;
    return element;
  }
}
