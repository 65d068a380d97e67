"""Build DuckDB expressions that parse a log. `line` is the SQL for an entry's first line."""

from collections.abc import Callable

from readroom.formats.logs import rules
from readroom.formats.logs.detection import Layout, LogFormat, compiled

_PLAIN_TIME = r"^2\d{3}-\d\d-\d\d[T ](?:[01]\d|2[0-3]):\d\d:\d\d(?:\.\d{1,6})?"
_USUAL = {
    form.format(word): rules.LEVELS[word]
    for word in ("INFO", "DEBUG", "WARN", "ERROR", "WARNING")
    for form in (" {} ", "[{}]")
}


def starts_entry(log: LogFormat, line: str) -> str:
    """Return a SQL condition: true if a line starts an entry, false for a continuation line."""
    return "(" + " OR ".join(_fits(layout, line) for layout in log.layouts) + ")"


def time(log: LogFormat, line: str) -> str:
    """Return SQL for an entry's TIMESTAMP in the log's zone, or NULL if the time is invalid."""
    month = f"coalesce(try_cast(t.mo AS INT), instr('{rules.MONTHS}', t.mo) // 3 + 1)"
    year = f"if(t.y = '', {log.year} - ({month} > {log.month})::INT, "
    year += "t.y::INT + if(length(t.y) = 2, 2000, 0))"
    hour = f"if(t.p = '', t.h::INT, t.h::INT % 12 + if(t.p IN {rules.AFTERNOON}, 12, 0))"
    named = " ".join(f"WHEN '{name}' THEN {east}" for name, east in rules.ZONES.items())
    east = f"CASE t.z WHEN '' THEN {log.zone} {named} ELSE (t.z[1] || '1')::INT * "
    east += "(t.z[2:3]::INT * 60 + ('0' || ltrim(t.z[4:], ':'))::INT) END"
    clock = f"make_timestamp({year}, {month}, t.d::INT, {hour}, t.mi::INT, 0)"
    clock = f"if({year} BETWEEN 1900 AND 2999 AND {hour} < 24, {clock} - to_minutes({east}), NULL)"
    micro = "('0' || t.s)::BIGINT * 1000000 + rpad(ltrim(t.f, '.'), 6, '0')::INT"
    value = f"try(if(t.e = '', {clock}, make_timestamp(t.e::BIGINT * 1000000)) "
    value += f"+ to_minutes({log.zone}) + to_microseconds({micro}))"

    def parsed(layout: Layout) -> str:
        groups = list(compiled(layout.time).groupindex)
        found = f"regexp_extract({line}, {_quoted(layout.time)}, {groups})"
        return f"list_transform([{found}], lambda t: {value})[1]"

    # A cast is several times quicker, where no zone, PM or other fraction follows.
    plain = _quoted(f"{_PLAIN_TIME}(?:{'Z |' * (not log.zone)} [^-+ZUGJAP])")
    quick = f"try_cast(regexp_extract({line}, {plain})[:-3] AS TIMESTAMP)"
    general = _by_layout(log, line, parsed)
    is_plain = log.layouts[0].time.startswith(f"^{rules.AT_START}{rules.TIMES['year-month-day']}")
    return f"coalesce({quick}, {general})" if is_plain else general


def level(log: LogFormat, line: str) -> str:
    """Return SQL for an entry's log level in upper case, which is NULL if there is no level."""

    def found(layout: Layout, group: int) -> str:
        return f"regexp_extract({_without_colour(line)}, {_quoted(layout.level)}, {group})"

    def translated(layout: Layout) -> str:
        word = " || ".join(found(layout, n + 1) for n in range(compiled(layout.level).groups))
        value = _looked_up(rules.LEVELS, f"upper({word})")
        # RE2 finds a whole match twice as quickly as a group, so the usual ones are tried first.
        is_word = layout.level == rules.LEVEL_WORD
        return f"coalesce({_looked_up(_USUAL, found(layout, 0))}, {value})" if is_word else value

    return _by_layout(log, line, translated)


def _looked_up(table: dict[str, str], key: str) -> str:
    return f"{list(table.values())}[list_position({list(table)}, {key})]"


def pattern(log: LogFormat, line: str) -> str:
    """Return SQL for an entry's message, with its variable parts replaced by <*>."""

    def replaced(layout: Layout) -> str:
        value = _without_colour(line)
        for regex, replacement in layout.message:
            value = f"regexp_replace({value}, {_quoted(regex)}, '{replacement}')"
        value = f"left({value}, {rules.MESSAGE_CHARACTERS})"
        for regex, replacement in layout.variables:
            value = f"regexp_replace({value}, {_quoted(regex)}, '{replacement}', 'g')"
        return f"trim({value}, ' ' || chr(13))"

    return _by_layout(log, line, replaced)


def _by_layout(log: LogFormat, line: str, value: Callable[[Layout], str]) -> str:
    cases = "".join(f"WHEN {_fits(one, line)} THEN {value(one)} " for one in log.layouts[:-1])
    return f"CASE {cases}ELSE {value(log.layouts[-1])} END" if cases else value(log.layouts[0])


def _fits(layout: Layout, line: str) -> str:
    return f"regexp_matches({line}, {_quoted(rules.unnamed(layout.time))})"


def _without_colour(line: str) -> str:
    return (
        f"if(contains({line}, chr(27)), regexp_replace({line}, '{rules.COLOUR}', '', 'g'), {line})"
    )


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
