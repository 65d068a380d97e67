"""`readroom check`."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import click

from readroom.check import Finding, Prediction, Report, check
from readroom.check.prediction import NOT_OFFERED
from readroom.check.rules import RULES
from readroom.check.rules.rule import SEVERITIES
from readroom.cli.session import unwind_on_sigterm
from readroom.cli.target import Target, TargetCommand, target_options
from readroom.cli.terminal import output
from readroom.cli.terminal.progress import Progress
from readroom.client.address import Address
from readroom.client.secrets import Secrets
from readroom.core import humanize, profiles

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_COLUMNS = ("CLIENT", "ATTACH", "MODEL", "TEMPLATES", "PICTURES", "TEXT", "UPDATES")
_LEGEND = (
    "ATTACH: resources that a person can attach. MODEL: those that the model reaches alone.\n"
    "- none offered   ? not known   * from its documents or source, not from a run"
)
_TITLES = {client.id: client.title for client in profiles.known()}
_RULE = click.Choice(list(RULES))


@click.command("check", cls=TargetCommand)
@click.option(
    "--client",
    "client_ids",
    multiple=True,
    type=click.Choice(list(_TITLES), case_sensitive=False),
    metavar="NAME",
    help="Report on this client only, and fail on its warnings.",
)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--ignore", multiple=True, type=_RULE, metavar="RULE", help="Leave this rule out.")
@click.option("--explain", type=_RULE, metavar="RULE", help="Describe a rule, and stop.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.option(
    "--github/--no-github",
    default=None,
    help="Add GitHub annotations.  [default: in GitHub Actions, unless --json]",
)
@target_options
def command(
    client_ids: Sequence[str],
    strict: bool,
    ignore: Sequence[str],
    explain: str | None,
    as_json: bool,
    github: bool | None,
    **given: Any,
) -> None:
    """Find what breaks in a server's Resources, and in which client.

    TARGET is folders and files, a URL, -- COMMAND..., or --config FILE. No tool is called.
    Every request may take 30 s, unless --timeout says otherwise.
    """
    if explain:
        rule = RULES[explain]
        output.write(f"{rule.name} ({rule.severity})\n\n{rule.reason}\n\nFix: {rule.fix}\n")
        return
    target = Target(**given)
    address = target.address()
    unwind_on_sigterm()
    with Progress("Checking"):
        report = check(address, target.timeout).filtered(client_ids, ignore)
    bridge = _bridge_command(target, address) if report.needs_tools and target.is_server else None
    failing = ("error", "warning") if strict or client_ids else ("error",)
    has_failed = any(finding.severity in failing for finding in report.findings)
    if as_json:
        advice = {"advice": _advice(report, bridge), "bridge": bridge, "passed": not has_failed}
        output.write_json(report.to_json() | advice)
    else:
        output.write("\n".join(_report_lines(report, bridge)) + "\n")
    if github or (github is None and not as_json and os.environ.get("GITHUB_ACTIONS") == "true"):
        for finding in report.findings:
            click.echo(_github_annotation(finding), err=as_json)
    if has_failed:
        raise click.exceptions.Exit(1)


def _bridge_command(target: Target, address: Address) -> str:
    """Return the `readroom bridge` command for the target, with variables in place of secrets."""
    line = ["readroom", "bridge", *target.locations]
    if target.config:
        line += ["--config", os.path.abspath(target.config), "--server", address.name]
    for name, _, value in (header.partition(":") for header in target.headers):
        if not re.fullmatch(r"\s*(\w+ )?\$\{[\w:]+\}\s*", value):
            value = f" ${{{re.sub(r'[^A-Z0-9]', '_', name.strip().upper())}}}"
        line += ["--header", f"{name}:{value}"]
    secrets = Secrets() if target.config else Secrets.of(address)  # The file keeps its own.
    return secrets.command_line([*line, "--", *target.argv] if target.argv else line)


def _advice(report: Report, bridge: str | None) -> str:
    if bridge:
        unset = " (set its variables first)" if re.search(r"\$\{|%SECRET_", bridge) else ""
        return f"Add tools, or have clients run this{unset}: {bridge}"
    if report.count_of("error"):
        return "Fix the errors, then check again."
    if not report.resources and not report.templates:
        return "There are no resources to reach."
    if report.has_tool_route:
        return "Nothing to add: tools reach these resources where Resources do not."
    return "Resources are enough for these clients."


def _escape(text: str) -> str:
    # A CI runner obeys ##[command] anywhere in a line.
    return output.escape_line(text).replace("##[", r"##\[")


def _affected(finding: Finding) -> str:
    return "; ".join(_TITLES[name] for name in finding.clients) if finding.clients else "any"


def _evidence(finding: Finding) -> Iterator[str]:
    yield from (_escape(f"- {subject}: {detail}") for subject, detail in finding.evidence)
    if more := finding.total - len(finding.evidence):
        yield f"- and {more:,} more"


def _report_lines(report: Report, bridge: str | None) -> Iterator[str]:
    yield _escape(
        f"Checked {report.server} ({', '.join(report.revisions)}): "
        f"{humanize.counted(report.resources, 'resource')}, "
        f"{humanize.counted(report.templates, 'template')}. "
        f"Read {report.read:,}, not read {report.resources - report.read:,}."
    )
    yield from report.gaps
    for finding in report.findings:
        label = output.paint(finding.severity, fg=_COLOURS[finding.severity], bold=True)
        yield f"\n{label} {output.paint(finding.rule, bold=True)}\n  {finding.reason}"
        yield from (f"  {line}" for line in _evidence(finding))
        yield f"  Clients: {_affected(finding)}\n  Fix: {finding.fix}"
    totals = (humanize.counted(report.count_of(severity), severity) for severity in SEVERITIES)
    yield f"\n{', '.join(totals)}.\n"
    if report.resources or report.templates:
        rows = [_COLUMNS, *map(_cells, report.predictions)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        yield _LEGEND + "\n"
    yield _escape(_advice(report, bridge))


def _cells(row: Prediction) -> tuple[str, ...]:
    counts = ("?" if count is None else f"{count:,}" for count in (row.attach, row.reach))
    forms = (row.templates, row.pictures, row.long_text, row.updates)
    cells = ("-" if form == NOT_OFFERED else form or "?" for form in forms)
    return (row.title + ("" if row.evidence == "run" else " *"), *counts, *cells)


def _github_annotation(finding: Finding) -> str:
    lines = [finding.reason, *_evidence(finding), f"Clients: {_affected(finding)}", finding.fix]
    message = "\n".join(lines).replace("%", "%25").replace("\n", "%0A")
    level = "notice" if finding.severity == "note" else finding.severity
    return f"::{level} title={finding.rule}::{message}"
