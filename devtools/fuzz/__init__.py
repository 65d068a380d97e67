"""Seeded fuzzing of the parsers that readroom wrote itself.

A target takes an empty folder and yields a function that tries one case, made from the random
numbers that it is given. So a target's name and a seed are enough to repeat a failure.
"""

import contextlib

from devtools.fuzz import addresses, configs, protocol, secret_spans, sections, tags, times

_TARGETS = (
    protocol.framing,
    protocol.replies,
    addresses.cursors,
    addresses.uris,
    configs.configs,
    addresses.templates,
    tags.tags,
    times.times,
    sections.sections,
    secret_spans.secret_spans,
)
TARGETS = {target.__name__: contextlib.contextmanager(target) for target in _TARGETS}
