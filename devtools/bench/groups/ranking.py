"""Questions as typed, through `search_resources`, beside qmd's keyword search."""

import contextlib
import functools
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from devtools.bench import programs, question_sets
from devtools.bench.client import Client
from devtools.bench.question_sets import Question
from devtools.bench.rows import Figures, Row, Target
from devtools.bench.work import Work, run

_QMD = "@tobilu/qmd"


class Result(NamedTuple):
    question: Question
    pages: list[str]  # In the order shown.
    text: str


@functools.cache
def _ours(work: Work, name: str) -> list[Result]:
    folder, questions = question_sets.load(work, name)
    page = re.compile(rf"^room://{folder.name}/(\S+?):\d", re.MULTILINE)
    command, results = programs.serve(work, folder), []
    with _empty_folder("READROOM_CACHE_DIR"):
        run(programs.readroom(work), "index", folder)
        with Client(command) as client:
            for question in questions:
                text = client.call("search_resources", query=question.text)
                results.append(Result(question, page.findall(text), text))
    return results


@functools.cache
def _qmd(work: Work, name: str) -> list[Result]:
    """Only `qmd search` is run, which needs no model."""
    folder, questions = question_sets.load(work, name)
    node, library = programs.node_server(work, _QMD)
    qmd, results = (node, Path(library).parent / "cli" / "qmd.js"), []
    with _empty_folder("XDG_CACHE_HOME", "QMD_CONFIG_DIR") as home:
        run(*qmd, "collection", "add", folder, "--name", "docs", cwd=home)
        for question in questions:
            hits = json.loads(run(*qmd, "search", "--json", "-n", 5, "--", question.text, cwd=home))
            pages = [hit["file"].removeprefix("qmd://docs/") for hit in hits]
            results.append(Result(question, pages, "\n".join(hit["snippet"] for hit in hits)))
    return results


@contextlib.contextmanager
def _empty_folder(*variables: str) -> Iterator[str]:
    """Point these environment variables at a new folder, so that no index of the user's is used."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, dict.fromkeys(variables, folder)),
    ):
        yield folder


def _has_page(within: int, result: Result) -> bool:
    return result.question.page in list(dict.fromkeys(result.pages))[:within]


def _has_answer(result: Result) -> bool:
    return any(answer in result.text[:2000] for answer in result.question.answers)


def _row(row: str, title: str, name: str, is_right: Callable[[Result], bool], least: int) -> Row:
    def measure(work: Work) -> Figures:
        both = _ours(work, name), _qmd(work, name)
        ours, theirs = (100 * sum(map(is_right, results)) / len(results) for results in both)
        return Figures(ours, theirs, "`qmd search`", "%", f"{len(both[0])} questions")

    return Row(row, title, Target(f"at least {least}%", lambda got: got.ours >= least), measure)


_FIRST, _FIVE = functools.partial(_has_page, 1), functools.partial(_has_page, 5)
ROWS = [
    _row("rank-first", "Docker's docs: right page first", "report", _FIRST, 60),
    _row("rank-five", "Docker's docs: right page in the first five", "report", _FIVE, 85),
    _row("rank-tuned-first", "The half used for tuning: first", "tune", _FIRST, 60),
    _row("rank-tuned-five", "The half used for tuning: in the first five", "tune", _FIVE, 85),
    _row("rank-jsquad", "JSQuAD: answer in the first 2,000 characters", "jsquad", _has_answer, 92),
    _row("rank-xquad", "XQuAD: answer in the first 2,000 characters", "xquad", _has_answer, 92),
]
