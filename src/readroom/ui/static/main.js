// Puts the page together. What is open is kept in the URL's fragment, so Back and Reload work.

import { request, Events, signIn } from "./api.js";
import { $, failure, fill, h, loading, state, tabs } from "./dom.js";
import { itemsOf, namedItems, searchResults } from "./lists.js";
import { Resource } from "./resource.js";
import { Tree } from "./tree.js";
import { checkView, templateView, toolView } from "./views.js";

const TABS = { Resources: "Search names and contents", Templates: "Search templates", Tools: "Search tools" };
const [main, query, list] = [$("main"), $("#query"), $("#list")];
let servers, clients, tree, resource, viewController, listController, searchTimer;
let current = {};
let tab = "Resources";

const events = new Events(onChange, (isLive) => {
  $("#status").textContent = isLive ? "Live" : "Disconnected. Run readroom ui again.";
  $("#status").className = isLive ? "live" : "lost";
});

function onChange({ updated, list: which, server: name }) {
  if (updated) return updated === current.uri && resource?.refresh();
  const kind = which === "tools" ? "tools" : "templates";
  servers.find((server) => server.name === name)[kind] = null;
  if (which === "resources") tree.refresh(name);
  if (tab.toLowerCase() === kind) showList();
}

function navigate(to) {
  location.hash = new URLSearchParams(to);
  document.body.classList.add("reading");
}

async function route() {
  current = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (current.token || current.ticket) return location.reload();
  viewController?.abort();
  const { signal } = (viewController = new AbortController());
  const server = servers.find(({ name }) => name === current.server);
  const kind = ["templates", "tools"].find((name) => name in current);
  document.body.classList.toggle("reading", Boolean(server));
  document.title = "readroom";
  tree.selected = current;
  tree.draw();
  markCurrent();
  resource = server && current.uri && !server.failure ? new Resource(current, clients, signal, navigate) : null;
  // Following begins before the read, so that no change falls between the two.
  const following = events.follow(current.server ?? "", resource ? current.uri : "");
  if (resource) {
    fill(main, resource.element);
    await following;
    if (!signal.aborted) resource.refresh();
  } else if (server && current.check) fill(main, checkView(server.name, servers, clients, signal, navigate));
  else if (server?.failure) fill(main, failure(`${server.name} did not start`, server.failure, () => reconnect(server)));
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
  return kind === "tools" ? toolView(server.name, item) : templateView(server.name, item, signal, navigate);
}

async function reconnect(server) {
  fill(main, loading(`Starting ${server.name}…`));
  server.failure = (await request("reconnect", { server: server.name }).catch((error) => ({ failure: error.message }))).failure;
  tree.refresh(server.name);
  showList();
  route();
}

function welcome() {
  const keys = [["/", "Search"], ["↑ ↓ ← →", "Move in the tree"], ["Enter", "Open"], ["Esc", "Back to the tree"]];
  return state("Choose a resource", h("p", null, "Preview it, follow it live, or see what each client's model gets of it."),
    h("dl.keys", null, keys.map(([key, does]) => [h("dt", null, h("kbd", null, key)), h("dd", null, does)])));
}

function showList() {
  listController?.abort();
  listController = new AbortController();
  const working = servers.filter((server) => !server.failure);
  const isTree = tab === "Resources" && !query.value;
  fill($("#tabs"), tabs(Object.keys(TABS), tab, (chosen) => {
    [tab, query.value] = [chosen, ""];
    showList();
  }));
  query.placeholder = TABS[tab];
  [$("#tree").hidden, list.hidden, $("#regex").hidden] = [!isTree, isTree, tab !== "Resources"];
  if (isTree) fill(list);
  else if (!working.length) fill(list, state("No server is running"));
  else if (tab !== "Resources") fill(list, namedItems(working, tab.toLowerCase(), query.value));
  else fill(list, searchResults(working, query.value, $("#regex").ariaPressed === "true", listController.signal));
}

function markCurrent() {
  for (const link of list.querySelectorAll("a")) link.ariaCurrent = link.hash === location.hash;
}

function onKey(event) {
  if (event.isComposing || event.ctrlKey || event.metaKey) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && !event.target.matches("input, select")) {
    document.body.classList.remove("reading");
    query.select();
    query.focus();
  } else if (event.key === "Escape" && !event.target.closest("form")) {
    document.body.classList.remove("reading");
    [tab, query.value] = ["Resources", ""];
    showList();
    $("#tree").focus();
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
  ({ servers, clients } = await request("start"));
  tree = new Tree($("#tree"), servers, (server, uri) => navigate(uri ? { server, uri } : { server }));
  query.oninput = () => {
    clearTimeout(searchTimer);
    searchTimer = setTimeout(showList, 150);
  };
  $("#regex").onclick = ({ target }) => {
    target.ariaPressed = target.ariaPressed !== "true";
    showList();
  };
  list.onclick = ({ target }) => target.closest("a") && document.body.classList.add("reading");
  $("#back").onclick = () => document.body.classList.remove("reading");
  $("#check").onclick = () =>
    navigate({ server: current.server ?? (servers.find((one) => !one.failure) ?? servers[0]).name, check: 1 });
  addEventListener("hashchange", route);
  addEventListener("keydown", onKey);
  // A browser allows six connections to one host, so tabs out of sight give theirs up.
  document.addEventListener("visibilitychange", async () => {
    if (document.hidden) return events.pause();
    await events.follow(current.server ?? "", resource ? current.uri : "");
    for (const { name } of servers) for (const list of ["resources", "tools"]) onChange({ list, server: name });
    resource?.refresh();
  });
  showList();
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
