"""Outlines and sections, through a real server."""

import io
import json
import sqlite3
import sys
from contextlib import closing

import documents
import pptx
import pytest
import yaml
from harness import READROOM, make, run

from readroom.core import limits

GUIDE = (
    "# Guide\nintro\n## 1. API 認証\nauth\n### Errors\n401\n## 2. Orders\norders\n### Errors\n404\n"
)
TOKEN = "ghp_" + "Ab3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


SPEC = {
    "openapi": "3.1.0",
    "paths": {
        "/orders": {
            "parameters": [{"name": "tenant", "in": "header"}],
            "post": {
                "operationId": "createOrder",
                "responses": {"200": ref("Receipt")},
                "requestBody": ref("Order"),
            },
        }
    },
    "components": {
        "schemas": {
            "Order": {"parent": ref("Order"), "item": ref("Item")},
            "Item": {"order": ref("Order"), "tax": {"$ref": "tax.json"}},
            "Receipt": {"type": "string"},
            "Unused": {"type": "string"},
        }
    },
}


@pytest.fixture
def reader(serve, docs):
    """Serve one file, and return a function that calls the read tool on it."""

    def start(name, content):
        client = serve(make(docs, {name: content}))

        def read(how=client.tool, **given):
            return how("read_resource", uri=f"room://docs/{name}", **given)

        read.client = client
        return read

    return start


def suggestions(result):
    assert result.is_error, result.text
    return result.text.split("\n  ")[1:]


def test_an_outline_gives_lines_and_sizes(reader):
    assert reader("a.md", GUIDE)(outline=True).content.split("\n")[:3] == [
        "Guide (lines 1-10, 86 B)",
        "  1. API 認証 (lines 3-6, 37 B)",
        "    Errors (lines 5-6, 15 B)",
    ]


def test_a_section_is_named_in_any_case_or_width_by_number_or_by_path(reader):
    read = reader("a.md", GUIDE.replace("\n", "\r\n").encode("cp932"))
    for name in ("1. API 認証", "ａｐｉ認証", "１", "## 1. api 認証", "guide > 1"):
        assert read(section=name).content == "## 1. API 認証\r\nauth\r\n### Errors\r\n401\r\n"
    assert read(section="Orders > errors").header.split("\n")[0].endswith("lines 9-10")


def test_an_unknown_or_ambiguous_section_gets_names_that_work(reader):
    read = reader("a.md", GUIDE + "### Errors\n500\n")
    assert suggestions(read(section="Ordres"))[0] == "2. Orders"
    found = [read(section=name).content for name in suggestions(read(section="errors"))]
    assert found == [f"### Errors\n{code}\n" for code in (401, 404, 500)]


def test_a_long_outline_shows_upper_levels_and_a_section_goes_deeper(reader):
    text = "".join(f"# P{n}\n" + "".join(f"## S{n}-{m}\n" for m in range(30)) for n in range(30))
    read = reader("a.md", text)
    top = read(outline=True)
    assert "Only the top level" in top.content and "S7-3" not in top.content and not top.more
    assert "  S7-29 (line" in read(outline=True, section="P7").content


def test_a_long_top_level_is_paged(reader):
    read = reader("a.md", "# All\n" + "".join(f"## Part {n}\n" for n in range(900)))
    pages = read(read.client.pages, outline=True)
    assert len(pages) > 1 and max(len(page.content) for page in pages) <= 6000
    assert "".join(page.content for page in pages).count("Part ") == 900


def test_a_long_section_is_paged_up_to_its_end(reader):
    section = "<h2>B</h2>" + "<p>本文</p>" * 4000
    read = reader("a.html", f"<h2>A</h2>a{section}<h2>C</h2>c")
    assert read(section="b").more and read(read.client.joined, section="b") == section


def test_the_first_page_of_a_long_text_gives_its_length_and_the_outline_call(reader):
    read = reader("a.md", "# A\n" + "text\n" * 4999)
    first, second, *_ = read(read.client.pages)
    assert " of 5,000\n" in first.header and "outline" not in second.header
    assert 'outline: read_resource {"uri": "room://docs/a.md", "outline": true}' in first.header


def test_a_text_without_an_outline_offers_none_and_says_so(reader):
    read = reader("a.py", "# comment\n" * 5000)
    assert "outline" not in read().header and "has no outline" in read(outline=True).text


