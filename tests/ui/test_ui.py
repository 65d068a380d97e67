"""`readroom ui` as a real process: its API over sockets, and its page in headless Chromium."""

import base64
import contextlib
import json
import os
import random
import shutil
import socket
import sqlite3
import sys

import pytest
from harness import READROOM, ROOT, make, run
from page_actions import append, press, row
from playwright.sync_api import expect

pytestmark = pytest.mark.xdist_group("ui")
PICTURE = ROOT / "examples/novel/stories/umbrella-en/images/intro.png"


def test_data_needs_the_token_and_the_pages_own_host_and_origin(ui, docs):
    server = ui(docs)
    assert server.post("start", {})[0] == 200
    assert server.post("start", {}, authorization="")[0] == 401
    assert server.post("token", {}, authorization="Bearer None")[0] == 401
    assert server.post("start", {}, host="other.invalid")[0] == 421
    assert server.post("start", {}, origin=f"http://127.0.0.1:{server.port + 1}")[0] == 403
    server.process.terminate()
    assert server.token not in server.process.stderr.read()


def test_malformed_arguments_are_refused(ui, docs):
    server = ui(docs)
    assert server.post("start", [])[0] == 400
    assert "takes uri, line, count" in server.ask("lines", uri=3)["error"]


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in browser is `echo`")
def test_the_browsers_command_line_holds_a_ticket_that_works_once(ui, docs):
    server = ui(docs, flags=(), env={**os.environ, "BROWSER": "echo"})
    ticket = "Bearer " + server.process.stdout.readline().strip().partition("ticket=")[2]
    assert server.post("start", {}, authorization=ticket)[0] == 401
    assert server.token in server.post("token", {}, authorization=ticket)[1]
    assert server.post("token", {}, authorization=ticket)[0] == 401


def test_a_taken_port_is_one_clear_error(ui, docs):
    ended = run("ui", "--no-open", "--port", str(ui(docs).port), docs)
    assert ended.returncode == 2
    assert "Choose another port" in ended.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_windows_match_a_log_that_grows_and_is_rewritten(ui, docs, encoding):
    server, rng, uri, text = ui(docs), random.Random(8), "room://docs/a.log", ""
    for turn in range(10):
        if turn % 5 == 0:
            text = ""
            (docs / "a.log").write_bytes("\ufeff".encode(encoding))
        count = rng.choice([1, 30, 15_000])
        added = "".join(f"行 {rng.random()}\r\n" for _ in range(count)) + rng.choice(["", "half"])
        append(docs / "a.log", added.encode(encoding))
        text += added
        lines = text.splitlines()
        assert server.ask("preview", uri=uri)["total"] == len(lines)
        for line in (1, rng.randint(1, len(lines)), len(lines), len(lines) + 1):
            found = server.ask("lines", uri=uri, line=line, count=5)["lines"]
            assert found == lines[line - 1 : line + 4]


def test_every_flat_uri_is_in_the_tree_once(ui, scripted):
    rng = random.Random(8)
    starts, steps = ["a://", "a:///", "urn:", "", "b://h/"], ["x", "y", "/", "/", "?q=/", "%2F"]
    uris = {
        rng.choice(starts) + "".join(rng.choices(steps, k=rng.randint(1, 4))) for _ in range(150)
    }
    server = ui("--", *scripted(resources=[{"uri": one, "name": one} for one in uris], page=7))
    name = json.loads(server.post("start", {})[1])["servers"][0]["name"]

    def below(folder):
        for found in server.ask("rows", name, folder=folder)["rows"]:
            yield from [found["uri"]] if "uri" in found else ()
            yield from below(found["folder"]) if "folder" in found else ()

    assert sorted(below("")) == sorted(uris)


def test_a_database_in_a_folder_opens_into_its_tables(ui, docs):
    with contextlib.closing(sqlite3.connect(docs / "shop.db")) as database:
        database.execute("create table orders (id integer primary key)")
    server = ui(docs)
    (file,) = server.ask("rows", folder="room://docs/")["rows"]
    (table,) = server.ask("rows", folder=file["folder"])["rows"]
    assert table == {"name": "orders", "uri": "room://docs/shop.db/orders"}
    assert "id" in server.ask("preview", uri=table["uri"])["text"]


