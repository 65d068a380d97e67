"""Find secrets by the variable, command option or SQL statement that they are assigned to.

A file's syntax is "code", where only a string literal is a value, "config", where any text can be,
"labels" for translations, or "text", which may hold all of these among prose.
"""

from typing import NamedTuple

from readroom.core.secrets import names, values
from readroom.core.secrets.patterns import japanese, regex
from readroom.core.secrets.values import Span

_SYNTAXES = {
    "labels": r"(?:^|/)(?:locales?|i18n|lang|translations)/|\.pot?$|(?:^|/|messages[_.])"
    r"(?:en|ja|de|fr|es|zh|ko|pt|ru|it)(?:[-_]\w\w)?\.(?:json|ya?ml|properties)$",
    "code": r"\.(?:pyi?|[cm]?[jt]sx?|java|kts?|scala|go|rs|rb|php|cs|vb|swift|dart|[ch](?:pp)?"
    r"|cc|lua|pl|exs?|vue|svelte|s?css|tf|hcl|groovy|gradle)$",
    "config": r"\.(?:ya?ml|ini|cfg|cnf|conf|properties|env|toml)\b|rc$",
}
COMMANDS = (
    r"curl |mysql|mariadb|sshpass|redis-cli|sqlcmd|docker login|mongo|(?i:identified |-securestr)"
)
_OPTION = (
    r"(?:(?:mysql|mariadb)[\w.-]*(?= )~-p|(?:sshpass|docker login|mongo[a-z]*)(?= )~-p *"
    r"|redis-cli~-a +|sqlcmd~-P *|curl~(?:-[a-zA-Z]{0,3}[uU] *|--(?:proxy-)?user[ =]))(?=[^\s-])"
    r"|(?i:-securestring +(?:-(?:asplaintext|force|string) +)*(?=['\"]))"
    r"|(?i:identified +(?:with +\S+ +)?by +(?:password +)?(?=['\"]|\w+;|\w*\d))"
).replace("~", r"(?:[^\n|;]|(?<=[\\\r])\n){0,400}?\s")
KUBERNETES = r"kind\\?\"?: *\\?[\"']?Secret\b"

