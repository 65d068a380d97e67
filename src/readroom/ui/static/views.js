// The views of a template, a tool and a server's check.

import { request } from "./api.js";
import { button, coalesced, counted, failure, fill, h, heading, loading, number, state, table } from "./dom.js";
import { json } from "./formats.js";

const page = (head, ...content) => h(".view", null, head, h(".body.ruled", { tabIndex: 0 }, h(".page", null, content)));
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const about = ({ description }) => description && h("p.description", null, asText(description));

export function templateView(server, item, signal, navigate) {
  const template = item.uriTemplate;
  const values = () => Object.fromEntries(inputs.map((input, at) => [item.variables[at].name, input.value]));
  const result = h("code.uri", null, template);
  const expand = () => request("expand", { server, template, values: values() }, signal);
  const showError = (error) => fill(result, error.message);
  const inputs = item.variables.map(({ name, isOptional }, at) => {
    const input = h("input", { required: !isOptional, autocomplete: "off", spellcheck: false });
    input.setAttribute("list", `completions-${at}`);
    input.onfocus = input.oninput = coalesced(async () => {
      try {
        if (inputs.some((one) => one.value)) fill(result, (await expand()).uri);
        const completions = await request("complete", { server, template, name, values: values() }, signal);
        if (input.list) fill(input.list, completions.values.map((value) => h("option", { value })));
      } catch (error) {
        showError(error);
      }
    });
    return input;
  });
  const fields = item.variables.map(({ name, isOptional }, at) => [
    h("label", null, h("span", null, name, isOptional && h("span.muted", null, " (optional)")), inputs[at]),
    h("datalist", { id: `completions-${at}` }),
  ]);
  const onsubmit = (event) => {
    event.preventDefault();
    expand().then(({ uri }) => navigate({ server, uri }), showError);
  };
  return page(heading(item.title ?? item.name, h("code.uri", null, template)), about(item),
    h("form", { onsubmit }, fields, h(".submit", null, h("button.primary", null, "Read"), result)));
}

export function toolView(server, tool) {
  const { properties, required } = tool.inputSchema ?? {};
  const rows = Object.entries(properties ?? {}).map(([name, schema]) => [
    h("code", null, name), asText(schema?.type ?? ""),
    Array.isArray(required) && required.includes(name) ? "yes" : "", asText(schema?.description ?? ""),
  ]);
  return page(heading(tool.name, `A tool of ${server}`), about(tool),
    rows.length ? table([["Argument", "Type", "Required", "Description"], ...rows]) : h("p.muted", null, "It takes no arguments."),
    h("details", null, h("summary", null, "Definition"), json(JSON.stringify(tool))));
}

export function checkView(server, servers, clients, signal, navigate) {
  const content = h("");
  const run = () => {
    fill(content, loading("Checking… No tool is called."));
    request("check", { server }, signal).then(
      (report) => fill(content, reportView(report, clients)),
      (error) => fill(content, failure("The check could not run", error.message)));
  };
  const choice = servers.length > 1 && h("select",
    { "aria-label": "Server", onchange: (event) => navigate({ server: event.target.value, check: 1 }) },
    servers.map(({ name }) => h("option", { value: name, selected: name === server }, name)));
  run();
  return page(heading(`Check of ${server}`, "What breaks, and in which client", choice, button("Run again", run)), content);
}

function reportView(report, clients) {
  const title = (id) => clients.find((client) => client.id === id)?.title ?? id;
  const findings = report.findings.map((one) =>
    h("section.finding", null,
      h("h2", null, h(`span.badge.${one.severity}`, null, one.severity), one.rule),
      h("p", null, one.reason),
      h("ul", null,
        one.evidence.map(({ subject, detail }) => h("li", null, subject && h("code", null, subject), subject && detail && ": ", detail)),
        one.total > one.evidence.length && h("li", null, `and ${number(one.total - one.evidence.length)} more`)),
      h("p", null, h("strong", null, "Fix: "), one.fix),
      one.clients && h("p.muted", null, `Affects ${one.clients.map(title).join(", ")}.`)));
  const cell = (value) => (value === null ? "?" : typeof value === "number" ? number(value) : value);
  const rows = report.predictions.map((row) =>
    [row.title, row.attach, row.reach, row.templates, row.pictures, row.long_text, row.updates].map(cell));
  return [
    h("p.muted", null, `${counted(report.resources, "resource")}, ${number(report.read)} read. `,
      `${counted(report.templates, "template")}. `, report.gaps.join(" ")),
    findings.length ? findings : state("No findings"),
    h("h2", null, "In each client"),
    h(".wide", null, table([["Client", "Can attach", "Model reaches", "Templates", "Pictures", "Long text", "Updates"], ...rows])),
    h("p.muted", null, "A question mark means that it is not known."),
  ];
}
