"""Moving around the page: the tree, the keyboard, history, and a text that changes."""

from harness import make
from page_actions import append, press, row
from playwright.sync_api import expect


def test_a_folder_and_a_file_are_two_rows(visit, docs, tmp_path):
    page = visit(make(docs, {"a.txt": ""}), make(tmp_path / "logs", {"app.log": "x"}) / "app.log")
    expect(page.locator('[aria-level="2"]')).to_have_text(["docs", "app.log"])
    row(page, "app.log").click()
    expect(page.locator(".line")).to_have_text("x")


def test_numbers_in_names_sort_by_value(visit, docs):
    names = ["第2章.md", "第９章.md", "第10章.md"]
    page = visit(make(docs, dict.fromkeys(names, "")))
    expect(page.locator('[aria-level="3"]')).to_have_text(names)


def test_a_name_with_spaces_and_brackets_is_readable_with_its_folder(visit, docs):
    page = visit(make(docs, {"old plans/Q1 [draft].txt": "x"}))
    row(page, "Q1 [draft].txt").click()
    expect(page.locator("h1")).to_have_text("Q1 [draft].txt")
    expect(page.locator(".uri")).to_have_text("room://docs/old plans/Q1 [draft].txt")


def test_a_double_click_leaves_a_folder_open(visit, docs):
    page = visit(make(docs, {"sub/a.txt": "", "b.txt": ""}))
    for _ in range(2):
        row(page, "sub").dblclick()
        expect(row(page, "a.txt")).to_be_visible()


def test_an_empty_folder_leaves_the_tree_when_it_is_removed(visit, docs):
    (make(docs, {"a.txt": ""}) / "empty").mkdir()
    page = visit(docs)
    expect(row(page, "empty")).to_be_visible()
    (docs / "empty").rmdir()
    expect(row(page, "empty")).to_have_count(0)


def test_reload_and_a_new_tab_keep_open_folders(visit, docs):
    page = visit(make(docs, {"one/a.txt": "first", "two/b.txt": ""}))
    for name in ("two", "one", "a.txt"):
        row(page, name).click()
    page.reload()
    other = page.context.new_page()
    other.goto(page.url)
    for tab in (page, other):
        expect(tab.locator(".line")).to_have_text("first")
        expect(row(tab, "b.txt")).to_be_visible()


def test_back_and_reload_keep_a_search_and_a_form(visit, docs):
    page = visit(make(docs, {"sub/a.txt": "needle", "b.txt": "other"}))
    page.get_by_role("searchbox").fill("needle")
    page.locator(".item").first.click()
    expect(page.locator(".line")).to_have_text("needle")
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("needle")
    page.keyboard.press("Escape")
    expect(row(page, "a.txt")).to_have_attribute("aria-selected", "true")
    press(page, "Templates")
    page.locator(".item").click()
    page.get_by_label("path").fill("b.txt")
    press(page, "Read")
    expect(page.locator(".line")).to_have_text("other")
    page.get_by_role("button", name="Resources").click()
    page.go_back()
    expect(page.get_by_label("path")).to_have_value("b.txt")
    expect(page.get_by_role("button", name="Templates")).to_have_attribute("aria-pressed", "true")


def test_the_keyboard_opens_and_scrolls_a_preview_on_a_fresh_page(visit, docs):
    page = visit(make(docs, {"a.md": "words\n\n" * 300 + "## Last"}))
    expect(row(page, "a.md")).to_be_visible()
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".prose")).to_be_visible()
    for key in ("ArrowRight", "End"):
        page.keyboard.press(key)
    expect(page.locator(".prose").get_by_text("Last")).to_be_in_viewport()


def test_an_append_keeps_the_selection(visit, docs):
    page = visit(make(docs, {"short.log": "entry\n", "long.log": "entry\n" * 5000}))
    for name in ("short.log", "long.log"):
        row(page, name).click()
        expect(page.locator("h1")).to_have_text(name)
        page.locator('[data-line="1"] span').select_text()
        facts = page.locator(".facts").inner_text()
        append(docs / name, b"more\n")
        expect(page.locator(".facts")).not_to_have_text(facts)
        expect(page.locator('[data-line="2"]')).to_be_visible()
        assert page.evaluate("getSelection().toString()") == "entry"


def test_a_match_far_to_the_right_is_in_view(visit, docs):
    page = visit(make(docs, {"a.log": "entry\n" * 5000 + "word " * 900 + "needle\n"}))
    page.get_by_role("searchbox").fill("needle")
    page.locator(".item", has=page.locator("mark")).first.click()
    expect(page.locator(".marked mark")).to_be_in_viewport()


def test_a_rotated_log_keeps_its_old_lines_above_a_mark(visit, docs):
    page = visit(make(docs, {"app.log": "1\n"}) / "app.log")
    row(page, "app.log").click()
    expect(page.locator(".line")).to_have_text("1")
    (docs / "app.log").rename(docs / "app.log.1")
    append(docs / "app.log.1", b"2\n")
    append(docs / "app.log", b"3\n")
    expect(page.locator(".line")).to_have_text(["1", "2", "The log was rotated", "3"])


def test_check_runs_again_while_its_report_is_open(visit, scripted):
    page = visit("--", *scripted())
    page.locator("#check").click()
    expect(page.get_by_text("In each client")).to_be_visible()
    with page.expect_request("**/api/check"):
        page.locator("#check").click()