_QUOTE = r"(?:\\*[\"'`]|&quot;)"
_STRING = rf"(?=[bruf@LNE]?{_QUOTE})"
_SPACE = rf"(?:[ \t]|{japanese('\u3000')})*"
# What may stand between a name and its value, and what the line must hold before that name.
_SEPARATORS = {
    "pair": (
        rf"{_QUOTE}?(?:</\w+>|,)?(?:\s|\\n){{0,80}}{_QUOTE}?(?i:value){_QUOTE}? *[:=] *"
        r"|\" *\{[^{}]{0,300}?\bdefault *= *|\"?:\s{1,80}(?:value|default): *",
        "",
    ),
    "element": (
        r"(?:</(?:name|key)>\s*<(?:value|string)|\"?(?: [^<>\n]{0,99})?)>\s*(?:<value>)?"
        r"(?=[^<]*</|<!\[)(?:<!\[CDATA\[)?",
        r"<(?:[\w:]*|(?:name|key)>|[^<>]*(?:name|key)=\")$",
    ),
    "default": (rf"[\"']?[\])]? *(?:\|\||\?\?|\?:|or) *{_STRING}", ""),
    "argument": (
        rf"{_QUOTE}, *(?:default\w* ?[=:] ?)?{_STRING}",
        r"(?i:(?:env|get|set|put|add|define|fetch|config)\w*\(\s*[\"']$)",
    ),
    "setter": (r"\((?=[\"'][^\"']*[\"']\))", ""),
    "typed": (rf"(?:: *[\w&'.\[\]| ?]{{1,30}}?| string| As String|\[\d*\]) *= *{_STRING}", ""),
    "next line": (
        rf"{_QUOTE}? ?[:=](?: \()? *\r?\n[ \t]+(?=[\"'][^\s:]*\r?\n|[^\s:#-][^\s:]*\r?\n)",
        r"^[\s\"-]*(?:(?:const|let|var|String) )?$",
    ),
    "assignment": (
        rf"{_QUOTE}?[\]*]{{0,2}}{_SPACE}(?:(?:=>|[=!]==?) *{_STRING}|[:?]?=(?![=>])|:(?![:/])"
        rf"|{japanese('： ＝')})(?:\*\* )?{_SPACE}(?:(?:&\w+|!!\w+) +)?",
        "",
    ),
    "row": (
        r"[\"*`]{0,2} *[|,\t] *(?=(?:\"[^\"\n]*\"|(?:\\\||[^|,\t\n])+)[|,\t ]*\r?(?:\n|\Z))",
        r"^(?:\| *)*[\"*`]{0,2}(?:\w+ ){0,2}[\x80-\xff]*$",
    ),
    "option": (
        rf"(?: +|{_QUOTE},\s*{_STRING}|{_QUOTE}?\r?\n *- )(?![\"']?-)",
        r"(?:^|[\s\"'\[])--?$",
    ),
    "statement": (
        rf"[ \t]+(?:{_STRING}|(?=\S+\r?(?:\n|\Z)))",
        r"^\s*(?:ENV |#define |setx? |(?:machine \S+ )?login \S+ )?$| set $"
        r"|(?i:(?:create|alter) (?:user|role) |^\s*(?:with|login|encrypted) (?:\w+ )*$)",
    ),
    "sentence": (rf" is:? |{japanese('は')}{_SPACE}", ""),
}
_SCHEME = r"(?i:bearer|basic|token|digest|apikey|ntlm|negotiate|aws4-hmac-sha256) +"
_HEADER_VALUE = rf"(?:{_SCHEME})?(?:[^\s\"'`\\]++|(?<==)\"[^\"\n]*\"|(?<=[;,]) (?=[\w.-]+=))*+"
_CONNECTION_VALUE = (
    r"\{(?:\}\}|[^}\n])*\}|(?:[^;\s\"\\]++|\\(?![\"n])|(?<!') (?=[^;\"\n=]{0,99}[;\"]))*(?<!')"
)
_WORD_END = r"[;&,][\w ]{1,40}=|</|<br|\x1b|(?<!\.)(?!\.\.)[,;.:)\]}]{1,4}$"
_PHRASE = r"[A-Za-z]+,? [`A-Za-z]+\b(?![\w-]*[=:])"
_EXPRESSION = (
    r"[A-Za-z_$]+\d*(?:(?:(?:\??\.|->|::)[A-Za-z_]+)+|[\w.]*[(\[<](?:[\"'].*|$|.*[)\]>,]))"
    r"[,;)!]*(?: |$)|(?:[a-z_]*_|[a-z]+(?=[A-Z]))(?i:password|token|secret|key)$"
    r"|[A-Za-z_]+[,)]$|[\[(<]|\{(?!.*;)"
    r"|(?:await|new|lambda|function|async) |\S+ [=|+] |(?:ConvertTo|Get|Read)-[A-Z][A-Za-z]+(?: |$)"
)
_ORDINARY = (
    r"(?i:user(?:name)?|e?mail|name|description|value|type|notes?|role|url|id|expires\w*"
    r"|option|flag|argument|parameter|is|to|and|or|with|(?:id|source|src|type)=.*)"
)
_VALUE_FIRST = (
    r"(?:[<{,-] *|<\w+ )\"?value\"? ?[:=] *(?=[^\n{}<>]*\n? *\"?(?:name|key)\"? ?[:=] ?\"?$)"
)


def syntax_of(file_name: str) -> str:
    name = file_name.lower()
    return next((one for one, pattern in _SYNTAXES.items() if regex(pattern).search(name)), "text")


def named(text: str, at: int, syntax: str) -> list[Span]:
    """Return the spans of a secret assigned to the name whose keyword starts at offset `at`."""
    _, end = values.bare(text, at, rf"{names.LABELS}|[\w.-]{{0,63}}\w")
    line = text[text.rfind("\n", 0, at) + 1 : at]
    # Reversed: the start of the name, with "API", "access" or "secret" in front of it.
    head = r"(?:[.-]?(?![nrt]\\)\w)*(?i: (?:ipa|ssecca|terces)\b)?"
    _, length = values.bare(line[:-80:-1], 0, head)
    name, before = text[at - length : end], line[: len(line) - length]
    if names.certainty(name) == "no":
        return []
    # The last entry of a pair may be its name, so that the value comes first.
    if regex(r"(?:name|key)\"? ?[:=] ?\"?$").search(before[-12:]) and (
        found := regex(_VALUE_FIRST).search(text, 0, at - length)
    ):
        return _Assignment(text, syntax, name, "", "pair", found.end()).secrets()
    for form, (separator, context) in _SEPARATORS.items():
        if (found := regex(separator).match(text, end)) and regex(context).search(before):
            return _Assignment(text, syntax, name, before, form, found.end()).secrets()
    return []


