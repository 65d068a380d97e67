"""Judge a transcript. A report is plain data, with no secret in it."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from readroom.check.prediction import Prediction, predict
from readroom.check.rules import RULES
from readroom.check.rules.rule import SEVERITIES, Hit, Rule, Severity
from readroom.check.sampling import MOST_READS, is_too_large
from readroom.check.secrets import Secrets
from readroom.check.tool_routes import routes
from readroom.check.transcript import Transcript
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

    def narrowed(self, client_ids: Collection[str] = (), ignored: Collection[str] = ()) -> "Report":
        """Errors stay, whichever client they are known to hurt."""
        chosen = set(client_ids)
        findings = [one for one in self.findings if one.rule not in ignored]
        if not chosen:
            return self._replace(findings=findings)
        kept = []
        for one in findings:
            affected = [name for name in one.clients or () if name in chosen]
            if affected or one.clients is None or one.severity == "error":
                kept.append(one._replace(clients=affected or one.clients))
        predictions = [one for one in self.predictions if one.client in chosen]
        return self._replace(findings=kept, predictions=predictions)

    def tally(self, severity: Severity) -> int:
        return sum(one.severity == severity for one in self.findings)

    @property
    def needs_tools(self) -> bool:
        return any(RULES[one.rule].wants_tools for one in self.findings)

    def to_json(self) -> Json:
        findings = [
            {**one._asdict(), "evidence": [each._asdict() for each in one.evidence]}
            for one in self.findings
        ]
        predictions = [one._asdict() for one in self.predictions]
        return {**self._asdict(), "findings": findings, "predictions": predictions}


def judge(seen: Transcript, secrets: Secrets) -> Report:
    findings = [one for rule in RULES.values() for one in _findings(rule, seen, secrets)]
    findings.sort(key=lambda one: SEVERITIES.index(one.severity))
    spoken = [seen.greeting.revision.name, *(era.revision.name for era in seen.eras)]
    gaps = list(seen.gaps)
    if len(seen.entries) > MOST_READS:
        gaps.append("Reads were a sample: the first, one of each type, and an even spread.")
    if large := sum(map(is_too_large, seen.entries)):
        gaps.append(f"Not read: {large:,} listed as over {humanize.size(limits.WHOLE_READ_BYTES)}.")
    if asking := sum(read.wants_input for read in seen.reads):
        gaps.append(f"Not read: {asking:,} for which the server asks a person for input.")
    return Report(
        humanize.one_line(secrets.hide(seen.name)),
        list(dict.fromkeys(spoken)),
        len(seen.entries),
        len(seen.templates),
        sum(read.entry is not None and not read.wants_input for read in seen.reads),
        gaps,
        routes(seen).reads,
        findings,
        [predict(seen, client) for client in profiles.known()],
    )


def _findings(rule: Rule, seen: Transcript, secrets: Secrets) -> Iterator[Finding]:
    graded: dict[Severity, list[Hit]] = {}
    for hit in rule.check(seen):
        severity = hit.severity or rule.severity
        if hit.clients is None or hit.clients or severity == "error":
            graded.setdefault(severity, []).append(hit)
    for severity, hits in graded.items():
        sets = {hit.clients for hit in hits}
        named = [one.id for one in profiles.known() if any(one.id in (ids or ()) for ids in sets)]
        evidence = [
            Evidence(
                *(humanize.one_line(secrets.hide(text), 300) for text in (hit.subject, hit.detail))
            )
            for hit in hits[:_EXAMPLES]
        ]
        affected = None if None in sets else named or None
        yield Finding(rule.name, severity, rule.reason, rule.fix, affected, len(hits), evidence)
