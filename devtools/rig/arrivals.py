"""Check that readroom's own content reaches the model. To add a case, add a line to `cases`."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from devtools.rig import samples
from devtools.rig.home import Home, write_entry
from devtools.rig.trial import Outcome, Step, Trial, Verdict, call, play, server
from devtools.rig.work import Work
from readroom.core.profiles import ClientProfile

# Given the client, the outcome and the case's name, it says what is expected and what was observed.
type Judge = Callable[[ClientProfile, Outcome, str], tuple[object, object]]


class Run(NamedTuple):
    name: str
    server: list[str]
    cases: dict[str, tuple[Step, Judge]]
    register: Callable[[Home], None] = write_entry


def cases(work: Work) -> list[Run]:
    def reading(name: str, **more: object) -> Step:
        return call("read_resource", uri=f"room://samples/{name}", **more)

    served = {
        "a Shift_JIS file": (reading("stock.csv"), holds(samples.STOCK.strip())),
        "a full page of quote-heavy JSON": (reading("quotes.json"), full_page),
        "a search hit in 300 KB": (call("search_resources", query="heron"), holds(samples.NEEDLE)),
        "a log's tail": (reading("app.log", line=-5), holds(samples.LAST_LOG_LINES)),
        "a PNG": (reading("picture.png"), picture),
    }
    room = {"a Room's template": (call("read_forecast", city="oslo"), holds("Sleet in OSLO"))}
    bridged = {"a bridged template": (call("read_tides", harbour="hull"), holds("tide in HULL"))}
    return [
        Run("serve", [*work.readroom, "serve", str(work.samples)], served),
        Run("room", server("room", python=work.python), room),
        Run("bridge", [*work.readroom, "bridge", "--", *server("sdk", work.samples)], bridged),
    ]


def holds(text: str) -> Judge:
    def judge(client: ClientProfile, outcome: Outcome, name: str) -> tuple[object, object]:
        return "arrives", "arrives" if outcome.steps[name].holds(text) else "missing"

    return judge


def full_page(client: ClientProfile, outcome: Outcome, name: str) -> tuple[object, object]:
    """The largest result that the server sent filled the budget, and all of it arrived."""
    results = (message.get("result", {}).get("content", []) for message in outcome.messages)
    sent = max((block.get("text", "") for each in results for block in each), key=len, default="")
    if client.budget.load(sent) < 0.9:
        return "whole", "the server sent no full page"
    return "whole", "whole" if outcome.steps[name].holds(sent.strip()) else "cut"


def picture(client: ClientProfile, outcome: Outcome, name: str) -> tuple[object, object]:
    """An image where the client shows one. Elsewhere the caption, and never base64 text."""
    received = outcome.steps[name]
    observed = received.picture
    if observed not in ("image", "base64 text"):
        observed = "caption" if received.holds("picture.png (image/png") else "missing"
    return "image" if client.fact("tool_image").value == "image" else "caption", observed


def check(work: Work, client: ClientProfile) -> Iterator[Verdict]:
    for run in cases(work):
        steps = {name: step for name, (step, _) in run.cases.items()}
        outcome = play(work, client.id, Trial(run.name, run.server, steps, register=run.register))
        for name, (_, judge) in run.cases.items():
            yield Verdict(name, *judge(client, outcome, name))


def deliver(
    work: Work, client: ClientProfile, name: str, register: Callable[[Home], None]
) -> Verdict:
    """Whether one file arrives from `serve`, when this hook sets the client up."""
    steps = {name: call("read_resource", uri="room://samples/stock.csv")}
    trial = Trial(name, [*work.readroom, "serve", str(work.samples)], steps, register=register)
    return Verdict(name, *holds(samples.STOCK.strip())(client, play(work, client.id, trial), name))
