"""Hold the page's "As seen by" to what a client's model received."""

import base64
import functools
import http.client
import json
import subprocess
from collections.abc import Iterator
from contextlib import closing
from urllib.parse import urlsplit

from devtools.rig import samples
from devtools.rig.recipes import RECIPES
from devtools.rig.trial import Outcome, Received, Trial, Verdict, call, play, server
from devtools.rig.work import CannotRun, Work
from readroom.core.profiles import ClientProfile

_TEXTS = {
    "plain://motto": "Slow water runs clear",
    "plain://tides/hull": "High tide in HULL",
    "plain://long": samples.long_text().strip(),
}
_PICTURES = {"plain://picture": "picture.png", "plain://large": "large.png"}
URIS = (*_TEXTS, *_PICTURES)


def check(work: Work, client: ClientProfile, native: Outcome) -> Iterator[Verdict]:
    """`native` is a run in which the client itself read each of `URIS` from the SDK server."""
    shown = _shown(work)
    bridge = [*work.readroom, "bridge", "--", *server("sdk", work.samples)]
    steps = {uri: call("read_resource", uri=uri) for uri in URIS}
    through = play(work, client.id, Trial("client-view", bridge, steps))
    for uri in URIS:
        view = shown[client.id, uri]
        yield Verdict(f"{uri}, natively", _label(view["native"]), _natively(work, native, uri))
        observed = _through_tool(through.steps[uri], uri)
        yield Verdict(f"{uri}, through readroom", _label(view["through"]), observed)


@functools.cache
def _shown(work: Work) -> dict[tuple[str, str], dict]:
    """Return what the page shows for each client and URI."""
    command = [*work.readroom, "ui", "--no-open", "--", *server("sdk", work.samples)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, encoding="utf-8", **pipes) as process:
        try:
            if not (link := process.stdout.readline().strip()):
                raise CannotRun("`readroom ui` did not start.")
            name = _ask(link, "start")["servers"][0]["name"]
            return {
                (client, uri): _ask(link, "client_view", server=name, uri=uri, client=client)
                for client in RECIPES
                for uri in URIS
            }
        finally:
            process.terminate()


def _ask(link: str, request: str, **given: str) -> dict:
    headers = {"authorization": f"Bearer {link.partition('token=')[2]}"}
    with closing(http.client.HTTPConnection(urlsplit(link).netloc)) as web:
        web.request("POST", f"/api/{request}", json.dumps(given), headers)
        answer = json.loads(web.getresponse().read().splitlines()[-1])
    if "error" in answer:
        raise CannotRun(f"The page's `{request}` failed: {answer['error']}")
    return answer


def _label(results: list[dict]) -> str:
    return " and ".join(one["form"] + (", cut" if one.get("isCut") else "") for one in results)


def _natively(work: Work, outcome: Outcome, uri: str) -> str:
    received = outcome.steps[uri]
    if all(each["uri"] != uri for each in outcome.requests("resources/read")):
        return "nothing"
    if uri in _TEXTS:
        return "whole" if received.holds(_TEXTS[uri]) else "over limit, cut"
    encoded = base64.b64encode((work.samples / _PICTURES[uri]).read_bytes()).decode()
    is_cut = received.picture == "base64 text" and not received.holds(encoded)
    return received.picture + (", cut" if is_cut else "")


def _through_tool(received: Received, uri: str) -> str:
    if uri in _TEXTS:
        is_paged = received.holds(_TEXTS[uri][:100]) and received.holds("more: read_resource")
        return "text" if received.holds(_TEXTS[uri]) else "in pages" if is_paged else "missing"
    if received.picture in ("image", "base64 text"):
        return received.picture
    if not received.holds(f"{uri} (image/png"):
        return "missing"
    return "caption" if received.holds("cannot show pictures") else "dropped"
