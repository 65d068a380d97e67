"""Where each client keeps its servers, and how it spells an entry."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from readroom.core import profiles
from readroom.core.errors import SetupError

_PLAIN, _EDITOR = "${%s}", "${env:%s}"


@dataclass(frozen=True)
class App:
    id: str
    files: tuple[Path, ...]  # The user's. The first in use counts, or else the last.
    project_files: tuple[str, ...] = ()
    table: str = "mcpServers"
    reference: str | None = None  # How it names a variable of its own environment.
    extra: Mapping[str, Any] = field(default_factory=dict)  # What each entry has besides.
    env_key: str = "env"
    passing_key: str | None = None  # A list of the variables to pass on.
    is_one_list: bool = False  # The program and its arguments are together, in "command".
    preamble: Mapping[str, str] | None = None  # For a new file. Then the table is a list.
    sign: Path | None = None  # It exists if the client does. By default, a file's folder.

    @property
    def facts(self) -> profiles.ClientProfile:
        return next(client for client in profiles.known() if client.id == self.id)

    @property
    def is_present(self) -> bool:
        signs = [self.sign] if self.sign else [file.parent for file in self.files]
        return any(path.exists() for path in (*signs, *self.files))

    def file(self, in_project: bool) -> Path:
        files = [Path.cwd() / name for name in self.project_files] if in_project else self.files
        if not files:
            raise SetupError(f"{self.facts.title} has no project file. Leave --project out.")
        in_use = [file for file in files if file.exists()]
        in_use += [file for file in reversed(files) if file.parent.exists()]
        return (*in_use, files[-1])[0]

    def late(self, variable: str) -> str:
        """A reference that the bridge fills in, in a spelling that this client leaves alone."""
        return (_PLAIN if self.reference == "{env:%s}" else "{env:%s}") % variable


def known(system: str = sys.platform) -> dict[str, App]:
    home = Path.home()

    def folder(variable: str, default: Path) -> Path:
        return Path(os.path.abspath(os.environ.get(variable) or default))

    xdg = folder("XDG_CONFIG_HOME", home / ".config")
    roaming = folder("APPDATA", home / "AppData/Roaming")
    native = {"win32": roaming, "darwin": home / "Library/Application Support"}.get(system, xdg)
    dotted = {"win32": roaming, "darwin": home / ".config"}.get(system, xdg)
    packages = folder("LOCALAPPDATA", home / "AppData/Local") / "Packages"
    stores = sorted(packages.glob("Claude_*/LocalCache/Roaming")) if system == "win32" else []
    desktop = (*stores, native)[0] / "Claude/claude_desktop_config.json"
    cline = folder("CLINE_DATA_DIR", folder("CLINE_DIR", home / ".cline") / "data")
    roo = native / "Code/User/globalStorage/rooveterinaryinc.roo-cline"
    opencode = ("opencode.jsonc", "opencode.json")
    apps = (
        App(
            "claude-code",
            (folder("CLAUDE_CONFIG_DIR", home) / ".claude.json",),
            (".mcp.json",),
            reference=_PLAIN,
            extra={"type": "stdio"},
            sign=folder("CLAUDE_CONFIG_DIR", home / ".claude"),
        ),
        App(
            "codex",
            (folder("CODEX_HOME", home / ".codex") / "config.toml",),
            (".codex/config.toml",),
            "mcp_servers",
            passing_key="env_vars",
        ),
        App(
            "gemini",
            (folder("GEMINI_CLI_HOME", home) / ".gemini/settings.json",),
            (".gemini/settings.json",),
            reference=_PLAIN,
        ),
        App(
            "opencode",
            tuple(xdg / "opencode" / name for name in opencode),
            opencode,
            "mcp",
            "{env:%s}",
            {"type": "local"},
            "environment",
            is_one_list=True,
        ),
        App("qwen", (home / ".qwen/settings.json",), (".qwen/settings.json",), reference=_PLAIN),
        App(
            "copilot",
            (folder("COPILOT_HOME", home / ".copilot") / "mcp-config.json",),
            reference=_PLAIN,
            extra={"type": "local", "tools": ["*"]},
        ),
        App("cline", (cline / "settings/cline_mcp_settings.json",), sign=cline),
        App(
            "continue",
            (folder("CONTINUE_GLOBAL_DIR", home / ".continue") / "config.yaml",),
            (".continue/mcpServers/readroom.yaml",),
            reference="${{ secrets.%s }}",
            preamble={"name": "Local", "version": "1.0.0", "schema": "v1"},
        ),
        App("claude-desktop", (desktop,)),
        App("cursor", (home / ".cursor/mcp.json",), (".cursor/mcp.json",), reference=_EDITOR),
        App(
            "vscode",
            (native / "Code/User/mcp.json",),
            (".vscode/mcp.json",),
            "servers",
            _EDITOR,
            {"type": "stdio"},
        ),
        App(
            "windsurf",
            (home / ".codeium/windsurf/mcp_config.json",) * (not (dotted / "devin").exists())
            + (dotted / "devin/mcp_config.json",),
            (".devin/mcp_config.json",),
            reference=_EDITOR,
        ),
        App(
            "roo",
            (roo / "settings/mcp_settings.json",),
            (".roo/mcp.json",),
            reference=_EDITOR,
            sign=roo,
        ),
        App(
            "zed",
            (dotted / ("Zed" if system == "win32" else "zed") / "settings.json",),
            (".zed/settings.json",),
            "context_servers",
        ),
    )
    return {app.id: app for app in apps}


def chosen(name: str, in_project: bool) -> list[App]:
    apps = known()
    if name in apps:
        return [apps[name]]
    if name != "all":
        raise SetupError(f"{name!r} is not a client. Use all, or one of: {', '.join(apps)}")
    found = [a for a in apps.values() if a.is_present and (a.project_files or not in_project)]
    if not found:
        raise SetupError(f"No client was found. Name one of: {', '.join(apps)}")
    return found
