"""What is hidden is hidden on every route, and looks to a client like something missing."""

import json
import os
import random
import re
import shutil
import socket
import subprocess
import unicodedata

import pytest
from harness import Refused, make, run
from routes import every_route, served

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, FIFOs or POSIX names")
HIDDEN = """
    .env .git/config .config/app.toml sub/.npmrc id_rsa id_ed25519 id_rsa_work server.key
    sub/CERT.PEM a.p12 a.pfx a.ppk a.jks a.kdbx prod.env terraform.tfstate.backup a.tfvars
    credentials Credentials.json service-account-1.json secrets.yaml sub/secrets.toml
    noise.log build/out.txt sub/local.txt drafts/plan.md
""".split()  # noqa: SIM905 - a table reads better than 26 quoted lines
RULES = {".gitignore": "*.log\nbuild/\n", "sub/.ignore": "local.txt\n"}


@pytest.mark.parametrize("options", [[], ["--include", "*.rst"]], ids=["default", "include"])
def test_no_route_tells_a_hidden_file_from_a_missing_one(serve, docs, options):
    make(docs, RULES | {"a.txt": "marker text", "sub/b.txt": "marker"})
    client = serve(docs, "--exclude", "drafts", *options)
    without = every_route(client, HIDDEN)
    make(docs, dict.fromkeys(HIDDEN, "marker text"))
    assert every_route(client, HIDDEN) == without
    assert served(client) == {"a.txt", "sub/b.txt"}
    assert docs.parent.name not in "".join(without)


def test_names_that_only_resemble_credentials_are_served(serve, docs):
    names = {"id_rsa.pub", "secrets.md", "secrets.py", "credentials.py", "key.txt", "monkey", "env"}
    assert served(serve(make(docs, dict.fromkeys(names, "")))) == names


def test_names_beyond_ascii_are_hidden_by_the_same_rules(serve, docs):
    hidden = ["鍵.PEM", "鍵．ｋｅｙ", ".設定", "ｃｒｅｄｅｎｔｉａｌｓ", "下書き.md", "École.txt"]
    hidden.append(unicodedata.normalize("NFD", "ガイド.md"))
    # Each in its own folder, so that no other name draws attention to it.
    files = {f"{n}/{name}": "token" for n, one in enumerate(hidden) for name in (one, "公開.md")}
    client = serve(make(docs, {**files, ".gitignore": "下書*\nガイド.md\n"}), "--exclude", "éc*")
    public = {name for name in files if "公開" in name}
    assert served(client) == public
    found = client.joined("search_resources", query="token")
    assert set(re.findall(r"room://docs/(.+):1:", found)) == public


def test_copies_of_credentials_are_hidden(serve, docs):
    copies = "credentials.json.gz|prod.env.gz|server.key.old|credentials - コピー.json|a.pem.bak~"
    copies += "|credentials (1).json|credentials copy 2.json|secrets - Copy (2).yaml|a.keyのコピー"
    copies += "|credentials のコピー.json|Copy of credentials.json|a.pem.bak (1)"
    others = {"notes - コピー.md", "credentials (draft).md", "app.log.old"}
    assert served(serve(make(docs, dict.fromkeys({*copies.split("|"), *others}, "")))) == others


def test_ignore_rules_hold_whichever_shells_appended_them(serve, docs):
    rng, files = random.Random(4), {}
    for case in range(150):
        names = rng.sample(["社外秘", "機密", "秘密", "売上", "上司", "private", "a b"], 3)
        saved = rng.choice([b"", "\ufeff*.tmp\r\n".encode("utf-16-le"), b"\xef\xbb\xbf*.tmp\n"])
        for name, end in zip(names, ["\r\n", "\n", rng.choice(["", "\r\n"])], strict=True):
            codec = rng.choice(["utf-8", "cp932", "euc_jp", "utf-16-le"])
            saved += f"{name}/{end}".encode(codec)
        files[f"{case}/.gitignore"] = saved
        files |= {f"{case}/{name}/a.txt": "" for name in (*names, "公開")}
    assert served(serve(make(docs, files))) == {name for name in files if "公開" in name}


