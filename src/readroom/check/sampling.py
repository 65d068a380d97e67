"""Choose which resources to read."""

import itertools
from collections.abc import Sequence

from readroom.check.transcript import Entry
from readroom.core import limits

MOST_READS = 200


def is_too_large(entry: Entry) -> bool:
    return (entry.size or 0) > limits.WHOLE_READ_BYTES


def sample(entries: Sequence[Entry]) -> list[Entry]:
    """All of a short list. Of a long one: the first, one of each kind, and an even spread."""
    readable = [entry for entry in entries if not is_too_large(entry)]
    kinds = {(entry.uri.partition(":")[0], entry.mime): entry for entry in readable}
    special = [*readable[:10], *itertools.islice(kinds.values(), MOST_READS // 4)]
    if len(readable) > MOST_READS:
        special.append(max(readable, key=lambda entry: entry.size or 0))
        left = MOST_READS - len(set(special))
        readable = [readable[(len(readable) - 1) * at // left] for at in range(1, left + 1)]
    return list({entry.uri: entry for entry in (*special, *readable)}.values())
