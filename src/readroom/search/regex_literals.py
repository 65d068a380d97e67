"""Plain texts of which every match of a regex holds one. They are far quicker to look for."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(
    r"(?P<flags>\(\?[a-zA-Z-]*\))|(?P<open>\((?:\?P?<\w+>|\?[a-zA-Z-]*:)?)"
    r"|(?P<repeat>[*+?]\??|\{\d+(?:,\d*)?\}\??)"
    r"|\[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^\]\\])*+\]"
    r"|\\[pPx]\{[^}]*\}|\\[pP].|\\x..|\\\d+|\\[A-Za-z]|[.^$)|]"
    r"|\\?(?P<plain>.)",
    re.DOTALL,
)
_MOST = 8
_DEEPEST = 20


def required(regex: str) -> list[str]:
    """Of a valid regex in RE2's syntax. Empty if there are none worth the look."""
    # Quoting hides the syntax, and flags let one repetition follow another.
    if re.search(r"\\Q|\(\?[a-zA-Z-]*\)[*+?{]", regex) or regex.count("(") > _DEEPEST:
        return []
    found = _of_branches(token for token in _TOKEN.finditer(regex) if not token["flags"])
    return found if _worth(found) > 1 else []


def _of_branches(tokens: Iterator[re.Match[str]]) -> list[str]:
    """Up to the end of the group."""
    branches: list[list[str]] = []
    needs: list[list[str]] = []  # The branch needs one text from each.
    run = ""
    last = None
    for token in tokens:
        if token["repeat"] and token[0][0] != "+":  # What came last may be absent.
            if last == "open":
                needs.pop()
            run = run[:-1]
        last = token.lastgroup
        if token["plain"]:
            run += token["plain"]
            continue
        needs, run = [*needs, [run]], ""
        if token["open"]:
            needs.append(_of_branches(tokens))
        elif token[0] == ")":
            break
        elif token[0] == "|":
            branches, needs = [*branches, max(needs, key=_worth)], []
    branches.append(max([*needs, [run]], key=_worth))
    return [text for branch in branches for text in branch] if all(map(_worth, branches)) else []


def _worth(texts: list[str]) -> int:
    lengths = (len(text.encode("utf-8", "replace")) for text in texts)
    return min(lengths, default=0) if len(texts) <= _MOST else 0