class _Assignment(NamedTuple):
    """A possible assignment of a secret: the name, the text before it, and the value's offset."""

    text: str
    syntax: str
    name: str
    before: str
    form: str
    at: int

    def secrets(self) -> list[Span]:
        text, _, name, before, _, at = self
        if listed := regex(r"\[\s*[\"'][^\]]*|(?:\r?\n *- .*)+").match(text, at):
            items = regex(r"(?:- |[\"'])([^\s\"',]++)(?![ ,])").finditer(text, *listed.span())
            return [one.span(1) for one in items if values.is_random(one[1], 16)]
        head = text[: at + 2 * values.JUDGED]  # A vague name's value is judged by its start alone.
        is_long = head != text and "\n" not in head[at:] and self.form == "assignment"
        if is_long and names.certainty(name) == "maybe" and not self._replace(text=head).secrets():
            return []
        is_key = regex(_QUOTE).match(text, text.rfind(name, 0, at) + len(name))
        open_quotes = "" if is_key else "".join(q for q in "\"'`" if before.count(q) % 2)
        if text[at : at + 1] in open_quotes and regex(r".(?:[\s),;+\]}:.>]|$)").match(text, at):
            return []  # This quote closes a prompt, as in input("Password: ").
        span = values.quoted(text, at) or self._bare(bool(open_quotes))
        return _secret_parts(text, span, name) if span and self._is_secret(span) else []

    def _is_secret(self, span: Span) -> bool:
        text, syntax, name, before, form, at = self
        value = text[slice(*span)][: values.JUDGED]
        is_delimited = span[0] > at or syntax == "config" or form == "element"
        if names.certainty(name) == "maybe":
            return values.is_random(value, 8 if regex("(?i)pass|secret|api").search(name) else 16)
        if (
            syntax == "labels"
            or form == "sentence"
            or (
                form == "statement"
                and syntax != "config"
                and not (before.strip() or name.isupper())
            )
            or (
                form == "setter" and not regex(r"(?:^|\.)(?:[sS]et|[wW]ith)|\.[a-z]+$").search(name)
            )
            # This is also a word of parsers.
            or (name == "token" and syntax != "config" and text[at - 1] in " \t")
            or regex(r"\? *[\"']$").search(before[-4:])  # a ? "password" : "text"
        ):
            return values.is_random(value, 6)
        is_echo = regex(r"[\W_]").sub("", value).lower() == regex(r"[\W_]").sub("", name).lower()
        is_variable = not is_delimited and (
            text[at - 1] != "=" or text.startswith((",", ")"), span[1])
        )
        return not (
            (
                is_echo
                and syntax != "config"
                and (is_variable or value not in ("password", "secret"))
            )
            or (name == "PASS" and before.endswith("--- "))  # Go's test runner.
            or (form in ("row", "option") and regex(_ORDINARY).fullmatch(value))
            or (form == "row" and values.is_description(value, name))
            or values.is_label(value, name)
            or values.is_prose(value, is_delimited)
        )

    def _bare(self, is_in_string: bool) -> Span | None:
        """Return the span of an unquoted value. The surrounding syntax decides where it ends."""
        text, syntax, _, before, form, at = self
        if form == "element":
            return values.bare(
                text, at, r"(?s:.*?)(?=\]\]>)" if text[at - 1] == "[" else r"[^<]*[^<\s]"
            )
        if syntax == "code" and not is_in_string and not regex(r"(?:^|\s)(?:#|//)").search(before):
            return None
        is_tight = text[at - 1] == "="
        is_line = form == "pair" or (
            form not in ("sentence", "option")
            and (syntax == "config" or not is_tight)
            and regex(r"[\s#>*-]*(?:[\x80-\xff]+|\w+ )?").fullmatch(before)
        )
        extent = values.LINE if is_line else values.WORD
        if form == "row":
            extent = r"(?:\\\||[^|,\t\r\n ]| +(?=[^|\s]))*"
        elif before.endswith(("?", "&", "&amp;", "\\u0026")):
            extent = r"[^\s&#\"'<>\\)]*"
        elif before.endswith("${"):
            extent, at = r"(?!\?)[^}\n]*", at + text.startswith("-", at)
        elif is_tight and regex(r"=[^;=]*; ?[\w ]*$").search(before):
            extent = _CONNECTION_VALUE
        elif regex(rf"{_SCHEME}|[\w.-]+=[^\s;]+; ").match(text, at, at + values.JUDGED):
            extent = _HEADER_VALUE
        start, end = values.bare(text, at, extent)
        if syntax == "config" and is_line:
            is_yaml = regex(r"![A-Za-z]+ |\*[a-z_-]+$|[{\[](?:.*[\]}])?$|&\w+$").match(
                text, start, end
            )
            return None if is_yaml else (start, end)
        if extent == values.WORD:
            end = stop.start() if (stop := regex(_WORD_END).search(text, start, end)) else end
            if not is_tight and form != "option" and regex(_PHRASE).match(text, start):
                return None
        elif values.is_prose(text[start:end][: values.JUDGED], False):  # A remark may follow it.
            word = values.bare(text, start)
            end = word[1] if values.is_random(text[slice(*word)], 6) else end
        if not text[start:end].isascii():
            inside = rf"{japanese('「')}?(.*?)(?:{japanese('\u3000 （ 。 、 」 です')}|\Z)"
            start, end = (
                m.span(1) if (m := regex("(?s)" + inside).match(text, start, end)) else (0, 0)
            )
        value = text[start:end][: values.JUDGED]
        # Code has `a=b` only among arguments. Elsewhere that is a shell's or a log's literal.
        may_be_code = not is_tight or regex(r"[,)(\[<]").search(value + text[end : end + 1])
        return None if may_be_code and regex(_EXPRESSION).match(value) else (start, end)


