"""What git ignores through `info/exclude` and the global ignore file is hidden."""

import itertools
import shutil
import subprocess

import pytest
from harness import make
from routes import served

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
FILES = {f"{folder}{name}.md": "" for folder, name in itertools.product(["", "sub/"], "abcdefg")}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", str(tmp_path / "home/system"))
    return make(tmp_path / "home", {".config/git/ignore": "[abc].md", "my rules": "[bcd].md"})


def git(folder, *arguments):
    user = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    command = ["git", *user, *map(str, arguments)]
    return subprocess.check_output(command, cwd=folder, encoding="utf-8")


def kept_by_git(folder):
    return set(git(folder, "ls-files", "-o", "--exclude-standard").split()) - {".gitignore"}


SETTING = '[Core] # why\n\texcludesFile = "~/my rules" ; note\n'
CONFIGS = [
    {},
    {".gitconfig": SETTING},
    {"system": SETTING},
    {".config/git/config": SETTING, ".gitconfig": "[core] excludesfile ="},
    {".gitconfig": "[include]\r\npath = more\r\n", "more": SETTING},
    {".gitconfig": '[includeIf "gitdir:docs/"]\npath = ~/more', "more": SETTING},
    {".gitconfig": '[includeIf "gitdir:~/other/"]\npath = ~/more', "more": SETTING},
    {".gitconfig": '[core "x"]\nexcludesfile = ~/my rules\n[core]\n#excludesfile = a'},
]


@pytest.mark.parametrize("configs", CONFIGS)
def test_rules_take_gits_precedence_and_hold_at_once(serve, docs, home, configs):
    git(make(docs, FILES), "init", "-q")
    whole, part = serve(docs), serve(docs / "sub")
    assert served(whole) == kept_by_git(docs)
    make(home, configs)
    make(docs, {".git/info/exclude": "!b.md\n/e.md\nf.md\n", ".gitignore": "!c.md\n!sub/f.md"})
    assert served(whole) == kept_by_git(docs)
    assert served(part) == kept_by_git(docs / "sub")


def test_worktrees_submodules_and_nested_repositories_have_their_own_rules(serve, docs, tmp_path):
    git(docs, "init", "-q", "nested")
    git(docs, "init", "-q", "--separate-git-dir", tmp_path / "modules", "module")
    git(docs / "nested", "commit", "-q", "--allow-empty", "-m", "a")
    git(docs / "nested", "worktree", "add", "-q", "../tree")
    git(docs / "module", "config", "core.excludesFile", "~/my rules")
    make(tmp_path, {"docs/nested/.git/info/exclude": "/e.md", "modules/info/exclude": "g.md"})
    folders = [make(docs / name, FILES) for name in ("nested", "module", "tree")]
    expected = {f"{one.name}/{path}" for one in folders for path in kept_by_git(one)}
    assert served(serve(make(docs, {"a.md": ""}))) == {"a.md", *expected}


def test_a_new_exclude_is_announced(serve, docs):
    git(make(docs, FILES), "init", "-q")
    client = serve(docs)
    client.subscribe("room://docs/g.md", list_changes=True)
    make(docs, {"g.md": "new"})
    client.notice("notifications/resources/updated")  # The first poll is over.
    make(docs, {".git/info/exclude": "e.md"})
    client.notice("notifications/resources/list_changed")
    assert "e.md" not in served(client)
