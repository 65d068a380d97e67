import itertools
import random

import pytest
from scripted_model import read_tag, tool_tag

from readroom.chat.cline_tags import Malformed, Parser, Tag

READ = read_tag("s", "a://b?c=1&amp;d=2")
FOUND = Tag("s", "read_resource", {"uri": "a://b?c=1&d=2"})


def parse(*chunks):
    parser = Parser()
    pieces = [piece for chunk in chunks for piece in parser.feed(chunk)] + parser.finish()
    groups = itertools.groupby(pieces, lambda piece: isinstance(piece, str))
    return [one for is_text, some in groups for one in (["".join(some)] if is_text else some)]


def test_tags_are_taken_out_of_the_text():
    use = tool_tag("s", "t", text="<tool_name>other</tool_name></arguments>")
    used = Tag("s", "t", {"text": "<tool_name>other</tool_name></arguments>"})
    assert parse(f"1 < 2, `x`. {READ}\n```\n```\n{use}<acc") == [
        "1 < 2, `x`. ",
        FOUND,
        "\n```\n```\n",
        used,
        "<acc",
    ]


@pytest.mark.parametrize(
    "form",
    [
        "```xml\n{}\n```",
        "~~~\n```\n{}",
        "````\n```\n{}\n```\n````",
        "1. ```\n{}",
        "It says `{}`",
        "``a ` {}``",
        "> {}",
        "    {}",
        "<think>\n{}\n</think>",
    ],
)
def test_a_quoted_tag_is_text(form):
    assert parse(form.format(READ)) == [form.format(READ)]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (READ[:-3], "is not closed"),
        (read_tag("s", " "), "has no <uri>"),
        (tool_tag("s", "t").replace("{}", "{a}"), "not valid JSON"),
        (tool_tag("s", "t").replace("{}", "[]"), "not a JSON object"),
        (tool_tag("s", "t").replace("</arguments>", ""), "has no </arguments>"),
    ],
)
def test_a_malformed_tag_gives_its_fault_and_the_right_form(text, fault):
    (found,) = parse(text)
    assert fault in found.correction and "<server_name>SERVER" in found.correction


def test_any_split_of_the_stream_gives_the_same_result():
    atoms = [READ, tool_tag("s", "t", a=1), READ[:9], READ[:30], READ[-22:], "<think>", "</think>"]
    atoms += ["\n", "\n", "\r\n", "`", "```", "~~~", "<", "> ", "  ", "- ", "語", "a"]
    chance, kinds = random.Random(8), set()
    for _ in range(1500):
        text = "".join(chance.choices(atoms, k=chance.randrange(1, 12)))
        cuts = sorted(chance.choices(range(len(text) + 1), k=chance.randrange(1, 9)))
        whole = parse(text)
        assert parse(*(text[a:b] for a, b in itertools.pairwise([0, *cuts, None]))) == whole, text
        assert parse(*text) == whole, text
        if all(isinstance(piece, str) for piece in whole):
            assert whole == [text]
        kinds.update(map(type, whole))
    assert kinds == {str, Tag, Malformed}