def bookmarked_pdf(title):
    """Two pages whose bookmarks are no headings. One has words that its page lacks."""
    pages = [["Preface", "Setup", "plug it in"], ["wait a minute", "When it fails", "call us"]]
    objects = [
        "<</Type/Catalog/Pages 2 0 R/Outlines 3 0 R>>",
        "<</Type/Pages/Kids[6 0 R 8 0 R]/Count 2>>",
        "<</First 4 0 R/Last 5 0 R>>",
        "<</Title(Setup)/Parent 3 0 R/Next 5 0 R/Dest[6 0 R/Fit]>>",
        f"<</Title({title})/Parent 3 0 R/Dest[8 0 R/XYZ 0 665 0]>>",
    ]
    for lines in pages:
        font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
        stream = "BT/F 12 Tf 72 700 Td " + "".join(f"({one})Tj 0 -50 Td " for one in lines) + "ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources{font}"
            f"/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
        ]
    body = "".join(f"{n} 0 obj\n{one}\nendobj\n" for n, one in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()


def test_a_pdf_is_read_by_its_bookmarks_and_pages(reader):
    read = reader("a.pdf", bookmarked_pdf("Trouble"))
    assert "Trouble (page 2, lines" in read(outline=True).content
    assert read(section="trouble").content == "When it fails\n\ncall us\n"
    setup = read(section="Setup").content
    assert "Preface" not in setup and setup.endswith("wait a minute\n\n")
    assert read(section="page 2").content.startswith("<!-- page 2 -->\n\nwait")
    assert read(section="pages 1-2").content == read().content
    assert "it has 2 pages" in read(section="page 3").text


def test_a_secret_in_a_bookmark_is_masked(reader):
    outline = reader("a.pdf", bookmarked_pdf(f"Use {TOKEN}"))(outline=True)
    assert (
        "Use " in outline.content and TOKEN[4:] not in outline.text and "masked" in outline.header
    )


def test_a_workbook_lists_its_sheets_with_columns_and_rows(reader):
    read = reader("a.xlsx", documents.xlsx([["id", "品名"], [1, "a"], [2, "b"]]))
    title, _, facts = read(outline=True).content.partition(" (")
    assert facts.endswith(": 2 rows of id | 品名\n")
    assert read(section=title.removeprefix("sheet ")).content == read().content


def test_a_slide_is_named_by_number_or_title(reader):
    deck, file = pptx.Presentation(), io.BytesIO()
    for title in ("Plan", "Risks", "End"):
        deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = title
    deck.save(file)
    read = reader("a.pptx", file.getvalue())
    assert "slide 2: Risks (lines 5-8" in read(outline=True).content
    for name in ("slide 2", "risks"):
        assert read(section=name).content == "<!-- slide 2 -->\n\n# Risks\n\n"


def test_a_notebook_is_outlined_by_headings_and_not_by_comments(reader):
    cells = [{"cell_type": kind, "source": f"# {kind}"} for kind in ("code", "markdown")]
    outline = reader("a.ipynb", json.dumps({"nbformat": 4, "cells": cells}))(outline=True).content
    assert outline == "markdown (cell 2, line 9, 11 B)\n"


def test_a_database_schema_gives_a_table_by_name(serve, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("create table orders(total); create table users(mail)")
    section = serve(tmp_path / "shop.db").read("room://shop/shop.db?section=orders")["text"]
    assert "total" in section and "mail" not in section


def test_json_with_comments_gives_values_as_written(reader):
    read = reader("a.json", '// {"\n{"a/b": [1.10, 1e999,], /* ] */ "\\u8a9e": {"n": 0.0}, }')
    assert read(section="/a~1b").content == "[1.10, 1e999,]\n"
    assert "/語/n: 0.0\n" in read(outline=True).content
    assert suggestions(read(section="/語/m")) == ["/語/n"]


def test_yaml_gives_each_document_and_its_scalars_as_written(reader):
    read = reader(
        "a.yaml", "語: 日本\n---\nbase: &b\n  on: no\n  v: 1.10\nmine:\n  <<: *b\n# end\n"
    )
    assert "2 documents" in read(outline=True).content
    assert read(section="/1/mine/v").content == "1.10\n"
    assert read(section="/1/mine").content == "  <<: *b\n"


def test_a_yaml_bomb_is_never_expanded(reader):
    levels = (f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]\n" for n in range(40))
    read = reader("a.yaml", "l0: &l0 x\n" + "".join(levels))
    assert len(read(outline=True).text) < 6500 and len(read(section="/l40").content) < 100


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", f'{{"password": 83749261, "token": "{TOKEN}", "port": 80}}'),
        ("a.yaml", f"a:\n  password: |\n    hunter2x9\n    more9x2\ntoken: {TOKEN}\nport: 80\n"),
    ],
)
def test_masked_values_neither_break_parsing_nor_reappear(reader, name, text):
    read = reader(name, text)
    for result in (read(outline=True), read(section="/token"), read(outline=True)):
        assert "****" in result.content and TOKEN[4:] not in result.text
        assert "masked" in result.header
    assert read(section="/port").content == "80\n"


