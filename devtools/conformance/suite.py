"""Install the suite, and run its server scenarios. Its client mode is never used."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from devtools.bench.rows import Unavailable
from devtools.bench.work import Work, run

PACKAGE, VERSION = "@modelcontextprotocol/conformance", "0.2.0-alpha.12"
ERAS = ("2025-11-25", "2026-07-28")

# `server-stateless` holds the newer era's subscription checks.
_CHOSEN = re.compile(r"resource|completion|caching|subscri|^http-.*header|^dns-|^server-(?!sse)")
_NODE = 24


class Result(NamedTuple):
    passed: int
    problems: list[str]


class Suite:
    def __init__(self, work: Work, node: str) -> None:
        found = shutil.which(node)
        if not found or int(run(found, "--version").lstrip("v").partition(".")[0]) < _NODE:
            raise Unavailable(f"The suite needs Node.js {_NODE}. Put it on PATH, or give --node.")
        # npm starts whichever node comes first.
        os.environ["PATH"] = f"{Path(found).absolute().parent}{os.pathsep}{os.environ['PATH']}"
        wanted = f"{PACKAGE}@{VERSION}"

        def install(home: Path) -> None:
            if not (npm := shutil.which("npm")):
                raise Unavailable("npm is neither beside node nor on PATH.")
            run(npm, "install", "--prefix", home, "--ignore-scripts", "--no-audit", wanted)

        home = work.folder("programs/conformance", wanted, install)
        self._command = [found, home / "node_modules" / PACKAGE / "dist" / "index.js"]

    def scenarios(self) -> list[tuple[str, str]]:
        """Each chosen scenario, with each era that the suite has it for."""
        listed = re.findall(r"- (\S+) \[(.+)\]", run(*self._command, "list", "--server"))
        chosen = [(name, eras) for name, eras in listed if _CHOSEN.search(name)]
        return [(name, era) for era in ERAS for name, eras in chosen if era in eras]

    def run(self, port: int, scenario: str, era: str) -> Result:
        """A warning or a skipped check is a problem too."""
        options = ["--url", f"http://127.0.0.1:{port}/mcp", "--scenario", scenario]
        with tempfile.TemporaryDirectory() as output:
            command = [*self._command, "server", *options, "--spec-version", era, "-o", output]
            ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
            files = Path(output).rglob("checks.json")
            checks = [check for file in files for check in json.loads(file.read_bytes())]
        passed = sum(check["status"] == "SUCCESS" for check in checks)
        problems = [
            f"{check['status']} {check['id']}: {check.get('errorMessage') or check.get('details')}"
            for check in checks
            if check["status"] not in ("SUCCESS", "INFO")
        ]
        # The suite adds its schema check to any scenario, even one that checked nothing else.
        own = [c for c in checks if c["status"] == "SUCCESS" and c["id"] != "wire-schema-valid"]
        if not problems and (ended.returncode or not own):
            said = ended.stderr.decode("utf-8", "replace")[-400:]
            problems.append(f"{len(own)} checks ran, and the status was {ended.returncode}. {said}")
        return Result(passed, problems)
