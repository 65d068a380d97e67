"""Extract literal strings from a regex, as a prefilter that is far quicker than the regex."""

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
_MOST_LITERALS = 8
_MOST_GROUPS = 20


def required(regex: str) -> list[str]:
    """Return literals of which every match of an RE2 regex contains at least one, or []."""
    # Quoting hides the syntax, and flags let one repetition follow another.
    if re.search(r"\\Q|\(\?[a-zA-Z-]*\)[*+?{]", regex) or regex.count("(") > _MOST_GROUPS:
        return []
    found = _required_in_group(token for token in _TOKEN.finditer(regex) if not token["flags"])
    return found if _score(found) > 1 else []


def _required_in_group(tokens: Iterator[re.Match[str]]) -> list[str]:
    """Parse one regex group, and return literals of which every match contains at least one."""
    branches: list[list[str]] = []
    choices: list[list[str]] = []  # A match of this branch contains one string from each.
    literal = ""
    last = None
    for token in tokens:
        if token["repeat"] and token[0][0] != "+":  # What came last may be absent.
            if last == "open":
                choices.pop()
            literal = literal[:-1]
        last = token.lastgroup
        if token["plain"]:
            literal += token["plain"]
            continue
        choices, literal = [*choices, [literal]], ""
        if token["open"]:
            choices.append(_required_in_group(tokens))
        elif token[0] == ")":
            break
        elif token[0] == "|":
            branches, choices = [*branches, max(choices, key=_score)], []
    branches.append(max([*choices, [literal]], key=_score))
    return [text for branch in branches for text in branch] if all(map(_score, branches)) else []


def _score(texts: list[str]) -> int:
    """Return the byte length of the shortest literal, or 0 if there are none or too many."""
    lengths = (len(text.encode("utf-8", "replace")) for text in texts)
    return min(lengths, default=0) if len(texts) <= _MOST_LITERALS else 0
