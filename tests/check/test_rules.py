"""Every rule, against a real server with that one fault and against a valid one."""

import os

import pytest
from harness import ROOT
from server_scripts import (
    ENTRY,
    OBJECT,
    PNG,
    READER,
    REFUSAL,
    TEMPLATE,
    TOKEN,
    URI,
    b64,
    blob,
    server,
    text,
    two,
)

from readroom.check import check
from readroom.check.rules import GROUPS, RULES
from readroom.client.addresses import of_command

PAGER = {"name": "read", "inputSchema": {**OBJECT, "properties": {"uri": {}, "cursor": {}}}}
LISTER = {"name": "list_resources", "inputSchema": OBJECT}
SUBSCRIBES = {"resources": {"subscribe": True}, "tools": {}}


def tool(name, schema=OBJECT):
    return server(tools=[READER, {"name": name, "inputSchema": schema}])


LOOP = {"resources/list": {"resources": [ENTRY], "nextCursor": "again"}}
COMPLETES = {
    "capabilities": {"resources": {}, "completions": {}},
    "results": {"completion/complete": {"completion": {"values": ["7"]}}},
}
BY_ID = {"name": "get", "inputSchema": {**OBJECT, "properties": {"id": {}}}}
OVERVIEW = {"text": "fine", "_meta": {"readroom/overview": True}}
# rule: (a faulty server, a similar valid one)
CASES = {
    "no-resources": (server(resources=[]), server()),
    "list-fails": (
        server(errors={"resources/list": REFUSAL}),
        server(errors={"resources/templates/list": REFUSAL}),
    ),
    "only-templates": (
        server(resources=[], templates=[TEMPLATE], tools=[]),
        server(resources=[], templates=[TEMPLATE], tools=[BY_ID]),
    ),
    "undiscoverable-template": (
        server(templates=[TEMPLATE], tools=[]),
        server(templates=[TEMPLATE], tools=[], **COMPLETES),
    ),
    "no-tool-route": (server(tools=[]), server(entry={"uri": "ui://a/page"}, tools=[])),
    "several-pages": (two(page=1), two(page=1, tools=[READER, LISTER])),
    "looping-cursor": (server(results=LOOP), two(page=1)),
    "duplicate-uri": (server(resources=[ENTRY, ENTRY]), two()),
    "invalid-uri": (server(entry={"uri": "notes.md"}), server(entry={"uri": "urn:a:%E6%97%A5"})),
    "invalid-template": (
        server(templates=[{**TEMPLATE, "uriTemplate": "y://b/{id"}]),
        server(templates=[{**TEMPLATE, "uriTemplate": "y://b/{a:3}{/p*}{?q*,r}"}]),
    ),
    "rewritten-uri": (server(entry={"uri": "X://a/b"}), server(entry={"uri": "file:///a"})),
    "unreadable": (server(contents={}), text("")),
    "other-uri": (server({"uri": "x://a/other", "text": "fine"}), server()),
    "no-name": (server(resources=[{"uri": URI}]), server()),
    "malformed-entry": (server(entry={"size": "4"}), server(entry={"size": 4, "extra": None})),
    "invalid-json": (text("[NaN]", "application/json"), text("\ufeff[1]", "application/json")),
    "python-repr": (text("{'a': None}", "application/json"), text("{'a': 1}", "text/x-python")),
    "escaped-json": (text(r'["\u53e4"]'), text(r'["古", "\\u53e4", "\u003c\u2028"]')),
    "json-as-plain-text": (text('{"a": 1}'), text("[INFO] started")),
    "base64-in-text": (text(PNG, "image/png"), text("abcd" * 20)),
    "invalid-base64": (blob(PNG.replace("/", "_").replace("+", "-")), blob(PNG)),
    "double-base64": (blob(b64(PNG.encode())), blob(PNG)),
    "text-as-blob": (blob(b64(b"some text"), "text/plain"), blob(PNG)),
    "text-or-blob": (server({"content": "fine"}), text("")),
    "no-mime-type": (blob(PNG, None), blob(PNG)),
    "wrong-mime-type": (blob(PNG, "image/jpeg"), text("<svg/>", "image/svg+xml")),
    "mime-type-differs": (
        server(entry={"mimeType": "text/csv"}),
        server(OVERVIEW, entry={"mimeType": "text/csv"}),
    ),
    "mojibake": (text("日本語の文".encode().decode("latin-1")), text("SÃO PAULO, été, 日本語")),
    "wrong-size": (text("日本", entry={"size": 2}), server(OVERVIEW, entry={"size": 99})),
    "over-limit": (text("word " * 60_000), text("word " * 60_000, tools=[PAGER])),
    "picture-not-shown": (blob(PNG, tools=[]), blob(PNG)),
    "secret-in-content": (text(f"a\n{TOKEN}"), text("password = ${DB}\ndb://me:password@host")),
    "changes-silently": (server(volatile=[URI]), server(volatile=[URI], capabilities=SUBSCRIBES)),
    "subscribe-refused": (
        server(era="both", capabilities=SUBSCRIBES, errors={"resources/subscribe": REFUSAL}),
        server(era="both", capabilities=SUBSCRIBES),
    ),
    "stdout-noise": (server(banner="Starting\n"), server(banner="\n")),
    "unanswered": (server(ignores=["resources/templates/list"]), server()),
    "server-exits": (server(dies_on=["resources/read"]), server(dies_on=["server/discover"])),
    "wrong-not-found-code": (server(era="both", missing={"error": REFUSAL}), server(era="both")),
    "unknown-uri-succeeds": (server(era="new", missing={"result": {"contents": []}}), server()),
    "missing-result-fields": (server(era="new", result_fields=False), server(result_fields=False)),
    "new-era-only": (server(era="new"), server(era="both")),
    "no-tool-list": (server(errors={"tools/list": REFUSAL}), server(tools=[])),
    "bad-tool-schema": (tool("other", {}), tool("other")),
    "bad-tool-name": (tool("two words"), tool("two-words")),
    "too-many-tools": (server(tools=[{**READER, "name": f"t{n}"} for n in range(101)]), server()),
    "slow-start": (server(delay=1.1), server()),
}


