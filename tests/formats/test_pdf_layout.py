"""A PDF reads as it is printed, whatever order its text was drawn in."""

import random

import documents
import pytest

from readroom.formats.documents import convert

PROSE = [
    "the gateway checks each token when a",
    "request comes in and then passes the",
    "call to the service that owns a path",
    "while a second worker writes down in",
    "the audit log who asked for what and",
    "how long the whole answer took them.",
]
TABLE = [["Part", "Stock", "Price"], ["Bolt", "", "12"], ["Nut", "40", ""], ["Washer", "7", "30"]]


def read(*pages, drawing=""):
    markdown = convert("pdf", documents.placed_pdf(pages, drawing=drawing)).markdown
    return [line for line in markdown.splitlines() if line and not line.startswith(("<!", "| ---"))]


def column(texts, x=50, y=700):
    return [(x, y - 14 * n, 10, text) for n, text in enumerate(texts) if text]


def cells(rows):
    return [
        run for n, one in enumerate(zip(*rows, strict=True)) for run in column(one, 50 + 100 * n)
    ]


def markdown(rows):
    return [f"| {' | '.join(row)} |" for row in rows]


def grid(xs, ys, style="{} {} {} {} re f"):
    rules = [(xs[0], y, xs[-1] - xs[0], 0.5) for y in ys]
    rules += [(x, ys[-1], 0.5, ys[0] - ys[-1]) for x in xs]
    return " ".join(style.format(*rule) for rule in rules)


@pytest.mark.parametrize("drawing", ["", grid([45, 145, 245, 345], range(711, 654, -14))])
@pytest.mark.parametrize("seed", range(5))
def test_a_table_keeps_its_rows_and_empty_cells_in_any_drawing_order(seed, drawing):
    page = cells(TABLE)
    random.Random(seed).shuffle(page)
    assert read(page, drawing=drawing) == markdown(TABLE)


@pytest.mark.parametrize(
    "drawing",
    [
        grid([45, 145, 245], [711, 697, 669]),
        "45 711 m 245 711 l 245 669 l 45 669 l h 45 697 m 245 697 l 145 711 m 145 669 l S",
        "0.8 g 45 697 100 14 re f 145 697 100 14 re f 45 669 100 28 re f 145 669 100 28 re f",
    ],
    ids=["thin rectangles", "strokes", "shading"],
)
def test_wrapped_cells_in_a_ruled_table_are_one_row(drawing):
    page = cells([["Name", "Use"], ["Access", "Signs"], ["Token", "In"]])
    assert read(page, drawing=drawing) == markdown([["Name", "Use"], ["Access Token", "Signs In"]])


def test_merged_cells_are_marked():
    page = cells([["Part", "Sales", ""], ["", "May", "June"], ["Bolt", "10", "20"]])
    drawing = grid([45, 145, 345], [711, 683, 669]) + " 145 697 200 .5 re f 245 669 .5 28 re f"
    wanted = [["Part", "Sales", "←"], ["Part", "May", "June"], ["Bolt", "10", "20"]]
    assert read(page, drawing=drawing) == markdown(wanted)


def test_rows_of_numbers_in_one_ruled_box_stay_apart():
    rows = [["Part", "Stock"], ["Bolt", "10"], ["Nut", "20"]]
    assert read(cells(rows), drawing=grid([45, 145, 245], [711, 697, 669])) == markdown(rows)


def test_a_wrapped_label_in_an_unruled_table_stays_with_its_numbers():
    page = cells([["Part", "Stock"], ["Bolts with", ""], ["washers", "10"], ["Nuts", "20"]])
    assert read(page) == markdown([["Part", "Stock"], ["Bolts with washers", "10"], ["Nuts", "20"]])


def test_two_columns_are_read_in_turn_and_are_no_table():
    page = sorted(column(PROSE[:3]) + column(PROSE[3:], x=260), key=lambda run: -run[1])
    assert read(page) == [" ".join(PROSE)]


def test_a_list_and_aligned_code_are_no_tables():
    items = column(["1.", "2.", "3."]) + column(["Unpack it", "Plug it in", "Wait"], x=75)
    assert read(items) == ["1. Unpack it", "2. Plug it in", "3. Wait"]
    code = column(["int", "char", "long"]) + column(["count;", "name;", "size;"], x=100)
    assert read(code) == ["int  count;", "char  name;", "long  size;"]


