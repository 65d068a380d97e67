"""The rules as text: one for `--explain`, and all of them for docs/rules.md."""

from readroom.check.rules import GROUPS
from readroom.check.rules.rule import Rule

_HEAD = """\
# Rules

<!-- Generated from the rules by: UPDATE_DOCS=1 pytest tests/test_check.py -->

What [`readroom check`](check.md) looks for. An **error** breaks the specification or makes content
unusable, a **warning** is trouble in some clients, and a **note** is advice.
"""


def explain(rule: Rule) -> str:
    return f"{rule.name} ({rule.severity})\n\n{rule.reason}\n\nFix: {rule.fix}\n"


def rules_page() -> str:
    lines = [_HEAD]
    for group in GROUPS:
        lines += [f"## {group.title}", "", "| Rule | Severity | Why | Fix |", "|---|---|---|---|"]
        lines += [f"| `{r.name}` | {r.severity} | {r.reason} | {r.fix} |" for r in group.rules]
        lines.append("")
    return "\n".join(lines)
