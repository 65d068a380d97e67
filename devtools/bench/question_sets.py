"""Questions with known answers, and the folders that they are asked of."""

import json
import random
from pathlib import Path
from typing import NamedTuple

from devtools.bench.work import Work
from devtools.toolchain import Unavailable

SOURCES = {
    "icdar": "a half of tests/files/tabula/icdar2013-dataset of github.com/camelot-dev/camelot",
    "loghub": "a checkout of github.com/logpai/loghub",
    "jsquad": "datasets/jsquad-v1.3/valid-v1.3.json of github.com/yahoojapan/JGLUE",
    "xquad": "xquad.en.json of github.com/google-deepmind/xquad",
    "docker-docs": "a checkout of github.com/docker/docs at a3fd0352",
    "docling": "a checkout of github.com/docling-project/docling at e1cb2b23",
}
_SAMPLE = 300


class Question(NamedTuple):
    text: str
    page: str  # The path of the file that answers it.
    answers: tuple[str, ...] = ()


class QuestionSet(NamedTuple):
    folder: Path
    questions: list[Question]


def load(work: Work, name: str) -> QuestionSet:
    """Return "jsquad", "xquad", or the "tune" or "report" half of the Docker questions."""
    option = name if name in SOURCES else "docker-docs"
    if not (source := work.given.get(option)):
        raise Unavailable(f"give --{option}, the path of {SOURCES[option]}")
    return _squad(work, name, source) if name in SOURCES else _docker(work, name, source)


def _squad(work: Work, name: str, source: Path) -> QuestionSet:
    """One file an article, and a fixed sample of the questions."""
    files, questions = {}, []
    for number, article in enumerate(json.loads(source.read_bytes())["data"]):
        page, paragraphs = f"{number}.md", article["paragraphs"]
        # JSQuAD repeats the title before each paragraph.
        texts = (paragraph["context"].split(" [SEP] ")[-1] for paragraph in paragraphs)
        files[page] = "\n\n".join([f"# {article['title']}", *texts]).encode() + b"\n"
        for asked in (one for paragraph in paragraphs for one in paragraph["qas"]):
            answers = tuple(answer["text"] for answer in asked["answers"])
            questions.append(Question(asked["question"].strip(), page, answers))
    sample = random.Random(0).sample(questions, min(len(questions), work.runs(_SAMPLE)))
    return QuestionSet(_write(work, name, files), sample)


def _docker(work: Work, half: str, source: Path) -> QuestionSet:
    """Only the Markdown files, since the peer reads no others."""
    files = {path.relative_to(source).as_posix(): path for path in source.rglob("*.md")}
    lines = Path(__file__).with_name("docker_questions.tsv").read_text("utf-8").splitlines()
    rows = (line.split("\t") for line in lines if line.startswith(half))
    questions = [Question(text, f"content/manuals/{page}") for _, page, text in rows]
    if missing := [one.page for one in questions if one.page not in files]:
        raise Unavailable(f"{source} lacks {missing[0]}. Give {SOURCES['docker-docs']}")
    contents = {name: path.read_bytes() for name, path in files.items()}
    return QuestionSet(_write(work, "docker", contents), questions)


def _write(work: Work, name: str, files: dict[str, bytes]) -> Path:
    def make(folder: Path) -> None:
        for page, data in files.items():
            (folder / page).parent.mkdir(parents=True, exist_ok=True)
            (folder / page).write_bytes(data)

    recipe = f"{len(files)} files, {sum(map(len, files.values()))} bytes"
    return work.folder(f"questions/{name}", recipe, make)
