"""The work folder: what is installed or generated there is made once, when first needed."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from devtools.bench.rows import Failed

ROOT = Path(__file__).resolve().parents[2]


class Work:
    def __init__(self, path: Path, quick: bool) -> None:
        self.path, self.quick = path, quick
        self.given: dict[str, Path] = {}  # Data that the user brings, by its option's name.
        self.versions: set[str] = set()  # Of the programs that were used, for the report.

    def runs(self, count: int) -> int:
        return max(1, count // 5) if self.quick else count

    def folder(self, name: str, recipe: str, make: Callable[[Path], object]) -> Path:
        """A folder that `make` fills. It is made again if `recipe` changed or `make` broke off."""
        path, done = self.path / name, self.path / f"{name}.done"
        if not (path.is_dir() and done.exists() and done.read_text("utf-8") == recipe):
            # The stamp is written first, so that only a folder made here is ever removed.
            if path.exists() and not done.exists():
                raise Failed(f"{path} is not the benchmark's. Give --work an empty folder.")
            progress(f"Making {name} ...")
            path.parent.mkdir(parents=True, exist_ok=True)
            done.write_text("", "utf-8")
            shutil.rmtree(path, ignore_errors=True)
            path.mkdir()
            make(path)
            done.write_text(recipe, "utf-8")
        return path


def run(*command: object, cwd: Path | None = None) -> str:
    words = [str(word) for word in command]
    ended = subprocess.run(words, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True)
    if ended.returncode:
        said = ended.stderr.decode("utf-8", "replace")[-600:]
        raise Failed(f"{Path(words[0]).name} ended with status {ended.returncode}: {said}")
    return ended.stdout.decode("utf-8", "replace")


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
