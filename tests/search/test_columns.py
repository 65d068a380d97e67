"""A hit on a table's row names its column."""

import csv
import io
import random
import re

import documents
import pytest
from harness import make, run

from readroom.formats.documents import markdown

NAMES = ["id", "品名", "note"]
FILLERS = ["", "a,b", 'a "b"', "a|b", "a\tb", "a\nb", "x " * 400, r"\u53e4 " * 300]


def delimited(rows, delimiter, codec):
    csv.writer(out := io.StringIO(), delimiter=delimiter).writerows(rows)
    return out.getvalue().encode(codec)


WRITERS = {
    "a.csv": lambda rows: delimited(rows, ",", "utf-8-sig"),
    "b.csv": lambda rows: delimited(rows, ";", "utf-8"),
    "a.tsv": lambda rows: delimited(rows, "\t", "utf-16"),
    "a.md": lambda rows: ("| x | y |\n|---|---|\n\n" + markdown.table(rows)).encode(),
    "a.xlsx": documents.xlsx,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_hit_names_its_column(serve, tmp_path, name):
    rng, rows, expected = random.Random(1), [NAMES], []
    for _ in range(30):
        rows.append([rng.choice(FILLERS) + "." for _ in NAMES])
        rows[-1][at := rng.randrange(3)] += "needle"
        expected.append(NAMES[at])
    (tmp_path / name).write_bytes(WRITERS[name](rows))
    found = serve(tmp_path / name).joined("search_resources", query="needle")
    assert re.findall(r"column (\w+)\): ", found) == expected


def test_a_hit_far_into_a_csv_file_names_its_column(serve, tmp_path):
    make(tmp_path, {"a.csv": "id,note\n" + f"1,{'x' * 500}\n" * 10_000 + "2,needle\n"})
    found = serve(tmp_path / "a.csv").joined("search_resources", query="needle")
    assert ":10002 (column note): 2,needle" in found


def test_the_terminal_prints_a_csv_hit_without_a_column(tmp_path):
    make(tmp_path, {"a.csv": "id,note\n1,needle\n"})
    assert "a.csv:2: 1,needle" in run("search", "needle", tmp_path).stdout
