// Numbered lines. A short text is wrapped and shown whole; a long one is fetched as it scrolls.

import { coalesced, h, number } from "./dom.js";
import { place } from "./place.js";

const LINE_HEIGHT = 20;
const BLOCK = 200;
const MOST_WHOLE = 3000;
const MAX_HEIGHT = 8_000_000; // Browsers limit an element's height, so a longer text's scrollbar is scaled.

export class Lines {
  #blocks = new Map();
  #top = 0; // In lines, from 0.
  #lastScrollTop = 0; // The scroll position that was last set from #top.
  #marked = 0;
  #whole = [];
  #isSeeking = false; // Until the marked line's match has been scrolled into view.
  isFollowing = false;
  earlier = []; // A rotated log's old lines, which are shown above it. null marks a rotation.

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
    this.sheet.style.height = this.isWhole ? "" : `${Math.min((this.#rowCount + 1) * LINE_HEIGHT, MAX_HEIGHT)}px`;
    this.#whole = this.isWhole ? text.split("\n", total) : [];
    if (this.isWhole) this.#renderWhole();
    this.#syncScroll();
  }

  jump(line) {
    this.#unfollow();
    this.#marked = Math.min(line, this.total);
    this.#top = this.earlier.length + this.#marked - 1 - Math.floor(this.#visibleLines / 3);
    this.#isSeeking = true;
    if (this.isWhole) this.#renderWhole();
    else this.#syncScroll();
  }

  follow(isOn) {
    this.isFollowing = isOn;
    this.#syncScroll();
  }

  get #rowCount() {
    return this.earlier.length + this.total;
  }

  get #visibleLines() {
    return Math.floor(this.element.clientHeight / LINE_HEIGHT);
  }

  get #lastTop() {
    return Math.max(0, this.#rowCount - this.#visibleLines);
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
    const end = Math.min(this.#rowCount, first + this.#visibleLines + 1);
    const { earlier } = this;
    const texts = earlier.slice(first, end);
    let notice;
    if (blocks.size > 50) blocks.clear();
    try {
      for (let at = Math.max(first - earlier.length, 0); at < end - earlier.length; at++) {
        const start = at - (at % BLOCK);
        if (!blocks.has(start)) blocks.set(start, await this.fetchLines(start + 1, BLOCK));
        texts.push(blocks.get(start)[at - start] ?? "");
      }
    } catch (error) {
      notice = h("p.notice", { role: "alert" }, `Line ${number(first + 1)}: ${error.message}`);
    }
    if (this.isWhole) return;
    this.#render(texts, first - earlier.length + 1);
    if (notice) this.window.append(notice);
  });

  #renderWhole() {
    this.#render([...this.earlier, ...this.#whole], 1 - this.earlier.length);
  }

  // Unchanged lines keep their elements, and so the selection. Earlier lines count up to 0.
  #render(texts, firstLine) {
    const kept = new Map([...this.window.children].map((element) => [element.key, element]));
    const elements = texts.map((text, at) => {
      const line = firstLine + at;
      const key = JSON.stringify([line, line === this.#marked, text]);
      const element = kept.get(key) ?? Object.assign(this.#line(text, line), { key });
      kept.delete(key);
      return element;
    });
    for (const element of kept.values()) element.remove();
    let next = this.window.firstChild;
    for (const element of elements) {
      if (element === next) next = next.nextSibling;
      else this.window.insertBefore(element, next);
    }
    if (this.#isSeeking) this.#seek();
  }

  #seek() {
    const marked = this.window.querySelector(".marked");
    if (!marked) return;
    this.#isSeeking = false;
    const match = marked.querySelector("mark");
    if (this.isWhole) (match ?? marked).scrollIntoView({ block: "center" });
    else if (match) {
      const left = match.getBoundingClientRect().left - this.window.getBoundingClientRect().left;
      const { clientWidth } = this.element;
      this.element.scrollLeft = left + match.offsetWidth > clientWidth ? left - clientWidth / 3 : 0;
    }
  }

  #line(text, line) {
    if (text === null) return h(".line.rotation", { role: "separator" }, "The log was rotated");
    if (line < 1) return h(".line", null, h("span", null, text));
    const { match } = place;
    const at = line === this.#marked && match ? text.indexOf(match) : -1;
    const content = at < 0 ? text : [text.slice(0, at), h("mark", null, match), text.slice(at + match.length)];
    const element = h(line === this.#marked ? ".line.marked" : ".line", null, h("span", null, content));
    element.dataset.line = line;
    return element;
  }
}
