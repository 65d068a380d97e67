"""Made-up secrets are planted in every format, and no part of one arrives by any route."""

import base64
import gzip
import json
import random
import re
import sqlite3
import string
import sys

import documents
import pytest
from harness import READROOM, Client, Refused, make, run
from routes import answer

from readroom.core.source import MemoryBody
from readroom.formats.masking import NOTE, MaskedBody

_random = random.Random(7)
PASSWORD, _TAIL = ("".join(_random.choices(string.ascii_letters + "2468", k=n)) for n in (20, 36))
TOKEN = "gh" + "p_" + _TAIL
PARTS = [secret[at : at + 6] for secret in (PASSWORD, _TAIL) for at in range(len(secret) - 5)]
LINES = ["障害の記録です marker", f"password: {PASSWORD}", f"marker sent {TOKEN} today"]
TEXT = "\n".join(LINES) + "\n"
ROWS = [["user", "note", "password"], *([f"u{n}", 'a, "b"', PASSWORD] for n in range(3000))]
CSV = "user,note,password\r\n" + f'u,"a,\n""b""",{PASSWORD}\r\n' * 4000


def planted():
    coloured = f"marker \x1b[1mpassword\x1b[0m=\x1b[31m{PASSWORD}\x1b[0m {TOKEN}\n"
    return {
        **{f"{codec}.txt": TEXT.encode(codec) for codec in ("utf-8", "cp932", "iso2022_jp")},
        **{f"{codec}.txt": TEXT.encode(codec) for codec in ("utf-16", "utf-16-be", "euc_jp")},
        "mixed.log": b"marker\r\n" * 3 + TEXT.encode("utf-16-le"),
        "colour.log": coloured,
        "long.json": json.dumps([{"pad": "x" * 997, "password": PASSWORD}] * 140),
        "users.csv": CSV,
        "wide.tsv": f"名前\tパスワード\n山田\t{PASSWORD}\n".encode("utf-16"),
        "a.svg": f'<svg xmlns="http://www.w3.org/2000/svg"><text>{TOKEN}</text></svg>',
        "a.bin": bytes(300) + TOKEN.encode() + bytes(range(256)) + TOKEN.encode("utf-16-le"),
        "a.bin.gz": gzip.compress(bytes(range(256)) + b" " + TOKEN.encode()),
        "a.log.gz": gzip.compress(TEXT.encode()),
        "a.pdf": documents.pdf(["marker", LINES[1]]),
        "a.docx": documents.docx(LINES),
        "a.pptx": documents.pptx([("marker", LINES[1])]),
        "a.xlsx": documents.xlsx(ROWS),
        "a.ipynb": documents.notebook([f'password = "{PASSWORD}"']),
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = make(tmp_path_factory.mktemp("masking") / "docs", planted())
    database = sqlite3.connect(root / "a.db")
    database.execute(f"CREATE TABLE t (password TEXT DEFAULT '{PASSWORD}', b DEFAULT '{TOKEN}')")
    database.close()
    return root


@pytest.fixture(scope="module")
def client(folder):
    client = Client([*READROOM, "serve", folder])
    client.handshake()
    yield client
    client.close()


def leaks(text):
    return [part for part in PARTS if part in text.replace("\0", "")]


@pytest.mark.parametrize("name", [*planted(), "a.db", "a.db/t"])
def test_no_part_of_a_secret_arrives_by_any_route(client, name):
    uri = f"room://docs/{name}"
    results = client.pages("read_resource", uri=uri)
    assert results[0].is_error or ".bin" in name or NOTE in results[0].text
    results += [client.tool("read_resource", uri=uri, line=line) for line in (-1, 2)]
    results += [client.tool("search_resources", query=".+", regex=True, filter=uri)]
    said = [result.text for result in results]
    for ending in ("", "?raw=1", "?line=2&lines=1"):
        try:
            item = client.read(uri + ending)
        except Refused as error:
            said.append(error.message)
            continue
        data = base64.b64decode(item.get("blob", ""))
        assert not data.startswith((b"PK", b"\x1f\x8b", b"%PDF"))
        said.append(item.get("text", "") + data.decode("latin-1"))
    assert not leaks("".join(said))


@pytest.mark.parametrize(
    ("form", "regex"),
    [("{}", False), ("marker {}", False), ("{}|marker", True), (r"{}|password: \W{{9}}", True)],
)
@pytest.mark.parametrize("secret", [PASSWORD, _TAIL], ids=["password", "token"])
def test_a_right_guess_gives_the_result_of_a_wrong_one(client, secret, form, regex):
    def search(guess):
        arguments = {"query": form.format(guess), "regex": regex}
        said = answer(client, "tools/call", name="search_resources", arguments=arguments)
        return said.replace(guess, "")

    assert search(secret[:8]) == search(secret[:7] + "0")


def test_a_pdf_page_is_refused_only_if_it_holds_a_secret(client):
    assert client.tool("read_resource", uri="room://docs/a.pdf?page=1").images
    refusal = client.tool("read_resource", uri="room://docs/a.pdf?page=2")
    assert refusal.is_error and "--show-secrets" in refusal.text


@pytest.mark.parametrize("codec", ["utf-8", "utf-16", "iso2022_jp"])
@pytest.mark.parametrize("separator", ["\n", " "])
def test_any_read_is_a_slice_of_the_masked_file(codec, separator):
    chance = random.Random(codec)
    token = TOKEN if "2022" in codec else f"\x1b[1m{TOKEN}\x1b[0m"
    words = ("記録" * chance.randrange(60) + f" {token}" for _ in range(1500))
    text = separator.join(words)
    body = MaskedBody(MemoryBody(text.encode(codec)))
    whole = body.read(0, body.size)
    assert re.sub(r"(ghp_)?\*+", "", whole.decode(codec)) == text.replace(TOKEN, "")
    assert len(whole) == body.size
    for _ in range(100):
        offset, length = chance.randrange(body.size), chance.choice([1, 7, 999, 70_000])
        assert body.read(offset, length) == whole[offset : offset + length]


def test_half_a_token_is_masked_and_its_cursor_outlives_the_append(tmp_path):
    for length in (2, 12):
        log = make(tmp_path / "logs", {"a.log": "line\n" * 20_000 + TOKEN[:length]}) / "a.log"
        client = Client([*READROOM, "serve", log])
        try:
            client.handshake()
            assert not leaks(client.tool("read_resource", uri="room://a/a.log", line=-1).text)
            tool, arguments = client.tool("read_resource", uri="room://a/a.log").more
            with log.open("ab") as file:
                file.write(TOKEN[length:].encode() + b"\n")
            assert client.joined(tool, **arguments).endswith("*" * 36 + "\n")
        finally:
            client.close()


def test_the_terminal_says_so_and_show_secrets_turns_masking_off(folder, tmp_path):
    saved = run("read", "utf-8.txt", folder, "--raw", "-o", tmp_path / "copy")
    assert NOTE in saved.stderr and not leaks((tmp_path / "copy").read_text("utf-8"))
    assert run("read", "utf-8.txt", folder, "--lines", 1).stderr == ""
    assert run("read", "utf-8.txt", folder, "--show-secrets").stdout == TEXT


@pytest.mark.parametrize("is_shown", [False, True])
def test_a_room_masks_a_mount_unless_it_shows_secrets(folder, is_shown):
    mount = f"room.mount({str(folder)!r}, show_secrets={is_shown})"
    script = f"import readroom; room = readroom.Room('a'); {mount}; room.run()"
    client = Client([sys.executable, "-c", script])
    try:
        client.handshake()
        assert (PASSWORD in client.read("room://docs/utf-8.txt")["text"]) == is_shown
    finally:
        client.close()


def test_ls_hidden_counts_values_without_showing_them(folder):
    listed = run("ls", "--hidden", folder).stdout
    assert "utf-8.txt  (2 values masked)" in listed and "users.csv  (4,000 values masked)" in listed
    assert not leaks(listed)