def found(command, timeout=None):
    return {(one.rule, one.severity) for one in check(of_command(command), timeout).findings}


@pytest.fixture
def findings(scripted):
    return lambda script, timeout=None: found(list(map(str, scripted(**script))), timeout)


def test_every_rule_has_a_case():
    assert set(CASES) == set(RULES)


@pytest.mark.parametrize("name", CASES)
def test_a_rule_tells_its_defect_from_a_similar_valid_server(findings, name):
    faulty, valid = CASES[name]
    assert (name, RULES[name].severity) in findings(faulty, 1 if name == "unanswered" else None)
    others = findings(valid)
    assert not [rule for rule, severity in others if rule == name or severity == "error"]


def test_utf8_that_was_read_as_shift_jis_is_mojibake(findings):
    misread = "在庫を確認してください".encode().decode("cp932", "ignore")
    assert ("mojibake", "warning") in findings(text(misread))


@pytest.mark.parametrize("era", ["old", "both"])
def test_a_valid_server_has_no_findings(findings, era):
    assert findings(server(era=era)) <= {("slow-start", "warning")}


def test_a_server_that_cannot_run_twice_at_once_is_not_blamed(scripted, tmp_path):
    python, *script = map(str, scripted(**server(era="both")))
    holds_lock = (
        "import runpy, sqlite3, sys; del sys.argv[0];"
        f"held = sqlite3.connect({str(tmp_path / 'lock')!r}, 0); held.execute('begin exclusive');"
        "runpy.run_path(sys.argv[0])"
    )
    report = check(of_command([python, "-c", holds_lock, *script]))
    assert {one.rule for one in report.findings} <= {"slow-start"}


RULES_HEAD = """\
# Rules

<!-- Generated from the rules by: UPDATE_DOCS=1 pytest tests/check/test_rules.py -->

What [`readroom check`](../guide/check.md) looks for. An **error** breaks the specification or
makes content unusable, a **warning** is trouble in some clients, and a **note** is advice.
"""


def rules_page():
    lines = [RULES_HEAD]
    for group in GROUPS:
        lines += [f"## {group.title}", "", "| Rule | Severity | Why | Fix |", "|---|---|---|---|"]
        lines += [f"| `{r.name}` | {r.severity} | {r.reason} | {r.fix} |" for r in group.rules]
        lines.append("")
    return "\n".join(lines)


def test_the_rules_page_is_current():
    page = ROOT / "docs" / "reference" / "rules.md"
    if os.environ.get("UPDATE_DOCS"):
        page.write_bytes(rules_page().encode())
    assert page.read_text("utf-8") == rules_page(), "Run this test with UPDATE_DOCS=1."
