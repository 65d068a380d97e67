"""Hold the predictions of `readroom check` and the page to what a client does with a server."""

import functools
import json
import subprocess
from collections.abc import Iterator

from devtools.rig import client_view, samples
from devtools.rig.facts import ATTACH_ONLY_INTERACTIVELY, NEEDS_A_TERMINAL, is_subscribed, mention
from devtools.rig.trial import (
    LIST,
    LIST_TEMPLATES,
    Received,
    Trial,
    Verdict,
    play,
    read,
    server,
)
from devtools.rig.work import CannotRun, Work
from readroom.core.profiles import ClientProfile

_LISTED = ("plain://motto", "plain://picture", "plain://large", "plain://long")
_STEPS = {
    "list": LIST,
    "templates": LIST_TEMPLATES,
    **{uri: read(uri) for uri in client_view.URIS},
}


@functools.cache
def _predicted(work: Work) -> dict[str, dict]:
    command = [*work.readroom, "check", "--json", "--", *server("sdk", work.samples)]
    ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if ended.returncode not in (0, 1) or not ended.stdout:
        raise CannotRun(f"`readroom check` failed: {ended.stderr.decode('utf-8', 'replace')}")
    return {row["client"]: row for row in json.loads(ended.stdout)["predictions"]}


def check(work: Work, client: ClientProfile) -> Iterator[Verdict]:
    predicted, command = _predicted(work)[client.id], server("sdk", work.samples)
    outcome = play(work, client.id, Trial("predictions", command, _STEPS))
    steps = outcome.steps
    # An error is received too, so only the server knows of a real read.
    answered = {each["uri"] for each in outcome.requests("resources/read")}
    arrived = {uri for uri in _LISTED if uri in answered and steps[uri].strings}
    if not steps["plain://motto"].holds("Slow water runs clear"):
        arrived.discard("plain://motto")
    sees_template = any(each.holds("plain://tides/{") for each in (outcome.prompt, *steps.values()))
    reads_instance = steps["plain://tides/hull"].holds("in HULL")
    observed = {
        "reach": sum(steps["list"].holds(uri) for uri in arrived),
        "templates": "yes" if sees_template and reads_instance else "no",
        "pictures": steps["plain://picture"].picture if "plain://picture" in arrived else "no",
        "long_text": _long_text(steps["plain://long"]) if "plain://long" in arrived else "no",
        "updates": "yes" if is_subscribed(outcome) else "no",
    }
    for name, value in observed.items():
        yield Verdict(name, predicted[name], value)
    yield from client_view.check(work, client, outcome)
    if client.id in ATTACH_ONLY_INTERACTIVELY:
        yield Verdict("attach", predicted["attach"], unchecked=NEEDS_A_TERMINAL)
    else:
        attached = play(work, client.id, Trial("attach", command, {}, mention(*_LISTED)))
        uris = {each["uri"] for each in attached.requests("resources/read")}
        yield Verdict("attach", predicted["attach"], len(uris))


def _long_text(received: Received) -> str:
    return "whole" if received.holds(samples.long_text().strip()) else "over limit"