def test_each_kind_of_file_has_its_preview(visit, docs):
    files = {"在庫.md": "# 在庫\n\n- **one**", "a.json": '{"id":12345678901234567890}', "empty": ""}
    make(docs, files | {"a.csv": '品名,数\r\n"りんご, 赤",3\r\n'.encode("cp932")})
    shutil.copy(PICTURE, docs / "a.png")
    page = visit(docs)
    row(page, "a.csv").click()
    expect(page.locator("td")).to_have_text(["りんご, 赤", "3"])
    row(page, "a.json").click()
    expect(page.locator(".json")).to_contain_text('"id": 12345678901234567890')
    row(page, "a.png").click()
    expect(page.locator(".picture")).not_to_have_js_property("naturalWidth", 0)
    row(page, "empty").click()
    expect(page.locator("main")).to_contain_text("This resource is empty")
    row(page, "在庫.md").click()
    page.reload()
    expect(page.locator(".prose li strong")).to_have_text("one")


def test_a_resources_mention_is_copied(visit, docs):
    page = visit(make(docs, {"在庫.md": "# 在庫"}))
    row(page, "在庫.md").click()
    press(page, "Copy mention")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == "@readroom:room://docs/%E5%9C%A8%E5%BA%AB.md"


def test_the_open_resource_and_the_tree_update_by_themselves(visit, docs):
    make(docs, {"a.txt": "before"})
    page = visit(docs)
    row(page, "a.txt").click()
    expect(page.locator(".line")).to_have_text("before")
    make(docs, {"a.txt": "afterwards", "b.txt": ""})
    expect(page.locator(".line")).to_have_text("afterwards")
    expect(row(page, "b.txt")).to_be_visible()
    (docs / "a.txt").unlink()
    expect(page.get_by_role("alert")).to_contain_text("was not found")
    expect(row(page, "a.txt")).to_have_count(0)


def test_a_long_log_jumps_scrolls_and_follows(visit, docs):
    make(docs, {"a.log": "".join(f"entry {n}\n" for n in range(1, 600_001))})
    page = visit(docs)
    row(page, "a.log").click()
    page.get_by_label("Go to line").fill("500,000")
    page.keyboard.press("Enter")
    expect(page.locator(".marked")).to_have_text("entry 500000")
    page.locator(".lines").evaluate("element => element.scrollTop = 0")
    expect(page.locator(".line").first).to_have_text("entry 1")
    press(page, "Follow")
    append(docs / "a.log", b"fresh\n")
    expect(page.locator('[data-line="600001"]')).to_have_text("fresh")
    expect(page.locator('[data-line="600001"]')).to_be_in_viewport()
    assert page.locator(".line").count() < 100
    append(docs / "a.log", b"padding\n" * 200_000)
    press(page, "As seen by")
    expect(page.locator(".sides .badge")).to_have_text(["Only an overview", "Arrives in pages"])


def test_the_keyboard_reaches_the_end_of_a_large_folder(visit, docs):
    make(docs, {f"f{n:04}.txt": f"top\nword{n}." for n in range(1500)})
    page = visit(docs)
    expect(page.locator(".count")).to_have_text("1,500")
    expect(page.locator(".note")).to_have_count(0)
    assert page.get_by_role("treeitem").count() < 100
    for key in ("Escape", "End", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("f1499.txt")


def test_the_keyboard_opens_a_search_hit(visit, docs):
    page = visit(make(docs, {f"f{n:04}.txt": f"top\nword{n}." for n in range(100)}))
    row(page, "f0000.txt").click()
    expect(page.locator("h1")).to_have_text("f0000.txt")
    page.keyboard.type("/word77.")
    expect(page.locator(".item mark")).to_have_text(["word77."])
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".marked")).to_have_text("word77.")


def test_a_template_is_completed_and_read_in_a_narrow_window(visit, docs):
    make(docs, {"guide.txt": "found", "other.txt": ""})
    page = visit(docs)
    page.set_viewport_size({"width": 380, "height": 700})
    press(page, "Templates")
    page.locator(".item").click()
    page.get_by_label("path").fill("gu")
    expect(page.locator("option")).to_have_count(1)
    page.get_by_label("path").fill(page.locator("option").get_attribute("value"))
    press(page, "Read")
    expect(page.locator(".line")).to_have_text("found")
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_tools_are_searched_in_a_narrow_window(visit, docs):
    page = visit(make(docs, {"guide.txt": "found"}))
    page.set_viewport_size({"width": 380, "height": 700})
    row(page, "guide.txt").click()
    press(page, "‹ Browse")
    press(page, "Tools")
    page.get_by_role("searchbox").fill("tail")
    expect(page.locator(".item span")).to_have_text(["read_resource"])


