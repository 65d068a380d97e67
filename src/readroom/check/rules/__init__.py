"""The rules. Each is a pure function of a transcript, registered where it is defined."""

from readroom.check.rules import content, discovery, freshness, protocol
from readroom.check.rules.rule import Rule

GROUPS = (discovery.group, content.group, freshness.group, protocol.group)
RULES: dict[str, Rule] = {rule.name: rule for group in GROUPS for rule in group.rules}
