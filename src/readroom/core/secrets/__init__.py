"""Find secret values in text, by their shape or by the name that they are given."""

import re

REACH = 16384
"""How many bytes of context on each side of a span are enough to find it."""

_NAME = r"(?:password|passwd|secret|token|(?:api|access|secret|private)[_-]?key)"
_RULES = (
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s*([\sA-Za-z0-9+/=\\]{40,8000}[A-Za-z0-9+/=])",
    r"\b(A[KS]IA[0-9A-Z]{16}|gh[pousr]_\w{30,255}|sk-[\w-]{24,255}|eyJ[\w-]{10,}\.[\w.-]{20,})",
    r"://[^\s/:@]{0,64}:([^\s/@]{1,200})@",
    rf"(?i){_NAME}[\"']?[ \t]{{0,4}}[:=][ \t]{{0,4}}[\"']?([^\s\"'${{<][^\s\"']{{3,200}})",
)


def find(data: bytes, name: str = "") -> list[tuple[int, int]]:
    """Return the sorted, disjoint byte spans of the secret values in `data`."""
    spans: list[tuple[int, int]] = []
    for start, end in sorted(
        m.span(1) for rule in _RULES for m in re.finditer(rule.encode(), data)
    ):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def is_secret_name(name: str) -> bool:
    """Return whether a setting or a column with this name holds a secret."""
    return re.search(rf"(?i){_NAME}$", name) is not None


def redact(text: str) -> str:
    """Return a message with each secret replaced by "[hidden]"."""
    data = text.encode("utf-8", "surrogatepass")
    for start, end in reversed(find(data)):
        data = data[:start] + b"[hidden]" + data[end:]
    return data.decode("utf-8", "surrogatepass")
