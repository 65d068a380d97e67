// Puts the page together. What is open is kept in the URL's fragment, so Back and Reload work.

import { request, Events, signIn } from "./api.js";
import { $, failure, fill, h, loading, state, tabs } from "./dom.js";
import { hiddenView } from "./hidden.js";
import { itemsOf, namedItems } from "./lists.js";
import { loadPlace, place, rememberForm, savePlace } from "./place.js";
import { Resource } from "./resource.js";
import { markHit, searchResults } from "./search.js";
import { downView, isUp, showStatus } from "./status.js";
import { Tree } from "./tree.js";
import { checkView, templateView, toolView } from "./views.js";

const TABS = { Resources: "Search names and contents", Templates: "Search templates", Tools: "Search tools" };
const [main, query, list] = [$("main"), $("#query"), $("#list")];
let servers, clients, tree, resource, viewController, listController, searchTimer;
let current = {};
let isConnected = true;

const events = new Events(onChange, (isLive) => {
  isConnected = isLive;
  if (!isLive) showStatus(servers, openServer(), false);
});
const openServer = () => servers.find(({ name }) => name === current.server);

async function readResource() {
  const [opened, address] = [resource, current];
  await opened?.refresh();
  await markHit(opened, address);
}

function follow() {
  if (resource) resource.lines.earlier = []; // A rotation may have been missed.
  return events.follow(current.server ?? "", resource ? current.uri : "");
}

function onChange({ servers: states, updated, earlier, list: which, server: name }) {
  if (states) return onStates(states);
  if (updated) {
    if (updated !== current.uri || !resource) return;
    if (earlier) resource.lines.earlier = earlier;
    return readResource();
  }
  const kind = which === "tools" ? "tools" : "templates";
  servers.find((server) => server.name === name)[kind] = null;
  if (which === "resources") tree.refresh(name);
  if (place.tab.toLowerCase() === kind) showList();
}

// Whatever came from a server is fetched again once it has gone down, come up or restarted.
function onStates(states) {
  const changed = servers.filter((server, at) => server.started !== states[at].started || server.failure !== states[at].failure);
  servers.forEach((server, at) => Object.assign(server, states[at]));
  showStatus(servers, openServer(), isConnected);
  if (!changed.length) return;
  for (const server of changed) {
    server.tools = server.templates = null;
    tree.refresh(server.name);
  }
  showList();
  if (changed.includes(openServer()) && !current.check) route();
  else if (changed.some(isUp)) follow();
}

function navigate(to) {
  const hash = `#${new URLSearchParams(to)}`;
  if (hash === location.hash && to.check) route();
  location.hash = hash;
  document.body.classList.add("reading");
}

// Back and Forward bring back the list as it was. Folders and forms stay as they are.
function onHashChange() {
  const { tab, query, isRegex, match } = history.state ?? place;
  const isSameList = tab === place.tab && query === place.query && isRegex === place.isRegex;
  savePlace({ tab, query, isRegex, match });
  if (!isSameList) showList();
  route();
}

function setList(changes) {
  savePlace(changes);
  showList();
}

function focusContent() {
  (main.querySelector(".lines, .scroller, input:not(.jump), .failure button") ?? main.querySelector(".body"))?.focus();
}

async function route() {
  current = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (current.token || current.ticket) return location.reload();
  viewController?.abort();
  const { signal } = (viewController = new AbortController());
  const server = openServer();
  const kind = ["templates", "tools"].find((name) => name in current);
  document.body.classList.toggle("reading", Boolean(server));
  document.title = "readroom";
  tree.select(current);
  markCurrent();
  resource = server && current.uri && isUp(server) ? new Resource(current, clients, signal, navigate) : null;
  // Following begins before the read, so that no change falls between the two.
  const following = follow();
  if (resource) {
    fill(main, resource.element);
    await following;
    if (!signal.aborted) readResource();
  } else if (server && current.check) fill(main, checkView(server.name, servers, clients, signal, navigate));
  else if (server && !isUp(server)) fill(main, downView(server));
  else if (server && current.hidden) fill(main, hiddenView(server.name, signal));
  else if (server && kind) {
    fill(main, loading("Loading…"));
    const view = await itemView(server, kind, signal).catch((error) => failure("This could not be shown", error.message, route));
    if (!signal.aborted) fill(main, view);
  } else fill(main, welcome());
  return following;
}

async function itemView(server, kind, signal) {
  const wanted = current[kind];
  const item = (await itemsOf(server, kind)).find((one) => (one.uriTemplate ?? one.name) === wanted);
  if (!item) throw new Error(`${server.name} no longer lists ${wanted}.`);
  if (kind === "tools") return toolView(server.name, item);
  const view = templateView(server.name, item, signal, navigate);
  rememberForm(view.querySelector("form"), JSON.stringify([server.name, wanted]));
  return view;
}

