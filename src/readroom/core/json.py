"""Helpers for JSON values as they arrive from, and go to, other programs."""

import binascii
from typing import Any

type Json = dict[str, Any]


def as_object(value: object) -> Json:
    """Return the value if it is a JSON object, and otherwise an empty object."""
    return value if isinstance(value, dict) else {}


def to_base64(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()
