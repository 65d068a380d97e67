"""Install the suite, and run its server scenarios. Its client mode is never used."""

import json
import re
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

from devtools import toolchain
from devtools.bench.work import Work, run

PACKAGE, VERSION = "@modelcontextprotocol/conformance", "0.2.0-alpha.12"
ERAS = ("2025-11-25", "2026-07-28")

# `server-stateless` holds the newer era's subscription checks.
_CHOSEN = re.compile(r"resource|completion|caching|subscri|^http-.*header|^dns-|^server-(?!sse)")


class Result(NamedTuple):
    passed: int
    problems: list[str]


class Suite:
    def __init__(self, work: Work) -> None:
        node, wanted = toolchain.node(work.path / "programs"), f"{PACKAGE}@{VERSION}"
        install = partial(toolchain.npm_install, node, wanted)
        home = work.folder("programs/conformance", wanted, install)
        self._command = [node, home / "node_modules" / PACKAGE / "dist" / "index.js"]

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
