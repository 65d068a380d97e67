"""Where each client keeps its servers, and the format of an entry."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from readroom.core import profiles
from readroom.core.errors import SetupError

_SHELL, _VSCODE = "${%s}", "${env:%s}"  # Two syntaxes for a variable.


@dataclass(frozen=True)
class App:
    """An MCP client that readroom can configure: its config files and their format."""

    id: str
    files: tuple[Path, ...]  # The user's config files, in order of preference.
    project_files: tuple[str, ...] = ()
    table: str = "mcpServers"  # The key that holds the servers.
    reference: str | None = None  # Its syntax for an environment variable, with %s for the name.
    extra: Mapping[str, Any] = field(default_factory=dict)  # Fixed fields of every entry.
    env_key: str = "env"
    passthrough_key: str | None = None  # The key that lists variables to pass on to the server.
    args_in_command: bool = False  # The program and its arguments are together, in "command".
    preamble: Mapping[str, str] | None = None  # Starts a new file. Servers are then a list.
    marker: Path | None = None  # Exists if the client is installed. By default, a file's folder.

    @property
    def title(self) -> str:
        return next(client.title for client in profiles.known() if client.id == self.id)

    @property
    def is_installed(self) -> bool:
        markers = [self.marker] if self.marker else [file.parent for file in self.files]
        return any(path.exists() for path in (*markers, *self.files))

    def file(self, in_project: bool) -> Path:
        """Return the config file to edit, preferring an existing file, then an existing folder."""
        files = [Path.cwd() / name for name in self.project_files] if in_project else self.files
        if not files:
            raise SetupError(f"{self.title} has no project file. Leave --project out.")
        in_use = [file for file in files if file.exists()]
        in_use += [file for file in reversed(files) if file.parent.exists()]
        return (*in_use, files[-1])[0]

    def bridge_variable(self, variable: str) -> str:
        """Return a reference to a variable that the bridge expands and this client does not."""
        return (_SHELL if self.reference == "{env:%s}" else "{env:%s}") % variable


def known(system: str = sys.platform) -> dict[str, App]:
    """Return the supported clients by id, with their paths on the given operating system."""
    home = Path.home()

    def folder(variable: str, default: Path) -> Path:
        return Path(os.path.abspath(os.environ.get(variable) or default))

    xdg = folder("XDG_CONFIG_HOME", home / ".config")
    roaming = folder("APPDATA", home / "AppData/Roaming")
    native = {"win32": roaming, "darwin": home / "Library/Application Support"}.get(system, xdg)
    xdg_like = {"win32": roaming, "darwin": home / ".config"}.get(system, xdg)
    packages = folder("LOCALAPPDATA", home / "AppData/Local") / "Packages"
    stores = sorted(packages.glob("Claude_*/LocalCache/Roaming")) if system == "win32" else []
    desktop = (*stores, native)[0] / "Claude/claude_desktop_config.json"
    cline = folder("CLINE_DATA_DIR", folder("CLINE_DIR", home / ".cline") / "data")
    codex = folder("CODEX_HOME", home / ".codex") / "config.toml"
    copilot = folder("COPILOT_HOME", home / ".copilot") / "mcp-config.json"
    gemini = folder("GEMINI_CLI_HOME", home) / ".gemini/settings.json"
    vscode = native / "Code/User/mcp.json"
    roo = native / "Code/User/globalStorage/rooveterinaryinc.roo-cline"
    roo_file = roo / "settings/mcp_settings.json"
    zed = xdg_like / ("Zed" if system == "win32" else "zed") / "settings.json"
    opencode = ("opencode.jsonc", "opencode.json")
    codeium, devin = home / ".codeium/windsurf/mcp_config.json", xdg_like / "devin/mcp_config.json"
    windsurf = (devin,) if devin.parent.exists() else (codeium, devin)
    apps = (
        App(
            "claude-code",
            (folder("CLAUDE_CONFIG_DIR", home) / ".claude.json",),
            (".mcp.json",),
            reference=_SHELL,
            extra={"type": "stdio"},
            marker=folder("CLAUDE_CONFIG_DIR", home / ".claude"),
        ),
        App("codex", (codex,), (".codex/config.toml",), "mcp_servers", passthrough_key="env_vars"),
        App("gemini", (gemini,), (".gemini/settings.json",), reference=_SHELL),
        App(
            "opencode",
            tuple(xdg / "opencode" / name for name in opencode),
            opencode,
            "mcp",
            "{env:%s}",
            {"type": "local"},
            "environment",
            args_in_command=True,
        ),
        App("qwen", (home / ".qwen/settings.json",), (".qwen/settings.json",), reference=_SHELL),
        App("copilot", (copilot,), reference=_SHELL, extra={"type": "local", "tools": ["*"]}),
        App("cline", (cline / "settings/cline_mcp_settings.json",), marker=cline),
        App(
            "continue",
            (folder("CONTINUE_GLOBAL_DIR", home / ".continue") / "config.yaml",),
            (".continue/mcpServers/readroom.yaml",),
            reference="${{ secrets.%s }}",
            preamble={"name": "Local", "version": "1.0.0", "schema": "v1"},
        ),
        App("claude-desktop", (desktop,)),
        App("cursor", (home / ".cursor/mcp.json",), (".cursor/mcp.json",), reference=_VSCODE),
        App("vscode", (vscode,), (".vscode/mcp.json",), "servers", _VSCODE, {"type": "stdio"}),
        App("windsurf", windsurf, (".devin/mcp_config.json",), reference=_VSCODE),
        App("roo", (roo_file,), (".roo/mcp.json",), reference=_VSCODE, marker=roo),
        App("zed", (zed,), (".zed/settings.json",), "context_servers"),
    )
    return {app.id: app for app in apps}


def select(name: str, in_project: bool) -> list[App]:
    """Return the client with this id, or every installed client if the name is "all"."""
    apps = known()
    if name in apps:
        return [apps[name]]
    if name != "all":
        raise SetupError(f"{name!r} is not a client. Use all, or one of: {', '.join(apps)}")
    found = [a for a in apps.values() if a.is_installed and (a.project_files or not in_project)]
    if not found:
        raise SetupError(f"No client was found. Name one of: {', '.join(apps)}")
    return found
