"""Which lines are headings, and what their titles are."""

import pytest

from readroom.formats.outline import headings


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_markdown_headings_are_found_outside_front_matter_fences_and_comments(line_end):
    text = (
        "---\n# yaml comment\ntitle: x\n---\n# One\n````sh\n```\n# no\n````\n<!--\n# no\n-->\n"
        "Two\n---\n\n---\n- item\n---\n1. ~~~\n   # no\n   ~~~\n#hashtag\n\nThree\n===\n"
    )
    found = headings(text.replace("\n", line_end), "a.md")
    assert found == [(5, 1, "One"), (13, 2, "Two"), (24, 1, "Three")]


@pytest.mark.parametrize(
    ("written", "title"),
    [
        ('Limits<a name="limits"></a> ##', "Limits"),
        (r"max\_size \(bytes\) {#size}", "max_size (bytes)"),
        ("[**Q&amp;A**](http://x) on `__init__` and `<a>`", "Q&A on __init__ and <a>"),
        ("C# and snake_case_name of List<T>", "C# and snake_case_name of List<T>"),
    ],
)
def test_a_title_loses_its_markup_and_nothing_else(written, title):
    assert headings(f"## {written}\n", "a.md") == [(1, 2, title)]


def test_restructured_text_ranks_styles_by_first_use():
    text = "=====\n Top\n=====\n\n:mod:`a`\n========\n\n----\n\nB\n~~~~\n\nC\n====\n"
    assert headings(text, "a.rst.txt") == [(1, 1, "Top"), (5, 2, "a"), (10, 3, "B"), (13, 2, "C")]


def test_html_headings_are_found_outside_scripts():
    text = '<script>"<h1>no</h1>"</script>\n<H2 id=a>A &lt;b&gt;\n<i>c</i><a href="#a">¶</a></H2>'
    assert headings(text, "a.html") == [(2, 2, "A <b> c")]


def test_a_comment_in_code_is_no_heading():
    assert headings("# comment\n", "a.py") == []