@pytest.mark.parametrize("added", ["out\r\n", "一覧.csv\r\n", "\0"])
@pytest.mark.parametrize("end", ["", "\n", "\r\n"])
def test_nothing_appended_to_an_ignore_file_undoes_its_rules(serve, docs, added, end):
    saved = f"a.csv\r\nb.md\r\n*.log{end}".encode() + added.encode("utf-16-le")
    files = {"a.csv": "", "b.md": "", "c.md": "", **({"d.log": ""} if end else {})}
    assert served(serve(make(docs, {**files, ".gitignore": saved}))) == {"c.md"}


def test_a_hidden_change_sends_no_notification(serve, docs, era):
    make(docs, RULES | {"a.txt": "", ".env": ""})
    client = serve(docs, "--include", "*.rst", version=era)
    hidden = [".env", "noise.log", "build/", "build/out.txt", ""]
    client.subscribe(*(f"room://docs/{path}" for path in [*hidden, "a.txt"]), list_changes=True)
    make(docs, dict.fromkeys([".env", "noise.log", "build/out.txt"], "new"))
    for text in ("1", "22"):  # The second is seen by a poll that began after the hidden changes.
        make(docs, {".saving": text})
        (docs / ".saving").replace(docs / "a.txt")
        assert client.notice("notifications/resources/updated")["uri"] == "room://docs/a.txt"
    assert client.unread == []


@pytest.mark.parametrize(
    ("options", "added", "removed"),
    [
        ("--include *.json", "build/b.json", ""),
        ("--include *", "build/b.json build/c.txt x.log", ""),
        ("--include ./build", "build/b.json build/c.txt", ""),
        ("--include .github/**", ".github/ci.yml", ""),
        ("--include .env --include server.key", ".env server.key", ""),
        ("--include **/*.key --include .*", "", ""),
        ("--exclude *.TXT", "", "a.txt sub/d.txt"),
        ("--exclude sub/", "", "sub/d.txt"),
        ("--include build/** --exclude *.json", "build/c.txt", ""),
    ],
)
def test_include_lifts_only_what_it_may_and_exclude_wins(serve, docs, options, added, removed):
    names = "a.txt sub/d.txt x.log build/b.json build/c.txt credentials.json server.key .env"
    names += " .github/ci.yml .github/id_rsa .github/.token"
    client = serve(make(docs, RULES | dict.fromkeys(names.split(), "")), *options.split())
    expected = {"a.txt", "sub/d.txt", *added.split()} - set(removed.split())
    assert served(client) == expected
    for name in names.split():
        result = client.tool("read_resource", uri="room://docs/" + name)
        assert result.is_error == (name not in expected), name


def test_a_file_or_folder_that_the_user_named_is_served(serve, tmp_path):
    rules = {".git/HEAD": "", ".gitignore": "build/\n*.log\n/build/docs/old\n"}
    names = [".env", ".notes/n.md", "build/docs/a.md", "build/docs/a.log", "build/docs/old/b.md"]
    make(tmp_path, rules | dict.fromkeys(names, ""))
    client = serve(".env", ".notes", "build/docs", cwd=tmp_path)
    assert served(client) == {".env", "n.md", "a.md"}


def test_rules_above_the_repository_do_not_count(serve, tmp_path):
    make(tmp_path, {".gitignore": "*.md", "repo/.git": "gitdir: x", "repo/docs/a.md": ""})
    assert served(serve(tmp_path / "repo/docs")) == {"a.md"}


def test_no_spelling_of_a_parent_leaves_the_mount(serve, docs, tmp_path):
    make(tmp_path, {"outside.txt": "marker", "docs/sub/a.txt": "", "docs/.env": "marker"})
    client = serve(docs)
    ups = ["../", "%2e%2e/", "..%2F", "%252e%252e/", "..\\", "sub/../../", f"{tmp_path}/"]
    for path in [*(up + "outside.txt" for up in ups), "..", "sub/../.env", "%2Eenv", "./.env"]:
        with pytest.raises(Refused, match="not found"):
            client.read("room://docs/" + path)
        listed = client.tool("list_resources", filter="room://docs/" + path)
        assert listed.content == ""