function welcome() {
  const keys = [["/", "Search"], ["↑ ↓ ← →", "Move in the tree"], ["Enter", "Open"], ["→", "Into the open resource"], ["Esc", "Back to the tree"]];
  return state("Choose a resource", h("p", null, "Preview it, follow it live, or see what each client's model gets of it."),
    h("dl.keys", null, keys.map(([key, does]) => [h("dt", null, h("kbd", null, key)), h("dd", null, does)])));
}

function showList() {
  listController?.abort();
  listController = new AbortController();
  const { tab } = place;
  if (query.value !== place.query) query.value = place.query;
  $("#regex").ariaPressed = place.isRegex;
  const working = servers.filter(isUp);
  const isTree = tab === "Resources" && !query.value;
  fill($("#tabs"), tabs(Object.keys(TABS), tab, (chosen) => setList({ tab: chosen, query: "" })));
  query.placeholder = TABS[tab];
  [$("#tree").hidden, list.hidden, $("#regex").hidden] = [!isTree, isTree, tab !== "Resources"];
  if (isTree) fill(list);
  else if (!working.length) fill(list);
  else if (tab !== "Resources") fill(list, namedItems(working, tab.toLowerCase(), query.value));
  else fill(list, searchResults(working, query.value, $("#regex").ariaPressed === "true", listController.signal));
  if (!isTree) list.prepend(...servers.filter((server) => !isUp(server)).map(downView));
}

function markCurrent() {
  for (const link of list.querySelectorAll("a")) link.ariaCurrent = link.hash === location.hash;
}

function onKey(event) {
  if (event.isComposing || event.ctrlKey || event.metaKey) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && !event.target.matches("input, select, textarea")) {
    document.body.classList.remove("reading");
    query.select();
    query.focus();
  } else if (event.key === "Escape" && !event.target.closest("form")) {
    document.body.classList.remove("reading");
    setList({ tab: "Resources", query: "" });
    $("#tree").focus();
  } else if (event.key === "ArrowRight" && event.target.matches("#list a[aria-current=true]")) {
    focusContent();
  } else if (step && event.target === document.body) {
    if (document.body.classList.contains("reading")) focusContent();
    else (list.hidden ? $("#tree") : query).focus();
  } else if (step && (event.target === query || list.contains(event.target))) {
    const stops = [query, ...(list.hidden ? [$("#tree")] : list.querySelectorAll("a, button"))];
    stops[stops.indexOf(event.target) + step]?.focus();
  } else return;
  event.preventDefault();
}

function setTheme(step) {
  const themes = ["auto", "light", "dark"];
  const theme = themes[(themes.indexOf(localStorage.theme ?? "auto") + step) % themes.length];
  localStorage.theme = document.documentElement.dataset.theme = theme;
  $("#theme").textContent = `Theme: ${theme}`;
}

async function start() {
  await signIn();
  loadPlace();
  ({ servers, clients } = await request("start"));
  tree = new Tree($("#tree"), servers, (server, uri) => navigate(uri ? { server, uri } : { server }), focusContent);
  query.oninput = () => {
    savePlace({ query: query.value });
    clearTimeout(searchTimer);
    searchTimer = setTimeout(showList, 150);
  };
  $("#regex").onclick = () => setList({ isRegex: !place.isRegex });
  // Before a hit is opened, here or in a new tab, so that its match can be shown.
  for (const type of ["pointerdown", "focusin"]) {
    list.addEventListener(type, ({ target }) => savePlace({ match: target.closest("a")?.querySelector("mark")?.textContent ?? "" }));
  }
  list.onclick = ({ target }) => target.closest("a") && document.body.classList.add("reading");
  $("#back").onclick = () => document.body.classList.remove("reading");
  $("#check").onclick = () =>
    navigate({ server: current.server ?? (servers.find(isUp) ?? servers[0]).name, check: 1 });
  $("#withheld").hidden = servers.every(({ isServer }) => isServer);
  $("#withheld").onclick = () => navigate({ server: servers.find(({ isServer }) => !isServer).name, hidden: 1 });
  addEventListener("hashchange", onHashChange);
  addEventListener("keydown", onKey);
  // A browser allows six connections to one host, so tabs out of sight give theirs up.
  document.addEventListener("visibilitychange", async () => {
    if (document.hidden) return events.pause();
    await follow();
    for (const { name } of servers) for (const list of ["resources", "tools"]) onChange({ list, server: name });
    readResource();
  });
  showList();
  if (list.hidden) $("#tree").focus();
  await route();
  tree.refresh();
}

setTheme(0);
$("#theme").onclick = () => setTheme(1);
start().catch((error) => {
  document.body.className = "locked";
  addEventListener("hashchange", () => location.reload());
  fill(main, failure("This page is not connected", error.message));
});
