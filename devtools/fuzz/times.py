"""The times of a log, and `since` and `until`."""

from pathlib import Path
from random import Random

from devtools.fuzz.mutation import mutated
from readroom.catalog import ranges
from readroom.core.call import Call
from readroom.core.errors import BadRequest
from readroom.core.selectors import Selector
from readroom.core.source import MemoryBody
from readroom.formats import logs
from readroom.formats.text import Text

_TIMES = (
    *("2026-04-01T18:05:00.5+09:00", "2026-04-01 18:06:07,123", "Feb 29 18:05:00", "1775034300"),
    *("2026年4月1日(水) 午後6時05分", "[01/Apr/2026:18:05:00 -0700]", "I0401 18:05:00.000001"),
    *('{"ts":1775034300123}', "4/1/2026 6:05:00 PM", "18:05", "2026-04-01", "-15m", "-9999w"),
)
_WORDS = (*_TIMES, "0000", "9999", "99", "Z", "\x1b[0m", "\r", " ERROR ", "１")


def times(folder: Path):
    def attempt(chance: Random) -> None:
        def stamp(choices=_TIMES) -> str:
            time = chance.choice(choices)
            return mutated(chance, time, _WORDS) if chance.random() < 0.4 else time

        usual = chance.sample(_TIMES, 2)
        content = "".join(f"{stamp(usual)} INFO n{n}\n" for n in range(chance.randint(1, 12)))
        text = Text(MemoryBody(content), Call())
        try:
            part = ranges.resolve(
                text, Selector(since=stamp() or "now", until=chance.choice(["", stamp()]))
            )
        except BadRequest:
            return
        assert part.summarise()
        got = part.text.body.read(0, part.text.body.size)
        log, wanted, is_inside = logs.format_of(text), b"", not part.times["since"]
        for line in text.body.read(0, text.body.size).split(b"\n")[:-1]:
            if time := log.time(line.decode()):
                since, until = part.times["since"] or "", part.times["until"] or "9"
                is_inside = since <= str(time) <= until
            wanted += (line + b"\n") * is_inside
        assert got == wanted, (content, part.label)

    yield attempt
