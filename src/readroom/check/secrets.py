"""Recognise a secret in a resource's content, leaving out samples and placeholders."""

import re

from readroom.core import secrets
from readroom.core.secrets import values

_SAMPLE = re.compile(r"example|xxx|\*\*\*|your|change|dummy|^pass|^secret$|^[$<{%\[]", re.I)


def kind_in(text: str) -> tuple[str, int] | None:
    """Return the kind and the line number of a secret that the text seems to hold, or None."""
    data = text.encode("utf-8", "replace")
    for kind, start, end in secrets.scan(data):
        value = data[start:end].decode("latin-1")
        if not _SAMPLE.search(value) and (kind != secrets.NAMED or values.is_random(value, 12)):
            return kind, data.count(b"\n", 0, start) + 1
    return None
