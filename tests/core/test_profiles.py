"""The client table, `readroom clients`, and the page that is generated from the table."""

import datetime
import json
import os
from pathlib import Path

from harness import run

from readroom.cli.commands.clients import evidence_of, format_fact
from readroom.core import profiles

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "clients.md"
INTRODUCTION = """\
# Clients

What each client does with Resources and tool results. `readroom clients [NAME] [--json]` prints the
same facts. This page is generated from [the table](../../src/readroom/core/clients.json), by
`UPDATE_DOCS=1 pytest tests/core/test_profiles.py`.

| Evidence | Means |
|---|---|
| run | Measured with the real client on Linux, over stdio, with a scripted model. [The rig](../dev/rig.md) repeats most of it. |
| read | Taken from the vendor's docs or source, or from public reports. |
| unknown | Neither. It is shown as `?`. |

HTTP, macOS, Windows, logged-in modes and a real model's choice of tool are not measured.
"""  # noqa: E501


def markdown_table(heading, *rows):
    lines = ["| " + " | ".join(row) + " |" for row in (heading, *rows)]
    return "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:], ""])


def measured_section(group):
    rows = [
        [label, *(evidence_of(client)[0][at] for client in group)]
        for at, label in enumerate(("Evidence", "Version", "Date"))
    ]
    for name in profiles.meanings():
        if any(name in client.facts for client in group):
            cells = (format_fact(client.fact(name)).replace("unknown", "?") for client in group)
            rows.append([f"`{name}`", *cells])
    return markdown_table(["", *(client.title for client in group)], *rows)


def read_section(group):
    rows = []
    for client in group:
        for source in evidence_of(client):
            facts = [
                f"`{n}`: {format_fact(f)}" for n, f in client.facts.items() if f[1:4] == source
            ]
            rows.append([client.title, *source, "; ".join(facts)])
    return markdown_table(["Client", "Evidence", "Version", "Date", "Facts"], *rows)


def page():
    measured = [client for client in profiles.known() if evidence_of(client)[0][0] == "run"]
    notes = [
        [client.title, f"`{name}`", fact.note]
        for client in profiles.known()
        for name, fact in client.facts.items()
        if fact.note
    ]
    meanings = [[f"`{name}`", meaning] for name, meaning in profiles.meanings().items()]
    sections = {
        "Run": measured_section(measured),
        "Read": read_section([client for client in profiles.known() if client not in measured]),
        "Notes": markdown_table(["Client", "Fact", "Note"], *notes),
        "Facts": markdown_table(["Fact", "Meaning"], *meanings),
    }
    return INTRODUCTION + "".join(f"\n## {title}\n\n{body}" for title, body in sections.items())


def test_the_page_matches_the_table():
    if os.environ.get("UPDATE_DOCS"):
        PAGE.write_text(page(), "utf-8", newline="\n")
    assert PAGE.read_text("utf-8") == page(), "Run this test with UPDATE_DOCS=1."


def test_each_fact_has_one_finding_with_a_meaning_a_version_and_a_date():
    for row in profiles.table()["clients"]:
        names = [name for finding in row["findings"] for name in finding["facts"]]
        assert len(names) == len(set(names))
        assert set(names) <= set(profiles.meanings())
        for finding in row["findings"]:
            assert finding["evidence"] in ("run", "read")
            assert finding["version"]
            datetime.date.fromisoformat(finding["date"])
            assert {*finding.get("at_least", ()), *finding.get("notes", ())} <= {*finding["facts"]}


def test_every_view_fits_80_columns():
    for name in ([], *([client.id] for client in profiles.known())):
        result = run("clients", *name, env={**os.environ, "COLUMNS": "80"})
        assert result.returncode == 0
        assert max(map(len, result.stdout.splitlines())) <= 80


def test_a_client_is_shown_with_its_evidence():
    said = run("clients", "Gemini CLI").stdout
    fact = profiles.identify("gemini-cli-mcp-client").fact("start_timeout_s")
    assert f"Evidence: run. Version: {fact.version}. Date: {fact.date}." in said


def test_a_lower_bound_is_shown_as_one():
    said = run("clients", "Gemini CLI").stdout
    assert "start_timeout_s: at least" in said


def test_an_unknown_fact_is_shown_as_unknown():
    said = run("clients", "Gemini CLI").stdout
    assert "tool_count_limit" in said.partition("Evidence: unknown")[2]


def test_json_gives_every_fact_of_every_client():
    everyone = {row["id"]: row for row in json.loads(run("clients", "--json").stdout)}
    assert list(everyone) == [client.id for client in profiles.known()]
    cursor = json.loads(run("clients", "cursor-vscode", "--json").stdout)
    assert cursor == everyone["cursor"]
    assert cursor["facts"]["model_reads"]["evidence"] == "read"
    assert cursor["facts"]["subscribes"]["evidence"] == "unknown"


def test_an_unknown_name_is_answered_with_the_known_ones():
    ended = run("clients", "nope")
    assert (ended.returncode, ended.stdout) == (1, "")
    assert "claude-code, codex" in ended.stderr
