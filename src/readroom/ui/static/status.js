// Shows the servers' states, which readroom pushes to the page.

import { request } from "./api.js";
import { $, failure, loading } from "./dom.js";

// From worst to best: the label, the class, and the explanation.
const STATUSES = {
  failed: ["Failed", "lost", "The server is not answering."],
  starting: ["Starting", "", "The server has not answered yet."],
  polled: ["Polled", "live", "The server has sent no change yet, so the open resource is read again every 2 seconds."],
  live: ["Live", "live", "Changes show as they happen."],
};

export const isUp = ({ status }) => status === "live" || status === "polled";

// The answer comes as a change of state, and so does a lost connection.
export const restart = (server) => request("reconnect", { server: server.name }).catch(() => {});

// What stands in for the content of a server that is not up.
export const downView = (server) => server.failure
  ? failure(`${server.name} failed`, server.failure, () => restart(server))
  : loading(`Starting ${server.name}… If it asks you to sign in, the terminal has the link.`);

// Shows the state of the open server, or else the worst of them all.
export function showStatus(servers, open, isConnected) {
  const shown = open ? [open] : servers;
  const worst = Object.keys(STATUSES).find((status) => shown.some((one) => one.status === status));
  const [label, className, title] = isConnected ? STATUSES[worst] : ["Disconnected. Run readroom ui again.", "lost", ""];
  const count = shown.filter((one) => one.status === worst).length;
  const share = isConnected && count < shown.length ? ` (${count} of ${shown.length})` : "";
  Object.assign($("#status"), { textContent: label + share, className, title });
  Object.assign($("#restart"), { hidden: !open?.isServer || !isConnected, onclick: () => restart(open) });
}