def _secret_parts(text: str, span: Span, name: str) -> list[Span]:
    """Return a value's secret spans, omitting an auth scheme or cookie names and attributes."""
    if name.lower().endswith("cookie"):
        cookies = regex(r"(?:^|; *)[\w.-]+=([^;]*)").finditer(text[slice(*span)])
        parts = [(span[0] + one.start(1), span[0] + one.end(1)) for one in cookies]
        parts = parts[: 1 if "set" in name.lower() else None]
    else:
        scheme = regex(_SCHEME).match(text, *span)
        parts = [(scheme.end(), span[1]) if scheme else span]
    return [found for part in parts for found in values.literal(text, part)]


def in_command(text: str, at: int, _syntax: str) -> list[Span]:
    """Return the password in a command such as `mysql -px`, `curl -u a:b` or `IDENTIFIED BY`."""
    if not (option := regex(_OPTION).match(text, at)):
        return []
    start, end = values.quoted(text, option.end()) or values.bare(text, option.end())
    if text.startswith("curl", at):
        start = text.find(":", start, end) + 1 or end
    return values.literal(text, (start, end - text.endswith(";", option.end(), end)))


def in_kubernetes_secret(text: str, at: int, _syntax: str) -> list[Span]:
    """Return the spans of the `data` and `stringData` values of the Kubernetes Secret at `at`."""
    breaks = [found.start() for found in regex(rf"\n(?:---|- |```)|{KUBERNETES}").finditer(text)]
    start = max((one for one in breaks if one < at), default=0)
    text = text[: min((one for one in breaks if one > at), default=None)]
    blocks = r"(?m)^( *)(?:stringD|d)ata: *\r?((?:\n\1 .*|\n\r?(?=\n))+)"
    blocks += r"|\b(?:stringD|d)ata\\?\"?: *\{([^}]*)"
    spans: list[Span] = []
    for block in regex(blocks).finditer(text, start):
        at, end = block.span(block.lastindex or 0)
        while key := regex(r"\w\\?\"?: *+(?![\r\n])").search(text, at, end):
            span = values.quoted(text, key.end()) or values.bare(text, key.end(), values.LINE)
            spans += values.literal(text, span)
            at = span[1]
    return spans
