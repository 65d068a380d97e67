"""What fuzzing has found. `python3 dev.py fuzz` looks for more."""

import codecs
import random
import subprocess
import sys

import pytest
from harness import ROOT, Refused, make
from scripted_model import tool_tag

from readroom.chat.cline_tags import Malformed, Parser
from readroom.core import cursors, uri_templates
from readroom.formats.encodings import states_of
from readroom.search.cursor import SearchCursor
from readroom.wire import messages


def test_every_fuzz_target_still_runs():
    command = [sys.executable, "-m", "devtools.fuzz", "--seconds=0", "--seed=1"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0 and "tags: 1 cases" in done.stdout, done


def test_a_number_that_overflows_is_never_passed_on_as_infinity():
    line = b'{"jsonrpc": "2.0", "id": 1, "result": {"size": -1e999, "priority": 0.5}}'
    with pytest.raises(messages.RpcError, match="not a finite number"):
        messages.decode(line)
    assert messages.salvage(line)[0]["result"] == {"size": None, "priority": 0.5}


def test_a_cursor_with_a_huge_number_is_refused(serve, docs):
    with pytest.raises(Refused, match="cursor is not one"):
        serve(docs).request("resources/list", cursor=cursors.pack("p", 2**63))


def test_a_cursor_with_a_made_up_decoder_state_does_not_crash_the_server(serve, docs):
    make(docs, {"a.txt": ("line 日本語\n" * 4000).encode("iso2022_jp")})
    client = serve(docs)
    given = client.tool("search_resources", query="line", regex=True).more[1]
    for state in (1, 255, 2**32):
        cursor = SearchCursor.unpack(given["cursor"])._replace(state=state).pack()
        assert (
            "cursor is not one"
            in client.tool("search_resources", **given | {"cursor": cursor}).text
        )
    assert "日本語" in client.tool("search_resources", **given).content


def test_every_state_that_real_bytes_lead_to_is_allowed_in_a_cursor():
    chance, decoder = random.Random(1), codecs.getincrementaldecoder("iso2022_jp_ext")("replace")
    pieces = [b"\x1b(B", b"\x1b$B", b"\x1b(I", b"\x1b)J", b"\x1b$(D", b"\x1b!", b"\x0e", b"ab\n"]
    for piece in chance.choices(pieces, k=5000):
        decoder.decode(piece)
        assert decoder.getstate()[1] in states_of("iso2022_jp_ext")


def test_a_huge_count_of_lines_reads_to_the_end(serve, docs):
    client = serve(make(docs, {"a.txt": "a\n\n"}))
    assert client.tool("read_resource", uri="room://docs/a.txt", lines=2**63).content == "a\n\n"


def test_half_a_character_in_a_templates_value_is_replaced():
    values = {"a": "\ud800", "b": ["\udc80"]}
    assert uri_templates.expand("x://{+a}{/b*}", values) == "x://%EF%BF%BD/%EF%BF%BD"
    assert uri_templates.expand("x://{a=\udc80}", {}) == "x://%EF%BF%BD"


@pytest.mark.parametrize("value", ["NaN", "1e999", "[" * 200 + "]" * 200], ids=range(3))
def test_arguments_that_no_server_could_parse_go_back_to_the_model(value):
    (found,) = Parser().feed(tool_tag("s", "t", a=0).replace("0", value))
    assert isinstance(found, Malformed) and "not valid JSON" in found.correction
