"""Hold the client table's "run" facts to what the client does."""

import re
from collections.abc import Iterator

from devtools.rig.recipes import SERVER_NAME
from devtools.rig.trial import (
    LIST,
    LIST_EVERY_SERVER,
    LIST_TEMPLATES,
    Outcome,
    Received,
    Step,
    Trial,
    Verdict,
    call,
    play,
    read,
    server,
)
from devtools.rig.work import Work
from readroom.core import profiles
from readroom.core.profiles import ClientProfile, Fact

_TIMED = "it is a time, which a shared machine cannot repeat"
_CANNOT_CHECK = {"start_timeout_s": _TIMED, "first_turn_s": _TIMED}
ATTACH_ONLY_INTERACTIVELY = ("claude-code", "opencode")
NEEDS_A_TERMINAL = "it needs the interactive UI"

_STEPS = {
    "list": LIST,
    "list all": LIST_EVERY_SERVER,
    "templates": LIST_TEMPLATES,
    "listed": read("probe://first"),
    "unlisted": read("probe://daily/monday"),
    "png": read("probe://picture"),
    "text": call("t_text"),
    "image": call("t_image"),
    "link": call("t_link"),
}
# A line of each kind: its width, its filling, and how much of that unit it takes.
_LINES = {"characters": (100, ".", 100), "bytes": (38, "猫", 100), "lines": (8, ".", 1)}
_MARGIN = 0.05


def mention(*uris: str) -> str:
    return " ".join(f"@{SERVER_NAME}:{uri}" for uri in uris) + " please"


def check(work: Work, client: ClientProfile) -> Iterator[Verdict]:
    facts = {name: fact for name, fact in client.facts.items() if fact.evidence == "run"}
    sized = _around(facts["result_limit"])
    prompt = mention("probe://attached", "probe://daily/friday")
    trial = Trial("facts", server("probe", work.samples), _STEPS | sized, prompt)
    outcome = play(work, client.id, trial)
    observed = _observe(outcome) | _observe_faults(work, client)
    cannot_check = dict(_CANNOT_CHECK)
    if client.id in ATTACH_ONLY_INTERACTIVELY:
        cannot_check["attach"] = NEEDS_A_TERMINAL

    yield Verdict("clientInfo.name", client.id, profiles.identify(_own_name(outcome)).id)
    for name, fact in facts.items():
        if name == "result_limit":
            for label, step in sized.items():
                expected = "cut" if "over" in label else "whole"
                yield Verdict(label, expected, _wholeness(step, outcome.steps[label]))
        elif name in observed and name not in cannot_check:
            yield Verdict(name, fact.value, observed[name])
        else:
            yield Verdict(name, fact.value, unchecked=cannot_check.get(name, "it has no probe"))


def _observe(outcome: Outcome) -> dict[str, object]:
    steps, asked = outcome.steps, outcome.requests
    methods = (message["method"] for message in outcome.messages if "method" in message)
    return {
        "opens_with": next(methods, "").removeprefix("server/"),
        "model_reads": _reach(
            steps["listed"].holds("MARK_BODY_first"), steps["unlisted"].holds("MARK_BODY_daily")
        ),
        "attach": _reach(
            outcome.prompt.holds("MARK_BODY_attached"), outcome.prompt.holds("MARK_BODY_daily")
        ),
        "model_lists": steps["list"].holds("MARK_LISTED_first"),
        "follows_cursors": any(each.get("cursor") == "3" for each in asked("resources/list")),
        "model_sees_templates": any(
            received.holds("MARK_TEMPLATE") for received in (outcome.prompt, *steps.values())
        ),
        "png_resource": steps["png"].picture,
        "subscribes": is_subscribed(outcome),
        "follows_tool_cursors": any(each.get("cursor") for each in asked("tools/list")),
        "tool_image": steps["image"].picture if steps["image"].holds("MARK_IMAGE") else "no result",
        "resource_link": _link(steps["link"]),
    }


def is_subscribed(outcome: Outcome) -> bool:
    listens = (each["notifications"] for each in outcome.requests("subscriptions/listen"))
    is_listening = any(wanted.get("resourceSubscriptions") for wanted in listens)
    return is_listening or bool(outcome.requests("resources/subscribe"))


def _observe_faults(work: Work, client: ClientProfile) -> dict[str, object]:
    """Each of these takes a run of its own, against a server with one fault."""
    faults = {
        "needs_tool_list": ("no-tools", _STEPS["listed"], "MARK_BODY_first"),
        "needs_object_schemas": ("bad-schema", _STEPS["text"], "MARK_TEXT"),
    }
    observed: dict[str, object] = {}
    for name, (fault, step, mark) in faults.items():
        if client.fact(name).evidence == "run":
            trial = Trial(fault, server("probe", work.samples, fault), {name: step})
            observed[name] = not play(work, client.id, trial).steps[name].holds(mark)
    return observed


def _around(limit: Fact) -> dict[str, Step]:
    """Calls whose results are just under and just over each of a limit's units."""
    sides = {"under": 1} if limit.at_least else {"under": 1 - _MARGIN, "over": 1 + _MARGIN}
    steps: dict[str, Step] = {}
    for unit, size in limit.value.items():
        width, fill, weight = _LINES[unit]
        for side, share in sides.items():
            lines, tag = int(size * share / weight), "QRSTUV"[len(steps)]
            label = f"result_limit, {side} {size:,} {unit}"
            steps[label] = call("t_sized", tag=tag, lines=lines, width=width, fill=fill)
    return steps


def _wholeness(step: Step, received: Received) -> str:
    if not received.strings:
        return "no result"
    numbers = set(re.findall(step.arguments["tag"] + r"\d{5}", received.text))
    return "whole" if len(numbers) == step.arguments["lines"] else "cut"


def _reach(listed: bool, unlisted: bool) -> str:
    return "any" if unlisted else "listed" if listed else "none"


def _link(received: Received) -> str:
    if not received.holds("MARK_LINK"):
        return "no result"
    if not received.holds("probe://linked"):
        return "dropped"
    return "JSON" if received.holds('"resource_link"') else "text"


def _own_name(outcome: Outcome) -> str:
    modern = (each.get("_meta", {}) for each in outcome.requests("server/discover"))
    given = [meta.get("io.modelcontextprotocol/clientInfo") for meta in modern]
    given += [each.get("clientInfo") for each in outcome.requests("initialize")]
    return next((info["name"] for info in given if info), "")
