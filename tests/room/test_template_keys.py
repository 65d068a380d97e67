"""A template's query variables beside the keys that select a part of a resource."""

import sys

import pytest

SERVER = """
from readroom import Room

room = Room("events")

@room.resource("events://all{?since}")
def events(since: str = "ever") -> str:
    return f"first {since}\\nsecond {since}\\n"

room.run()
"""


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("line=2", "second ever\n"),
        ("since=May", "first May\nsecond May\n"),
        ("line=2&since=May", "second May\n"),
    ],
)
def test_a_template_owns_only_the_keys_that_it_declares(connect, query, wanted):
    reply = connect(sys.executable, "-c", SERVER).request(
        "resources/read", uri=f"events://all?{query}"
    )
    assert reply["contents"][0]["text"] == wanted
