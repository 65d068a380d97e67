"""Find where a value ends, and tell a secret from a reference, a placeholder or prose."""

from readroom.core.secrets.patterns import japanese, regex

type Span = tuple[int, int]

WORD = r"(?:[^\s\"'`\\]++|\\[ $!&]|\\(?![nrt\"'])|['\"](?=\w))*+"
LINE = r"(?:\S++|[ \t]++(?!#\s|\\?[\r\n]|\Z))*+"
JUDGED = 200  # Only so much of a value is examined, which bounds the time that each one takes.
# `e` is the backslashes that escape the quote, when the string is itself inside a string.
_QUOTED = (
    r"(?:[bruf@LNE$]|br|rb)?(?:(?P<t>\"{3}|'{3})\s*(?P<long>(?s:.*?))\r?\n?(?:(?P=t)|\Z)"
    r"|(?P<e>\\{0,7})(?P<q>[\"'`]|&quot;)"
    r"(?P<short>(?:[^\\\"'`&\r\n]++|(?P=e)\\(?P=e)?.|(?P=q){2}|(?!(?P=e)(?P=q))[^\r\n])*+))"
)
_PLACEHOLDERS = (
    # References and templates
    r"\$[A-Z_][A-Z\d_]*|\$[a-z_:]+(?:[A-Z][a-z]+)*|\$\d|\$\(.*|.*(?:[$#{]\{|[<{]%).*[}>].*|\$\{.*",
    r"\{[\w.\[\]!:]*\}|<.*>|(?:%(?:\(\w+\))?[a-z]\W?)+|%\w+%|@\w+@|__\w+__",
    r"[A-Z_]+_(?:KEY|TOKEN|SECRET|PASSWORD)",
    r"(?:ENC[\[(]|(?:vault|arn|env|file|op|secretsmanager):|\{cipher\}).*|[a-z]+://[a-z\d_.:/-]*",
    # Paths
    r"(?:[~.]*/[a-z_.]+|[A-Z]:\\+\w+|/Users)(?:[/\\][\w./\\ -]*)?|[\w./\\-]+\.(?:pem|key|p12|json)",
    # Blanks to fill in, and what is hidden already
    r"\[[A-Za-z ]*\]|[\W_]{0,3}|(?i:(?:[a-z]+[-_]){0,3}[x*.#-]{3,})|.*\.\.\.|(?:\xe2\x80\xa2)+",
    r"(?i:(?:\D*[-_])?your(?:[-_ ]|pass|api|token|secret)\D*|[\w-]*[-_]here|redacted|todo|n/a)",
    # Types and settings
    r"(?i:null|none|nil|true|false|yes|no|on|off|undefined|str|string|text|bytes|int|integer|any)",
    r"(?i:number|bool|boolean|object|required|optional|bearer|basic|read|write)|\d\d?",
)
_PLACEHOLDER = "|".join(_PLACEHOLDERS)


def quoted(text: str, at: int) -> Span | None:
    """Return the span inside the string literal at `at`, or to the line's end if it is unclosed."""
    found = regex(_QUOTED).match(text, at)
    return found.span("long" if found["t"] else "short") if found else None


def bare(text: str, at: int, extent: str = WORD) -> Span:
    """Return the span of an unquoted value, or of the YAML block scalar that starts at `at`."""
    if block := regex(r"[|>][-+\d]{0,2} *(?:#.*)?\r?\n\s*?( +)(?=\S)").match(text, at):
        line = text[text.rfind("\n", 0, at) + 1 : at]
        outer = len(line) - len(line.lstrip(" -"))
        if len(block[1]) > outer:
            extent, at = rf"(?:\S++|\s*\n {{{outer + 1}}} *+(?=\S)|[ \t]++(?=\S))*", block.end()
    found = regex(extent).match(text, at)
    return found.span() if found else (at, at)


def literal(text: str, span: Span) -> list[Span]:
    """Return `[span]`, narrowed to the default of a `${NAME:-default}`, or [] for a placeholder."""
    if default := regex(r"\$\{[\w.]+(?<!\{env):[-=]?+(?![?+])(.*)\}").fullmatch(text, *span):
        span = default.span(1)
    start, end = span
    is_blank = regex(_PLACEHOLDER).fullmatch(text, start, min(end, start + JUDGED))
    return [] if is_blank or start >= end else [span]


def is_prose(value: str, is_delimited: bool) -> bool:
    """Return whether a value is prose. A delimited value needs a capital and end punctuation."""
    if regex(r"(?i)\b(?:the|an?|of|to|for|is|are|be|or|if|not|with|must) \w").search(value):
        return not is_delimited or bool(regex(r"[A-Z].*[a-z][.?:]").fullmatch(value))
    words = "文字 必須 任意 入力 設定 変更 参照 別途 ください ます なし"
    return not value.isascii() and bool(regex(japanese(words)).search(value))


def is_label(value: str, name: str) -> bool:
    """Return whether a value is a UI label for the setting, such as "New password"."""
    word = regex("(?i)password|token|secret|key").findall(name)[-1:]
    pattern = rf"(?i:\b(?:{'|'.join([*word, 'passwort|passe|senha'])})\b|contrase)"
    if not value.isascii():
        pattern += "|" + japanese("パスワード トークン キー")
    is_words = regex(r"(?!My )[A-Z\x80-\xff][A-Za-z\x80-\xff' ]*[.?:]?").fullmatch(value)
    return bool(is_words and regex(pattern).search(value))


def is_description(cell: str, name: str) -> bool:
    """Return whether a table cell describes the named setting, instead of containing its value."""
    is_words = regex(r"[A-Z]\w{0,11}(?: .*)?").fullmatch(cell) and not is_random(cell, 6)
    is_password = regex("(?i)pass|pw|secret").search(name) or not name.isascii()
    return bool(is_words) and (not is_password or " " in cell or cell.lower() in name.lower())


def is_random(value: str, shortest: int) -> bool:
    """Return whether a value looks random: one long word that mixes in digits or letter cases."""
    mixed = r"\d[A-Za-z]+\d|[A-Za-z]\d+[A-Za-z]|(?:[a-z][A-Z]{1,3}[a-z]?){4}"
    pattern = mixed if shortest > 8 else rf"{mixed}|[A-Za-z][^\w\s]?\d"
    return len(value) >= shortest and " " not in value and bool(regex(pattern).search(value))
