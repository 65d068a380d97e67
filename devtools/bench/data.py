"""Seeded inputs, and the right answers about them, found the plain way."""

import functools
import itertools
import platform
import random
import shutil
import sysconfig
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from devtools.bench.servers import walk
from devtools.bench.work import Work

RARE = "Quokka_7f3a"
RARE_JAPANESE = "鯖缶"
COMMON = "request"

# Raise this when a generator changes, so that old data is made again.
_RECIPE = "1"
_JAPANESE = ("設定", "接続", "失敗", "完了", "東京", "在庫", "表示", "請求書", "ユーザー", "ソート")
_IGNORED = """
    *.tmp *.bak *.orig *.swp *~ *.o *.a *.so *.py[cod] *.class *.jar *.log *.pid *.cover *.egg-info/
    __pycache__/ node_modules/ build/ dist/ out/ target/ coverage/ htmlcov/ venv/ vendor/ .venv
    .tox/ .cache .idea/ .vscode/ .DS_Store /site /tmp docs/_build/ **/generated/ !keep.bak
"""


@dataclass(frozen=True)
class Folder:
    path: Path
    rare: str = RARE  # A word on only a few lines.
    encoding: str = "utf-8"

    @functools.cached_property
    def names(self) -> list[str]:
        return [name for name, _ in walk.files(str(self.path))]

    @property
    def sample(self) -> str:
        """A file from the middle, which no server has at hand by luck."""
        return self.names[len(self.names) // 2]

    @functools.cached_property
    def rare_lines(self) -> list[tuple[str, int]]:
        found, word = [], self.rare.lower()
        for name in self.names:
            with open(self.path / name, encoding=self.encoding, errors="replace") as file:
                found += [(name, n) for n, line in enumerate(file, 1) if word in line.lower()]
        return sorted(found)

    def uri(self, name: str = "") -> str:
        return f"room://{self.path.name}/{name}"

    def text(self, name: str) -> str:
        return (self.path / name).read_bytes().decode(self.encoding)

    def lines(self, name: str, first: int, count: int) -> str:
        with open(self.path / name, "rb") as file:
            wanted = itertools.islice(file, first - 1, first - 1 + count)
            return b"".join(wanted).decode(self.encoding)

    def tail(self, name: str, count: int) -> list[str]:
        with open(self.path / name, "rb") as file:
            file.seek(-1000 * count, 2)
            return [line.decode(self.encoding) for line in file.read().splitlines()[-count:]]

    def warm(self) -> None:
        """Some machines drop the page cache within minutes, so call this just before timing."""
        buffer = bytearray(1 << 20)
        for name in self.names:
            with open(f"{self.path}/{name}", "rb", buffering=0) as file:
                while file.readinto(buffer):
                    pass


type Input = Callable[[Work], Folder]


@functools.cache
def tree(work: Work) -> Folder:
    """100,000 small files, 100 a folder, and 1,000 more that .gitignore hides."""
    folders = (f"part{n // 2000:02}/unit{n // 100:03}" for n in range(100_000))
    return Folder(_made(work, "tree", lambda root: _write_files(root, folders)))


@functools.cache
def flat(work: Work) -> Folder:
    """100,000 small files in one folder."""
    return Folder(_made(work, "flat", lambda root: _write_files(root, [""] * 100_000)))


@functools.cache
def small(work: Work) -> Folder:
    """200 small files in one folder. FastMCP serves it under this name."""
    return Folder(_made(work, "folder", lambda root: _write_files(root, [""] * 200)))


@functools.cache
def deep(work: Work) -> Folder:
    """10,000 small files, 5 a folder, in 50 chains of folders that are 40 deep."""
    folders = (f"c{n // 200:02}" + "/d" * (n % 200 // 5) for n in range(10_000))
    return Folder(_made(work, "deep", lambda root: _write_files(root, folders)))


@functools.cache
def japanese(work: Work) -> Folder:
    """50,000 small files with Japanese names and text."""
    return _japanese(work, "japanese", "utf-8")


@functools.cache
def shift_jis_tree(work: Work) -> Folder:
    """The same, saved as Shift_JIS with CRLF."""
    return _japanese(work, "sjis-tree", "cp932")


@functools.cache
def stdlib(work: Work) -> Folder:
    """The source of this Python's standard library."""

    def copy(root: Path) -> None:
        for name, path in walk.files(sysconfig.get_path("stdlib")):
            if name.endswith(".py") and not name.startswith("site-packages/"):
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, root / name)

    return Folder(_made(work, "stdlib", copy, platform.python_version()), rare="Mersenne")


@functools.cache
def log(work: Work) -> Folder:
    """One log of 1 GB."""
    words = ("user", "order", "cart", "stock", "invoice", "login", "export", COMMON)
    return Folder(_made(work, "log", lambda root: _write_log(root, 1 << 30, words, RARE, "utf-8")))


@functools.cache
def shift_jis_log(work: Work) -> Folder:
    """One Japanese log of 128 MB."""

    def write(root: Path) -> None:
        _write_log(root, 1 << 27, _JAPANESE, RARE_JAPANESE, "cp932")

    return Folder(_made(work, "sjis", write), RARE_JAPANESE, "cp932")


def _made(work: Work, name: str, write: Callable[[Path], None], version: str = "") -> Path:
    def make(root: Path) -> None:
        # As a repository's root, it is beyond the ignore rules of the folders above it.
        (root / ".git").mkdir()
        write(root)

    return work.folder(f"data/{name}", _RECIPE + version, make)


def _write_files(root: Path, folders: Iterable[str]) -> None:
    rng, folders = random.Random(1), list(folders)
    letters = "aaabcdeeeefghiiiklmnnoooprrsssttuvwy"
    words = ["".join(rng.choices(letters, k=rng.randint(2, 9))) for _ in range(8000)]
    words += [COMMON] * 40
    lines = [" ".join(rng.choices(words, k=8)) + "\n" for _ in range(30_000)]
    lines += ["、".join(rng.choices(_JAPANESE, k=6)) + "。\n" for _ in range(1500)]
    for folder in set(folders):
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / ".gitignore").write_bytes("\n".join(_IGNORED.split()).encode() + b"\n")
    for n, folder in enumerate(folders):
        body = rng.choices(lines, k=rng.randint(6, 54))
        if n % (len(folders) // 10) == 77:
            body[4] = f"here is the {RARE.upper()} again\n"
        suffix = ("md", "py", "txt", "rst")[n % 4]
        (root / folder / f"file{n:06}.{suffix}").write_bytes("".join(body).encode())
        if n % 100 == 0:  # A search that skipped the ignore rules would find these.
            (root / folder / f"scratch{n:06}.tmp").write_bytes(f"{RARE}\n".encode())


def _japanese(work: Work, name: str, encoding: str) -> Folder:
    def write(root: Path) -> None:
        rng, end = random.Random(3), "。\n" if encoding == "utf-8" else "。\r\n"
        lines = [f"{n}：" + "の".join(rng.choices(_JAPANESE, k=5)) + end for n in range(30_000)]
        for n in range(50_000):
            folder = root / _JAPANESE[n // 5000] / f"案件{n // 50:03}"
            folder.mkdir(parents=True, exist_ok=True)
            body = rng.choices(lines, k=rng.randint(6, 54))
            if n % 5000 == 77:
                body[4] = f"{RARE_JAPANESE}を発注しました{end}"
            path = folder / f"{rng.choice(_JAPANESE)}_{n:05}.{('md', 'txt', 'csv')[n % 3]}"
            path.write_bytes("".join(body).encode(encoding))

    return Folder(_made(work, name, write), RARE_JAPANESE, encoding)


def _write_log(root: Path, size: int, words: tuple[str, ...], rare: str, encoding: str) -> None:
    """Each line holds its own number, and ten or so hold the rare word."""
    rng = random.Random(2)
    levels = ["INFO"] * 16 + ["DEBUG", "DEBUG", "WARN", "ERROR"]
    events = [
        f"{rng.choice(levels)} node-{rng.randint(1, 40)} trace={rng.getrandbits(64):016x} "
        f"{' '.join(rng.choices(words, k=4))} took={rng.randint(1, 999)}ms\n".encode(encoding)
        for _ in range(40_000)
    ]
    batch, every = 20_000, size // 20_000_000
    with open(root / "app.log", "wb") as file:
        for turn in itertools.count():
            if file.tell() >= size:
                break
            chosen = rng.choices(events, k=batch)
            if turn % every == every // 2:
                chosen[batch // 2] = f"ERROR node-1 {rare}\n".encode(encoding)
            start = b"2026-03-01T%02d:%02d:00Z #" % divmod(turn, 60)
            numbered = enumerate(chosen, turn * batch + 1)
            file.write(b"".join([b"%s%08d %s" % (start, n, event) for n, event in numbered]))
