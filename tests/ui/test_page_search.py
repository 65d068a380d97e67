"""Search in the page: passages, hits, errors, and files that change afterwards."""

import pytest
from harness import make
from page_actions import press
from playwright.sync_api import expect

pytestmark = pytest.mark.xdist_group("ui")
GUIDE = "# Guide\n\n## Setup\n\nInstall it.\n\n## Keys\n\nRotate the signing keys every month.\n"


def search(page, query):
    page.get_by_role("searchbox").fill(query)


def test_a_question_gives_a_passage_that_opens_at_its_place(visit, docs):
    page = visit(make(docs, {"my notes/guide [1].md": GUIDE, "other.md": "# Lunch\n\nSoup.\n"}))
    search(page, "how often are keys rotated?")
    passage = page.get_by_role("region", name="Passages").get_by_role("link")
    expect(passage).to_contain_text("guide [1].md:9 docs/my notes")
    expect(passage).to_contain_text("Guide › Keys")
    expect(page.locator(".summary")).to_contain_text("No exact match")
    passage.click()
    expect(page.locator(".marked")).to_have_text("Rotate the signing keys every month.")


def test_many_hits_come_beside_passages_and_page_on(visit, docs):
    page = visit(make(docs, {"a.md": GUIDE + "\nSome keys are old.\n" * 230}))
    search(page, '"keys"')
    hits = page.get_by_role("region", name="Exact matches").get_by_role("link")
    expect(hits).to_have_count(200)
    expect(page.get_by_role("region", name="Passages")).to_be_visible()
    expect(page.locator(".summary")).to_contain_text("first 200 of 232 matching lines")
    press(page, "Search on")
    expect(hits).to_have_count(232)


def test_a_bad_pattern_is_an_error(visit, docs):
    page = visit(make(docs, {"a.txt": "text"}))
    press(page, "Regular expression")
    search(page, "a(")
    expect(page.locator("#list").get_by_role("alert")).to_contain_text("The search failed")
    expect(page.locator("#list")).not_to_contain_text("No match")


@pytest.mark.parametrize("filler", ["", "padding text\n" * 90_000], ids=["short", "long"])
def test_a_hit_follows_its_line_and_says_when_it_is_gone(visit, docs, filler):
    page = visit(make(docs, {"a.txt": f"one\nneedle\n{filler}"}))
    search(page, "needle")
    expect(page.locator(".item mark")).to_have_text(["needle"])
    make(docs, {"a.txt": f"new\nneedles\none\nneedle\n{filler}"})
    page.get_by_role("region", name="Exact matches").get_by_role("link").last.click()
    expect(page.locator(".marked")).to_have_attribute("data-line", "4")
    make(docs, {"a.txt": f"new\nneedles\none\nthread\n{filler}"})
    expect(page.locator(".stale")).to_contain_text("changed since the search")
    expect(page.locator(".marked")).to_have_count(0)


def test_a_hit_in_escaped_json_is_not_taken_for_a_change(visit, docs):
    page = visit(make(docs, {"a.jsonl": '{"a": 1}\n{"name": "\\u6771\\u4eac \\"x\\""}\n'}))
    search(page, "東京")
    page.get_by_role("region", name="Exact matches").get_by_role("link").click()
    expect(page.locator(".marked")).to_have_attribute("data-line", "2")
