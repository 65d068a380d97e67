"""The Markdown table, and the conditions under which it was taken."""

import datetime
import os
import platform
import re
from pathlib import Path

import psutil

from devtools.bench.rows import Figures, Row
from devtools.bench.work import Work

HEADING = (
    "| Row | Work | readroom | Peer | Peer's | Ratio | Target | Result |\n"
    "|---|---|--:|---|--:|--:|---|---|"
)


def measured(row: Row, got: Figures) -> str:
    title = f"{row.title} ({got.note})" if got.note else row.title
    theirs = ratio = ""
    if got.theirs is not None:
        theirs = f"{_number(got.theirs)} {got.unit}"
        ratio = "" if got.unit == "%" else f"{_number(got.theirs / got.ours)}x"
    result = "met" if row.target.is_met(got) else "**missed**"
    return _line(row, title, f"{_number(got.ours)} {got.unit}", got.peer, theirs, ratio, result)


def unmeasured(row: Row, reason: str) -> str:
    return _line(row, row.title, "", "", "", "", " ".join(reason.split()))


def conditions(work: Work) -> str:
    runs = "a few interleaved runs (`--quick`)" if work.quick else "interleaved runs"
    versions = ", ".join([f"Python {platform.python_version()}", *sorted(work.versions)])
    return (
        f"Medians of {runs} with a warm page cache, every answer checked. A server is already "
        "running unless the row says spawn; a command's time includes its start. The ratio is the "
        "peer's figure over readroom's, so above 1 readroom wins. The rows of 200 clients are one "
        "run of each server, in turn.\n\n"
        f"{datetime.date.today()}: {_processor()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()} "
        f"{platform.machine()}. {versions}."
    )


def _line(row: Row, title: str, ours: str, peer: str, theirs: str, ratio: str, result: str) -> str:
    cells = (f"`{row.name}`", title, ours, peer, theirs, ratio, row.target.text, result)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    found = info.exists() and re.search(r"model name\s*: (.+)", info.read_text("utf-8"))
    return found[1] if found else platform.processor() or "unknown processor"