def test_a_search_shows_its_totals_and_what_it_left_out(visit, docs):
    page = visit(make(docs, {"a.txt": "hit\n" * 250, "b.png": PICTURE.read_bytes()}))
    page.get_by_role("searchbox").fill("hit")
    summary = page.locator(".summary")
    expect(summary).to_contain_text('first 200 of 250 matching lines for "hit"; searched 1')
    expect(summary).to_contain_text("videos (1): room://docs/b.png")
    press(page, "Search on")
    expect(summary.last).to_contain_text("201 to 250 of 250")
    page.get_by_role("searchbox").fill("a|z")
    expect(summary.first).to_contain_text("If it is a pattern")


def test_a_failed_server_leaves_the_others_working(visit, scripted, docs, tmp_path):
    make(docs, {"a.txt": "before"})
    commands = {
        "broken": [sys.executable, "-c", "raise SystemExit('no database')"],
        "files": [*READROOM, "serve", docs],
        "plain": scripted(
            resources=[{"uri": "x://long", "name": "long"}, {"uri": "x://gone", "name": "gone"}],
            contents={"x://long": [{"uri": "x://long", "text": "some words\n" * 30_000}]},
        ),
    }
    servers = {key: {"command": c[0], "args": list(map(str, c[1:]))} for key, c in commands.items()}
    make(tmp_path, {"mcp.json": json.dumps({"mcpServers": servers})})
    page = visit("--config", tmp_path / "mcp.json")
    row(page, "broken failed").click()
    expect(page.get_by_role("alert")).to_contain_text("no database")
    row(page, "a.txt").click()
    expect(page.locator(".line")).to_have_text("before")
    make(docs, {"a.txt": "afterwards", "b.txt": ""})
    expect(page.locator(".line")).to_have_text("afterwards")
    expect(row(page, "b.txt")).to_be_visible()
    row(page, "long").click()
    press(page, "As seen by")
    page.get_by_label("Client").select_option("codex")
    expect(page.locator(".sides .badge")).to_have_text(["Over its limit", "Arrives in pages"])
    press(page, "Check")
    expect(page.locator(".finding", has_text="x://gone").first).to_be_visible()


def test_hostile_looking_names_and_content_stay_text(visit, scripted):
    with socket.create_server(("127.0.0.1", 0)) as bystander:
        away = f"http://127.0.0.1:{bystander.getsockname()[1]}/fetched"
        markup = f'<img src="{away}" onerror="window.ran=1"><script>window.ran=1</script>'
        svg = (
            '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="top.ran=1">'
            f'<script>top.ran=1</script><image href="{away}"/></svg>'
        )
        items = {
            "md": ("text/markdown", f"{markup}\n\n![p]({away}) [go]({away}) [j](javascript:ran=1)"),
            "html": ("text/html", markup),
            "csv": ("text/csv", f"a\n{markup}"),
            "json": ("application/json", json.dumps({markup: markup})),
            "svg": ("image/svg+xml", svg),
        }
        command = scripted(
            resources=[{"uri": f"x://{key}", "name": f"{key} {markup}"} for key in items],
            contents={
                f"x://{key}": [{"uri": f"x://{key}", "mimeType": kind, "text": text}]
                for key, (kind, text) in items.items()
            },
            tools=[{"name": markup, "description": markup, "inputSchema": {"type": "object"}}],
        )
        page = visit("--", *command)
        for key in items:
            row(page, f"{key} {markup}").click()
            expect(page.locator("h1")).to_have_text(key)
            if key != "svg":
                expect(page.locator(".body")).to_contain_text("<script>window.ran=1</script>")
                assert not page.locator("main :is(img, script, [href])").count()
        expect(page.locator(".picture")).to_have_js_property("naturalWidth", 9)
        assert base64.b64encode(svg.encode()).decode() in page.get_attribute(".picture", "src")
        press(page, "Tools")
        page.locator(".item").last.click()
        expect(page.locator(".description")).to_have_text(markup)
        assert page.evaluate("window.ran") is None
        bystander.setblocking(False)
        with pytest.raises(BlockingIOError):
            bystander.accept()
