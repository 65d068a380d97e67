"""Run the rules on a transcript. A report is plain data, with no secret in it."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from readroom.check.prediction import Prediction, predict
from readroom.check.rules import RULES
from readroom.check.rules.rule import BRIDGE, SEVERITIES, Hit, Rule, Severity
from readroom.check.tool_routes import tool_routes
from readroom.check.transcript import MOST_READS, Transcript
from readroom.client.secrets import Secrets
from readroom.core import humanize, limits, profiles
from readroom.core.json import Json

_EXAMPLES = 5


class Evidence(NamedTuple):
    subject: str
    detail: str


class Finding(NamedTuple):
    rule: str
    severity: Severity
    reason: str
    fix: str
    clients: list[str] | None  # None is any client.
    total: int
    evidence: list[Evidence]  # The first few of `total`.


class Report(NamedTuple):
    server: str
    revisions: list[str]
    resources: int
    templates: int
    read: int  # Of the listed resources.
    gaps: list[str]  # What was not looked at, and why.
    has_tool_route: bool
    findings: list[Finding]
    predictions: list[Prediction]

    def filtered(self, client_ids: Collection[str] = (), ignored: Collection[str] = ()) -> "Report":
        """Return the report without ignored rules, or non-errors that affect only other clients."""
        findings = [one for one in self.findings if one.rule not in ignored]
        if not client_ids:
            return self._replace(findings=findings)
        kept = []
        for one in findings:
            affected = [name for name in one.clients or () if name in client_ids]
            if affected or one.clients is None or one.severity == "error":
                kept.append(one._replace(clients=affected or one.clients))
        predictions = [one for one in self.predictions if one.client in client_ids]
        return self._replace(findings=kept, predictions=predictions)

    def count_of(self, severity: Severity) -> int:
        return sum(one.severity == severity for one in self.findings)

    @property
    def needs_tools(self) -> bool:
        return any(BRIDGE in one.fix for one in self.findings)

    def to_json(self) -> Json:
        findings = [
            {**one._asdict(), "evidence": [each._asdict() for each in one.evidence]}
            for one in self.findings
        ]
        predictions = [one._asdict() for one in self.predictions]
        return {**self._asdict(), "findings": findings, "predictions": predictions}


def build_report(server: Transcript, secrets: Secrets) -> Report:
    findings = [one for rule in RULES.values() for one in _findings(rule, server, secrets)]
    findings.sort(key=lambda one: SEVERITIES.index(one.severity))
    revisions = [server.handshake.revision.name, *(era.revision.name for era in server.eras)]
    gaps = list(server.gaps)
    if len(server.entries) > MOST_READS:
        gaps.append("Reads were a sample: the first, one of each type, and an even spread.")
    if large := sum(entry.is_too_large for entry in server.entries):
        gaps.append(f"Not read: {large:,} listed as over {humanize.size(limits.WHOLE_READ_BYTES)}.")
    if asking := sum(read.wants_input for read in server.reads):
        gaps.append(f"Not read: {asking:,} for which the server asks a person for input.")
    return Report(
        humanize.one_line(secrets.hide(server.name)),
        list(dict.fromkeys(revisions)),
        len(server.entries),
        len(server.templates),
        sum(read.entry is not None and not read.wants_input for read in server.reads),
        gaps,
        tool_routes(server).reads,
        findings,
        [predict(server, client) for client in profiles.known()],
    )


def _findings(rule: Rule, server: Transcript, secrets: Secrets) -> Iterator[Finding]:
    """Run a rule, and yield one finding for each severity among its hits."""

    def redact(text: str) -> str:
        return humanize.one_line(secrets.hide(text), 300)

    by_severity: dict[Severity, list[Hit]] = {}
    for hit in rule.check(server):
        severity = hit.severity or rule.severity
        if hit.clients is None or hit.clients or severity == "error":
            by_severity.setdefault(severity, []).append(hit)
    for severity, hits in by_severity.items():
        ids = {client for hit in hits for client in hit.clients or ()}
        named = [one.id for one in profiles.known() if one.id in ids]
        affected = named if named and all(hit.clients is not None for hit in hits) else None
        evidence = [Evidence(redact(hit.subject), redact(hit.detail)) for hit in hits[:_EXAMPLES]]
        yield Finding(rule.name, severity, rule.reason, rule.fix, affected, len(hits), evidence)
