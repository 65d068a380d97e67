"""Write for people and for scripts. Data goes to stdout, and all else to stderr."""

import json
import re
import sys

import click

# Control characters, which a terminal would obey, and surrogates, which it cannot be sent.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Someone else's text, with nothing in it that a terminal would act on."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def tell(message: str) -> None:
    click.echo(f"readroom: {inert(message)}", err=True)


def write(text: str) -> None:
    """UTF-8 with the line ends as given, whatever the locale and the system."""
    sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace"))


def write_json(value: object) -> None:
    write(json.dumps(value, ensure_ascii=sys.stdout.isatty()) + "\n")