@posix
def test_links_that_leave_loop_or_reach_something_hidden_look_missing(serve, docs, tmp_path):
    make(tmp_path, {"docs2/o.txt": "marker", "docs/sub/a.txt": "marker"})
    make(docs, RULES | dict.fromkeys([".env", ".git/config", "x.log", "build/o.txt"], "marker"))
    links = {"out": "../docs2/o.txt", "outs": tmp_path / "docs2", "env": ".env", "git": ".git"}
    links |= {"conf": ".git/config", "log": "x.log", "built": "build", "broken": "nowhere"}
    links |= {"self": "self", "here": ".", "sub/up": "..", "chain": "out", "l.key": "sub/a.txt"}
    paths = [*links, "outs/o.txt", "git/config", "built/o.txt", "here/sub/a.txt"]
    client = serve(docs)
    without = every_route(client, paths)
    for name, target in links.items():
        (docs / name).symlink_to(target)
    assert every_route(client, paths) == without


@posix
def test_links_inside_the_mount_are_served_under_the_same_rules(serve, docs, tmp_path):
    make(docs, RULES | {"v2/a.txt": "a", "v2/.env": "", "v2/x.log": "", "v2/b.txt": "a"})
    for name, target in {"latest": "v2", "near": "v2/a.txt", "far": docs / "v2/a.txt"}.items():
        (docs / name).symlink_to(target)
    (tmp_path / "door").symlink_to(docs)
    client = serve(tmp_path / "door", "--exclude", "latest/b.txt")
    assert served(client) == {"v2/a.txt", "v2/b.txt", "latest/a.txt", "near", "far"}
    assert {client.read("room://door/" + name)["text"] for name in served(client)} == {"a"}


@posix
def test_fifos_and_sockets_are_not_found_and_block_nothing(serve, docs, monkeypatch):
    make(docs, {"a.txt": "marker", "sub/b.txt": ""})
    monkeypatch.chdir(docs)  # A socket's path must be short.
    os.mkfifo("pipe")
    os.mkfifo("sub/.gitignore")
    with socket.socket(socket.AF_UNIX) as unused:
        unused.bind("socket")
    client = serve(docs)
    for name in ["pipe"] * 5 + ["socket"]:
        with pytest.raises(Refused, match="not found"):
            client.read("room://docs/" + name)
    assert served(client) == {"a.txt", "sub/b.txt"}
    assert "a.txt" in client.tool("search_resources", query="marker").content


@posix
def test_rules_hold_below_the_longest_path_that_the_system_opens(serve, docs, monkeypatch):
    monkeypatch.chdir(docs)
    for _ in range(21):
        os.mkdir("d" * 200)
        os.chdir("d" * 200)
    make(type(docs)(), {".gitignore": "*.log", "x.log": ""})
    assert served(serve(docs)) == set()


def test_ls_shows_what_is_served(serve, docs):
    make(docs, RULES | dict.fromkeys(["a.txt", "b.md", "x.log", "build/o", "id_rsa"], ""))
    given = [docs, "--exclude", "*.md"]
    client = serve(*given)
    templates = client.request("resources/templates/list")["resourceTemplates"]
    assert json.loads(run("ls", *given, "--json").stdout) == client.resources() + templates
    listed = [line.split()[-1] for line in run("ls", *given).stdout.splitlines()]
    assert listed[-2:] == ["room://docs/a.txt", "room://docs/{+path}"]


def test_ls_hidden_gives_the_reason_for_each_hidden_file(docs):
    make(docs, RULES | dict.fromkeys(["a.txt", "b.md", "x.log", "build/o", "id_rsa"], ""))
    given = [docs, "--exclude", "*.md"]
    assert run("ls", *given, "--hidden").stdout.splitlines() == [
        "room://docs/.gitignore  (starts with a dot)",
        "room://docs/b.md  (--exclude *.md)",
        "room://docs/build/  (ignore rule build/)",
        "room://docs/id_rsa  (looks like a credential)",
        "room://docs/sub/.ignore  (starts with a dot)",
        "room://docs/x.log  (ignore rule *.log)",
    ]


