"""The ways of Windows and macOS, as far as any system can show them."""

import os
import sys

import pytest
from harness import make, run

from readroom.client.windows import batch_line
from readroom.core.errors import SetupError

BY_PATH = """from readroom.sources.folder import directory
directory.OPENS_BY_DESCRIPTOR = False
from readroom.cli import main
main()
"""
FILES = {".env": "secret", ".gitignore": "build/\n", "build/o.txt": "secret", "sub/語.txt": "open"}
OTHER_SPELLINGS = [
    *(".ENV", "ENV~1", ".env.", ".env::$DATA", "BUILD/o.txt", "build./o.txt", "build%20/o.txt"),
    *("sub%5C..%5C.env", "build%5Co.txt", "..%5Coutside.txt", "C:/outside.txt", "NUL", "con.txt"),
]


@pytest.fixture(params=["as it is", "by path"])
def client(request, serve, connect, docs):
    make(docs, FILES | {"../outside.txt": "secret"})
    if request.param == "by path":
        return connect(sys.executable, "-c", BY_PATH, "serve", docs)
    return serve(docs)


def test_a_folder_is_listed_read_and_searched(client):
    assert [row["name"] for row in client.resources()][1:] == ["sub/語.txt"]
    assert client.read("room://docs/sub/%E8%AA%9E.txt")["text"] == "open"
    found = client.tool("search_resources", query="open|secret", regex=True).content
    assert "sub/語.txt" in found and "secret" not in found


def test_no_other_spelling_of_a_hidden_name_opens_it(client):
    for name in OTHER_SPELLINGS:
        assert "was not found" in client.tool("read_resource", uri=f"room://docs/{name}").text, name


def test_letter_case_matters_just_where_the_file_system_is_case_sensitive(client, docs):
    result = client.tool("read_resource", uri="room://docs/SUB/語.TXT")
    assert result.is_error != (docs / "SUB").exists()


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_link_out_of_the_folder_is_not_followed(client, docs):
    for name, target in {"out.txt": "../outside.txt", "up": "..", "near": "sub"}.items():
        (docs / name).symlink_to(target)
    for name in ("out.txt", "up/outside.txt"):
        assert client.tool("read_resource", uri=f"room://docs/{name}").is_error
    assert client.tool("read_resource", uri="room://docs/near/語.txt").content == "open"


@pytest.mark.parametrize("place", ["Q:\\none", "docs=Q:\\none", "Q:/none"])
def test_a_drive_letter_is_neither_a_name_nor_a_scheme(place):
    assert f"Cannot serve {place.removeprefix('docs=')}:" in run("ls", place).stderr


@pytest.mark.parametrize(
    "command", [["ls", "."], ["search", "a", "."], ["check", "."], ["clients"], ["ls", "é😀"]]
)
def test_output_survives_a_console_that_lacks_its_characters(docs, command):
    make(docs, {"é😀.txt": "a é😀"})
    done = run(
        *command, cwd=docs, env={**os.environ, "PYTHONIOENCODING": "cp932"}, errors="replace"
    )
    assert "Traceback" not in done.stderr and (done.stdout or "Cannot serve" in done.stderr)


@pytest.mark.parametrize("code_page", ["cp932", "cp1252"])
def test_piped_messages_are_utf8_in_any_code_page(docs, code_page):
    done = run("ls", "é資料", cwd=docs, env={**os.environ, "PYTHONIOENCODING": code_page})
    assert "Cannot serve é資料:" in done.stderr


def test_a_batch_files_arguments_are_quoted_against_cmd():
    argv = [r"C:\Program Files\npx.cmd", "-y", "http://h/?a=1&b=2", '{"a":"|"}', "C:\\a b\\", ""]
    assert batch_line(argv) == (
        r'"C:\Program Files\npx.cmd" -y "http://h/?a=1&b=2" "{""a"":""|""}" "C:\a b\\" ""'
    )
    with pytest.raises(SetupError, match="line break"):
        batch_line(["npx.cmd", "a\nb"])