def test_scattered_text_is_marked_as_uncertain():
    page = [
        (50 + 35 * n + 130 * m, 700 - 14 * n, 10, "a label here") for n in range(5) for m in (0, 1)
    ]
    assert read(page)[-1] == "[The layout above is uncertain. ?page=1 shows it.]"


def test_vertical_text_is_read_from_the_right_and_tier_by_tier():
    text = "".join(map(chr, range(0x4E00, 0x4E00 + 14 * 6)))
    # A lone character with no glyph, as in a font that the machine lacks.
    shown = (
        f"BT /F 10 Tf {400 - 16 * (n // 14 % 3)} {700 - 10 * (n % 14) - 170 * (n // 42)} Td "
        f"<{ord(one):04x}> Tj ET"
        for n, one in enumerate(text)
    )
    assert read([], [(50, 50, 10, text)], drawing=" ".join(shown))[0] == text


def test_overprinted_text_is_read_once():
    page = [(50, 700, 10, "Yield 54.5 bushels"), (50, 600, 10, "far below it")]
    page += [(50.3, 700, 10, "Yield 54"), (95.3, 700, 10, "5 bushels")]
    assert read(page) == ["Yield 54.5 bushels", "far below it"]


@pytest.mark.parametrize(
    ("end", "start", "wanted"),
    [
        ("AB-", "1234", "AB-1234"),
        ("read-", "only", "read-only"),
        ("Content-", "Type", "Content-Type"),
        ("authen-", "tication", "authentication"),
        ("dry-", "run or a dry-run", "dry-run or"),
        ("version 2", "of it", "version 2 of it"),
    ],
)
def test_a_phrase_that_wraps_is_whole_and_only_real_hyphens_stay(end, start, wanted):
    assert wanted in read(column([f"The manual says that we must use {end}", f"{start} here."]))[0]


def test_a_running_header_is_given_once_and_page_numbers_never():
    pages = [
        [(50, 810, 10, "Acme manual"), (50, 700, 10, f"Text {n}"), (290, 30, 10, f"- {n} -")]
        for n in range(1, 4)
    ]
    assert read(*pages) == ["Acme manual", "Text 1", "Text 2", "Text 3"]


def test_a_footer_whose_number_is_not_the_page_s_stays():
    pages = [[(50, 700, 10, "Invoice"), (50, 30, 10, f"Total {n}")] for n in (70, 12, 45)]
    assert read(*pages)[1::2] == ["Total 70", "Total 12", "Total 45"]


def test_a_table_that_goes_on_over_the_page_keeps_its_header():
    more = [["Pin", "3", "4"], ["Cap", "5", "6"]]
    assert read(cells(TABLE), cells(more)) == markdown([*TABLE, TABLE[0], *more])


@pytest.mark.parametrize("order", [list, sorted], ids=["by column", "by row"])
def test_a_cell_that_nearly_touches_the_next_gets_a_note(order):
    def table(name):
        runs = column(["Part", "Bolt", name, "Nut"]) + column(["Use", "Roof", "Door", "Gate"], 100)
        runs += column(["Stock", "12", "40", "70"], 200)
        return read(runs if order is list else sorted(runs, key=lambda run: -run[1]))[-1]

    assert "uncertain" in table("Hexagonal")
    assert "uncertain" not in table("Hex")


def test_rows_under_a_ruled_header_stay_apart():
    rows = [["Part", "Use", "Maker"], ["Bolt", "Roof", "Ito"], ["Nut", "Door", "Abe"]]
    rows.append(["Pin", "Gate", "Oda"])
    assert read(cells(rows), drawing=grid([45, 145, 245, 345], [711, 697, 655])) == markdown(rows)


def test_ranges_and_a_rule_beside_them_leave_rows_and_columns_apart():
    rows = [["Part", "Price", "Note"], ["Bolt", "1 ~ 2", "Old"], ["Nut", "3 ~ 4", "New"]]
    drawing = grid([45, 245, 345], [711, 697, 669]) + " 245 683 100 .5 re f"
    assert read(cells(rows), drawing=drawing) == markdown(rows)