@pytest.mark.parametrize("rule", ["*.log", "*", "docs/*", "/docs/**/*.log"])
def test_a_mount_that_is_all_ignored_names_the_include_that_serves_it(serve, docs, tmp_path, rule):
    make(docs, {"a.log": "", "old/b.log": ""})
    make(tmp_path, {".git/HEAD": "", ".gitignore" if "/" in rule else "docs/.gitignore": rule})
    client = serve(docs)
    assert "--include" in client.tool("list_resources").header
    client.close()
    (glob,) = re.findall(r'--include "(.*)"', client.stderr)
    mended = serve(docs, "--include", glob)
    assert served(mended) == {"a.log", "old/b.log"}
    mended.close()
    assert mended.stderr == ""


def test_an_ordinary_project_gets_no_advice(docs):
    modules = {f"build/{n}.js": "" for n in range(20)}
    make(docs, RULES | modules | {"a.txt": "", "b.txt": "", "x.log": ""})
    assert run("ls", docs).stderr == run("ls", docs, "--include", "*.log").stderr == ""


def test_ignore_files_hold_however_they_were_saved(serve, docs):
    text = "x.log\r\n# 生成されたファイルは追跡しない\r\n秘密.txt\r\n"
    saved = {name: text.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "shift_jis")}
    saved["big-endian"] = ("\ufeff" + text).encode("utf-16-be")
    saved["powershell-append"] = "秘密.txt\n".encode() + "x.log\r\n".encode("utf-16-le")
    saved["stray-byte"] = b"# caf\xe9\n" + text.encode()
    for name, data in saved.items():
        make(docs / name, {".gitignore": data, "x.log": "", "秘密.txt": "", "kept": ""})
    assert served(serve(docs)) == {f"{name}/kept" for name in saved}


@posix
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_what_is_served_is_what_git_does_not_ignore(serve, docs):
    chance = random.Random(1)
    names = ["a", "b", "ab", "a.c", "b.c", "a b", "a-b", "#a", "!a", "[a]", "a ", " a", "1", "a\t"]
    parts = [*names, "*", "*", "**", "**", "?", "*.c", "a*", "?**", "***", "a?b", "[ab]", "[!a]"]
    parts += ["[^a]*", "a[!x]b", "[a-c].c", "[c-a]", "[]a]", "[a", "[[:digit:]]", "a[+-9]b"]
    parts += ["\\#a", "\\!a", "\\[a]", "a\\ ", "a\\", "[\\a]", "a[ -]b", ""]

    def rule():
        path = "/".join(chance.choices(parts, k=chance.choice([1, 1, 1, 2, 2, 3])))
        return (
            chance.choice(["", "", "", "!", "/", "!/"]) + path + chance.choice(["", "", "/", " "])
        )

    def grow(folder, depth):
        folder.mkdir()
        if depth == 0 or chance.random() < 0.3:
            make(folder, {".gitignore": "\n".join(rule() for _ in range(chance.randint(1, 6)))})
        for name in chance.sample(names[:3], 2) + chance.sample(names[3:], 3):
            if depth < 2 and chance.random() < 0.35:
                grow(folder / name, depth + 1)
            else:
                (folder / name).touch()

    def git(*arguments):
        env = {"PATH": os.environ["PATH"], "HOME": str(docs), "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.check_output(["git", *arguments], cwd=docs, env=env, encoding="utf-8")

    for number in range(300):
        grow(docs / str(number), 0)
    git("init", "-q")
    kept = git("ls-files", "-oz", "--exclude-standard").split("\0")[:-1]
    differing = served(serve(docs)) ^ {path for path in kept if "/." not in path}
    for path in sorted(differing)[:1]:
        rules = (docs / path.partition("/")[0]).rglob(".gitignore")
        pytest.fail(f"{path!r} of {len(differing)}: { {str(f): f.read_bytes() for f in rules} }")


def test_the_index_of_a_mount_that_is_all_ignored_names_include(serve, docs):
    client = serve(make(docs, {".gitignore": "*.log", "a.log": ""}))
    assert "--include" in client.read("readroom://index")["text"]