@pytest.mark.parametrize(("name", "dump"), [("a.json", json.dumps), ("a.yaml", yaml.dump)])
def test_an_operation_comes_with_what_it_refers_to_nearest_first(reader, name, dump):
    read = reader(name, dump(SPEC))
    assert read(outline=True).content.startswith("POST /orders (line")
    found = read(section="post /orders").content
    assert [line for line in found.split("\n") if line.startswith("/")] == [
        *("/paths/~1orders/post", "/paths/~1orders/parameters"),
        *(f"/components/schemas/{name}" for name in ("Order", "Item", "Receipt")),
    ]
    assert "Not in this file: tax.json" in found and read(section="createOrder").content == found
    assert suggestions(read(section="POST /order"))[0] == "POST /orders"


def test_a_large_operation_stays_small_and_says_how_to_get_the_rest(reader):
    fields = {f"field{n}": {"type": "string", "description": "x" * 300} for n in range(40)}
    schemas = {f"S{n}": {"enum": [n] * 5, "next": ref(f"S{n + 1}")} for n in range(500)}
    spec = SPEC | {"components": {"schemas": {"Order": fields | ref("S0"), **schemas}}}
    read = reader("a.json", json.dumps(spec))
    found = read(section="POST /orders")
    assert not found.more and '"field39":{"type":"string","description":…}' in found.content
    left_out = found.content.partition("Give one as the section: ")[2].split()[0]
    assert "enum" in read(section=left_out).content


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", '{\n"a": [1,', "not valid JSON at line 2"),
        ("a.yaml", "a: 1\n b: [", "not valid YAML at line 2"),
        ("a.json", "[" * 100_000, "nested over 100 deep"),
        ("a.yaml", "[" * 101 + "]" * 101, "nested over 100 deep"),
        ("a.yaml", "a: 1\n" * (limits.OUTLINE_YAML_BYTES // 4), "stop at 8.0 MB"),
    ],
    ids=range(5),
)
def test_what_cannot_be_outlined_is_refused_with_the_cause(reader, name, text, cause):
    refusal = reader(name, text)(outline=True)
    assert refusal.is_error and cause in refusal.text and "by lines" in refusal.text


def test_a_uri_names_an_outline_or_a_section(reader):
    read = reader("a.md", GUIDE + "## Why?\nso\n")
    assert read.client.read("room://docs/a.md?outline=1")["text"] == read(outline=True).content
    assert read.client.read("room://docs/a.md?section=2%20%3E%20Errors")["text"].endswith("404\n")
    assert read.client.read("room://docs/a.md?section=Why?")["text"] == "## Why?\nso\n"


def test_the_terminal_prints_an_outline_or_a_section(docs):
    make(docs, {"a.md": GUIDE})
    assert run("read", "a.md", "--section", "2 > errors", docs).stdout == "### Errors\n404\n"
    assert run("read", "a.md", "--outline", "--section", "2", docs).stdout.startswith("2. Orders (")
    assert '--section "x" was not found' in run("read", "a.md", "--section", "x", docs).stderr


ROOM = """
import itertools
from readroom import Room
room, reads = Room("r"), itertools.count()
@room.resource("x://guide")
def guide():
    return "# A\\n" + f"read {next(reads)}\\n" * 3000 + "# B\\n"
room.run()
"""
SDK_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("s")
@server.resource("x://config")
def config() -> str:
    return '{"a": {"b": 1.50}}'
server.run()
"""


def test_a_functions_section_is_paged_from_one_copy(connect):
    client = connect(sys.executable, "-c", ROOM)
    assert (
        client.joined("read_resource", uri="x://guide", section="a") == "# A\n" + "read 0\n" * 3000
    )
    assert client.read("x://guide?section=b")["text"] == "# B\n"


def test_the_tools_arguments_apply_to_a_bridged_resource(connect):
    client = connect(*READROOM, "bridge", "--", sys.executable, "-c", SDK_SERVER)
    assert client.tool("read_resource", uri="x://config", section="/a/b").content == "1.50\n"
