"""How each client is installed, pointed at the scripted model, and told of a server."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

KEY = "dummy-key-made-up-for-the-rig"
SERVER_NAME = "probe"


@dataclass(frozen=True)
class Launch:
    arguments: list[str]
    environment: dict[str, str]
    files: dict[str, str | dict] = field(default_factory=dict)  # Relative to the home folder.
    first: list[str] | None = None  # Arguments of a run that must come before.


@dataclass(frozen=True)
class Setting:
    model_url: str
    prompt: str
    home: Path
    installed: Path

    @property
    def project(self) -> str:
        return str(self.home / "w")


@dataclass(frozen=True)
class Recipe:
    folder: str
    package: str
    program: str  # Relative to node_modules.
    launch: Callable[[Setting], Launch]
    config: str  # The file that names servers, relative to the home folder.
    entry: Callable[[list[str]], str | dict]  # What that file gains for a server's command.


def _started(command):
    return {"command": command[0], "args": command[1:]}


def _usual_entry(**more):
    return lambda command: {"mcpServers": {SERVER_NAME: _started(command) | more}}


def _codex_entry(command):
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in _started(command).items()]
    return f"[mcp_servers.{SERVER_NAME}]\n" + "".join(lines)


def _claude(at):
    allowed = ["--permission-mode", "default", "--allowedTools", f"mcp__{SERVER_NAME}"]
    off = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
    settings = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [KEY[-20:]]},
        "projects": {at.project: {"hasTrustDialogAccepted": True}},
    }
    return Launch(
        ["-p", at.prompt, *allowed],
        {"ANTHROPIC_BASE_URL": at.model_url, "ANTHROPIC_API_KEY": KEY, **dict.fromkeys(off, "1")},
        {".claude.json": settings},
    )


def _codex(at):
    settings = f"""model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
projects.{json.dumps(at.project)}.trust_level = "trusted"
[model_providers.mock]
name = "mock"
base_url = "{at.model_url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
"""
    return Launch(
        ["exec", "--skip-git-repo-check", at.prompt],
        {"MOCK_KEY": KEY},
        {".codex/config.toml": settings},
    )


def _gemini_style_settings(sign_in):
    return {
        "security": {"auth": {"selectedType": sign_in}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }


def _gemini(at):
    return Launch(
        ["-m", "gemini-3-pro-preview", "-p", at.prompt],
        {
            "GEMINI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": at.model_url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        },
        {".gemini/settings.json": _gemini_style_settings("gemini-api-key")},
    )


def _opencode(at):
    off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    settings = {
        "model": "anthropic/claude-sonnet-4-6",
        "autoupdate": False,
        "share": "disabled",
        "provider": {"anthropic": {"options": {"baseURL": f"{at.model_url}/v1", "apiKey": KEY}}},
    }
    return Launch(
        ["run", at.prompt],
        {"npm_config_offline": "true", **{f"OPENCODE_DISABLE_{name}": "1" for name in off}},
        {".config/opencode/opencode.json": settings},
    )


def _qwen(at):
    return Launch(
        ["--approval-mode", "default", "-p", at.prompt],
        {
            "OPENAI_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{at.model_url}/v1",
            "OPENAI_MODEL": "qwen3.5-plus",
        },
        {".qwen/settings.json": _gemini_style_settings("openai")},
    )


def _copilot(at):
    return Launch(
        ["--disable-builtin-mcps", "--allow-tool", SERVER_NAME, "-p", at.prompt],
        {
            "XDG_CACHE_HOME": str(at.installed / "unpacked"),  # Or it unpacks itself every run.
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": at.model_url,
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "claude-sonnet-4.6",
        },
        {".copilot/config.json": {"trustedFolders": [at.project]}},
    )


def _cline(at):
    provider = "openai-compatible"
    return Launch(
        ["-P", provider, "--act", "--auto-approve", "true", at.prompt],
        {"CLINE_NO_AUTO_UPDATE": "1", "CLINE_TELEMETRY_DISABLED": "1"},
        first=["auth", "-p", provider, "-k", KEY, "-m", "gpt-4o", "-b", f"{at.model_url}/v1"],
    )


def _continue(at):
    model = {
        "name": "m",
        "provider": "anthropic",
        "model": "claude-sonnet-4-6",
        "apiKey": KEY,
        "apiBase": f"{at.model_url}/v1/",
        "capabilities": ["tool_use", "image_input"],
    }
    settings = {"name": "rig", "version": "1.0.0", "schema": "v1", "models": [model]}
    return Launch(
        ["--config", str(at.home / ".continue/config.yaml"), "--auto", "-p", at.prompt],
        {
            "CONTINUE_CLI_ENABLE_TELEMETRY": "0",
            "CONTINUE_METRICS_ENABLED": "0",
            "CONTINUE_CLI_AUTO_UPDATED": "1",
        },
        {".continue/config.yaml": settings},
    )


# By the client table's ids. The versions to install are the table's too.
RECIPES = {
    "claude-code": Recipe(
        "claude",
        "@anthropic-ai/claude-code",
        "@anthropic-ai/claude-code-linux-x64/claude",
        _claude,
        ".claude.json",
        _usual_entry(),
    ),
    "codex": Recipe(
        "codex", "@openai/codex", ".bin/codex", _codex, ".codex/config.toml", _codex_entry
    ),
    "gemini": Recipe(
        "gemini",
        "@google/gemini-cli",
        ".bin/gemini",
        _gemini,
        ".gemini/settings.json",
        _usual_entry(trust=True),
    ),
    "opencode": Recipe(
        "opencode",
        "opencode-ai",
        "opencode-linux-x64/bin/opencode",
        _opencode,
        ".config/opencode/opencode.json",
        lambda command: {"mcp": {SERVER_NAME: {"type": "local", "command": command}}},
    ),
    "qwen": Recipe(
        "qwen",
        "@qwen-code/qwen-code",
        ".bin/qwen",
        _qwen,
        ".qwen/settings.json",
        _usual_entry(trust=True),
    ),
    "copilot": Recipe(
        "copilot",
        "@github/copilot",
        "@github/copilot-linux-x64/copilot",
        _copilot,
        ".copilot/mcp-config.json",
        _usual_entry(type="local", tools=["*"]),
    ),
    "cline": Recipe(
        "cline",
        "cline",
        ".bin/cline",
        _cline,
        ".cline/data/settings/cline_mcp_settings.json",
        _usual_entry(),
    ),
    "continue": Recipe(
        "continue",
        "@continuedev/cli",
        ".bin/cn",
        _continue,
        ".continue/config.yaml",
        lambda command: {"mcpServers": [{"name": SERVER_NAME, **_started(command)}]},
    ),
}
