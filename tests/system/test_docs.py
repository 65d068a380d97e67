"""The docs are true: their commands run, their links resolve, and their facts are current."""

import contextlib
import importlib
import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import tomllib
import zipfile
from email.message import EmailMessage
from urllib.parse import unquote

import click
import documents
import pytest
from harness import PATIENCE, READROOM, ROOT, make, run
from markdown_it import MarkdownIt

from readroom.cli import COMMANDS, main
from readroom.cli.commands.clients import evidence_of, format_fact
from readroom.core import limits, profiles
from readroom.install.clients import known as apps

PAGES = sorted(
    page.relative_to(ROOT).as_posix()
    for pattern in (
        "README*.md",
        "CONTRIBUTING.md",
        "CHANGELOG.md",
        "docs/*/*.md",
        "examples/*/*.md",
    )
    for page in ROOT.glob(pattern)
)


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def tokens(page):
    blocks = MarkdownIt().enable("table").parse(text_of(page))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def fenced(page, language):
    return [one.content for one in tokens(page) if one.type == "fence" and one.info == language]


def assert_current(page, wanted):
    if os.environ.get("UPDATE_DOCS"):
        (ROOT / page).write_bytes(wanted.encode())
    assert text_of(page) == wanted, "Run this test with UPDATE_DOCS=1."


# Generated text.


def cli_page():
    root = click.Context(main, info_name="readroom", terminal_width=96, **main.context_settings)
    parts = [
        "# Commands\n\nThis page is generated from `--help`, by "
        "`UPDATE_DOCS=1 pytest tests/system/test_docs.py`.\n"
        "[Targets](../guide/targets.md) explains TARGET.\n",
        f"```text\n{root.get_help()}\n```\n",
    ]
    for name in COMMANDS:
        context = click.Context(main.get_command(root, name), root, name)
        parts.append(f"## {name}\n\n```text\n{context.get_help()}\n```\n")
    return "\n".join(parts)


@pytest.mark.parametrize("columns", ["40", "200"])
def test_the_command_reference_is_current_at_any_terminal_width(monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", columns)
    assert_current("docs/reference/cli.md", cli_page())


def test_the_readmes_client_table_is_current():
    columns = {
        "model_reads": "Resources the model can read",
        "model_sees_templates": "Sees templates",
        "result_limit": "Largest uncut tool result",
        "png_resource": "A PNG resource arrives as",
        "tool_image": "A tool's image arrives as",
    }
    rows = [["Client", *columns.values()]]
    for client in profiles.known():
        if evidence_of(client)[0][0] == "run":
            facts = (format_fact(client.fact(name)).replace("unknown", "?") for name in columns)
            rows.append([client.title, *facts])
    head, *body = (f"| {' | '.join(row)} |\n" for row in rows)
    table = "".join([head, "|---" * len(rows[0]) + "|\n", *body])
    wanted, found = re.subn(r"(?m)^\| Client \|.*\n(\|.*\n)*", table, text_of("README.md"))
    assert found == 1
    assert_current("README.md", wanted)


# Links.


def links(page):
    found = (one.attrGet("href") or one.attrGet("src") for one in tokens(page))
    return [unquote(link) for link in found if link and "://" not in link]


def anchors(page):
    """As GitHub makes them."""
    found = tokens(page)
    titles = (found[at + 1].content for at, one in enumerate(found) if one.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_every_relative_link_and_anchor_resolves(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_every_page():
    assert {page for page in PAGES if page.startswith("docs/")} <= set(links("README.md"))


def test_the_architecture_page_names_every_package():
    for package in (ROOT / "src" / "readroom").glob("*/__init__.py"):
        assert f"`{package.parent.name}`" in text_of("docs/dev/architecture.md")


def test_the_architecture_page_has_the_layers_that_are_enforced():
    rows = re.findall(r"(?m)^\| (\d+) \| `(\w+)` \|", text_of("docs/dev/architecture.md"))
    layers = tomllib.loads(text_of("pyproject.toml"))["tool"]["importlinter"]["contracts"][0]
    enforced = enumerate(layers["layers"], 1)
    assert set(rows) == {(str(n), name) for n, layer in enforced for name in layer.split(" | ")}


def test_the_install_guide_names_every_installable_client():
    for name in apps():
        assert f"| `{name}`" in text_of("docs/guide/install.md")


# Commands.

# These need a network or another program, or do not end by themselves.
NOT_RUN = re.compile(r"(https?|postgresql)://|env:|npx |--http|readroom (watch|ui|chat) ")
SERVER = """from readroom import Room
room = Room("inventory")
@room.resource("status://current")
def status():
    return "no timeout so far"
room.run()
"""


def shell_lines(page):
    return [line for block in fenced(page, "sh") for line in block.splitlines()]


def runnable(page):
    ours = (line for line in shell_lines(page) if line.startswith(("readroom ", "echo ")))
    return [line for line in ours if not NOT_RUN.search(line)]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A working folder and a home folder that hold what the docs' commands name."""
    for name in list(os.environ):
        if re.match("XDG_|CODEX_|CLAUDE_|GEMINI_|COPILOT_|CLINE_|CONTINUE_", name):
            monkeypatch.delenv(name)
    home, folder = tmp_path / "home", tmp_path / "project"
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(home))
    entry = {"command": sys.executable, "args": [*READROOM[1:], "serve", str(folder / "docs")]}
    config = json.dumps({"mcpServers": dict.fromkeys(("docs", "github"), entry)})
    make(home, {"notes/a.md": "a", ".copilot/mcp-config.json": config})
    make(home, {".claude.json": json.dumps({"mcpServers": {"wiki": entry}})})
    files = {"server.py": SERVER, ".mcp.json": config, "logs/app.log": "a timeout\n"}
    files |= {"docs/serve.md": "a timeout\n", "api/openapi.yaml": "a: 1\n", "project/a.md": "a"}
    make(folder, files)
    with zipfile.ZipFile(folder / "docs" / "old.zip", "w") as archive:
        archive.writestr("specs/a.docx", documents.docx(["A spec"]))
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "sales@example.com", "Quote"
    mail.add_attachment("item,price\na,1\n", subtype="csv", filename="prices.csv")
    make(folder, {"docs/quote.eml": mail.as_bytes()})
    shutil.copytree(ROOT / "examples", folder / "examples")
    with contextlib.closing(sqlite3.connect(folder / "app.db")) as database:
        database.execute("CREATE TABLE products (name)")
    monkeypatch.chdir(folder)
    return folder


def execute(line):
    """What a shell would do with the little syntax that the docs use, on any system."""
    words, sent = shlex.split(line, comments=True), ""
    if words[0] == "echo":
        sent, words = words[1] + "\n", words[3:]
    programs = {"readroom": READROOM, "python": [sys.executable]}
    argv = [os.path.expanduser(word) for word in words[1:]]
    argv = [sys.executable if word == "python" else word for word in argv]
    how = {"capture_output": True, "encoding": "utf-8", "timeout": PATIENCE}
    done = subprocess.run([*programs[words[0]], *argv], input=sent, **how)
    assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
    assert not sent or json.loads(done.stdout)["result"]["resources"]


@pytest.mark.parametrize("page", [one for one in PAGES if runnable(one) and one != "README.ja.md"])
def test_the_commands_that_need_no_network_succeed(project, page):
    for line in runnable(page):
        execute(line)


def test_the_japanese_readme_gives_only_commands_of_the_english_one():
    english, japanese = (
        {line.partition("#")[0].strip() for line in shell_lines(page)}
        for page in ("README.md", "README.ja.md")
    )
    assert japanese <= english


def test_the_readmes_first_steps_bring_its_file_to_the_client(project):
    shutil.copytree(ROOT / "docs", project / "docs", dirs_exist_ok=True)
    execute(runnable("README.md")[0])
    uri, name = re.search(r'ask: "Read (\S+) from (\w+)\."', text_of("README.md")).groups()
    done = run("read", uri, "--config", os.path.expanduser("~/.claude.json"), "--server", name)
    assert done.stdout == text_of("docs/guide/serve.md")


def test_the_python_example_of_check_runs(project):
    (code,) = fenced("docs/guide/check.md", "python")
    code = code.replace('"python"', repr(sys.executable))
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=PATIENCE)
    assert b"Prediction(" in done.stdout, done.stderr


@pytest.mark.parametrize("page", PAGES)
def test_every_command_that_is_quoted_parses(page):
    spans = [one.content for one in tokens(page) if one.type == "code_inline"]
    for line in [*shell_lines(page), *spans]:
        if task := re.match(r"python3 dev\.py (\w+)", line):
            assert f'\n    "{task[1]}": ' in text_of("dev.py"), line
        if not (found := re.search(r"(?:^|\| |=\S+ )readroom (\w.*?)(?: &)?$", line)):
            continue
        name, *arguments = (word.strip("[]") for word in shlex.split(found[1], comments=True))
        assert name in COMMANDS, line
        # Prose may name a command, or a command and an option, without the rest.
        unfinished = (click.MissingParameter, click.BadOptionUsage) if line in spans else ()
        with contextlib.suppress(*unfinished):
            # With its parent, because click keeps the help option that it first makes.
            root = click.Context(main, **main.context_settings)
            main.get_command(root, name).make_context(name, arguments, root)


# Limits.

# Phrases of the limits page. A bare name is in core/limits.py; others begin with their module.
LIMITS = """
A request on stdio | {REQUEST_BYTES:MiB}, nested at most {NESTING} deep
{REQUESTS_IN_FLIGHT}, of which {REQUESTS_RUNNING} run
over {LARGE_READ_BYTES:KiB} | {LARGE_READS_RUNNING} at once
Subscriptions | {SUBSCRIPTIONS} |
filter | {URI_CHARACTERS} characters
braces | {PATTERNS}
{LIST_PAGE} entries, then a cursor
`resources/read` | {WHOLE_READ_BYTES:MiB}
{COMPLETIONS} values
A query | {QUERY_CHARACTERS} characters
One search call | {SEARCH_SECONDS} s
`regex` | {FIRST_RESULT_CHARACTERS} characters
around a hit | {CONTEXT_LINES} lines
{FIRST_INVENTORY_SECONDS} s for the first listing, and {COLD_SCAN_SECONDS} s of scanning
{RANK_READ_SECONDS} s of reading, and with no exact match a wait of {INDEX_WAIT_SECONDS} s
{COUNT_SECONDS} s, or {LONG_COUNT_SECONDS} s in a few large files
by one search | {SEARCH_CALLS},
line over {formats.text.CHUNK:KiB} | {search.lines._OVERLAP:KiB}
body | {HTTP_BODY_BYTES:MiB}
{HTTP_CONNECTIONS}, {HTTP_SESSIONS} and {HTTP_LISTENS}
Dropped after {STALL_SECONDS} to
session | {SESSION_IDLE_SECONDS:minutes}
Folder depth | {FOLDER_DEPTH}.
{SQL_CHARACTERS} characters, and {QUERY_SECONDS} s once
{QUERY_MEMORY_BYTES:MiB} of memory and {QUERY_TEMPORARY_BYTES:GiB} of temporary disk
{QUERY_FILES} files for a glob, and {QUERY_INPUT_BYTES:GiB} in all
The first {QUERY_ROWS} rows
A log over {query.segments._ALWAYS_HASHED_BYTES:MiB} that has grown
An ignore file | {IGNORE_FILE_BYTES:MiB}
{ARCHIVE_BYTES:MiB} unpacked, and {ARCHIVE_FILES} files
{ARCHIVE_MEMBERS} members, nested {ARCHIVE_DEPTH} deep. It unpacks to {ARCHIVE_RATIO} times its size
a plain listing opens | {LISTED_ARCHIVE_BYTES:KiB}
{OCR_PAGES} pages of a document. A read waits {OCR_WAIT_SECONDS} s
keep up to {OCR_DOCUMENTS} scans
{DOCUMENT_BYTES:MiB}, and {CONVERSION_SECONDS} s to convert. On Linux, {CONVERTER_MEMORY_BYTES:GiB}
{UNPACKED_BYTES:MiB} of XML, {PAGES} pages or slides, {CELLS:million} cells
{OUTPUT_CHARACTERS:million} characters of text
its first {PARQUET_CELLS} cells
8-bit lines | {MIXED_WIDTH_BYTES:MiB}
{OUTLINE_BYTES:MiB}, or {OUTLINE_YAML_BYTES:MiB} of YAML; {OUTLINE_PARTS} headings
in order | {LOG_SCAN_BYTES:MiB}
counted exactly | {LOG_COUNT_BYTES:MiB}
{LOG_PATTERN_LINES} that differ
{LOG_SUMMARY_BYTES} bytes
{LOG_RUNS} separate runs
An outline, or an API operation | {OUTLINE_CHARACTERS} characters
expanded | {EXPANDED_BYTES:GiB}
converted text | {DISK_CACHE_BYTES:GiB}
{UNINDEXED_FILES} files and {UNINDEXED_BYTES:MiB}
in the index | {INDEXED_TEXT_BYTES:MiB}, or {INDEXED_LOG_BYTES:MiB} of a log
All indexes | {INDEX_BYTES:GiB}, and each is kept for {INDEX_IDLE_DAYS} days
{PICTURE_BYTES:MiB} and {PICTURE_PIXELS:million} pixels
shrunk to {PICTURE_SIDE} px
of a template | {INSTANCES}.
Typed tools | {TYPED_TOOLS}.
{SNAPSHOT_BYTES:MiB} in all, each kept for {SNAPSHOT_SECONDS:minutes}
reply | {REPLY_BYTES:MiB}
stderr | {STDERR_LINE_BYTES:KiB}
{START_SECONDS} s to start, {LIST_SECONDS} s for a list page, {READ_SECONDS} s for a read
{client.http.httpx_client._CONNECT_SECONDS} s to connect
{UPSTREAM_ENTRIES} entries and {UPSTREAM_TOOLS} tools, and {UPSTREAM_LIST_BYTES:MiB}
the first {COMPLETED_TEMPLATES} one-variable
hint | {CACHE_BYTES:MiB}
config file | {client.config.files._MOST_BYTES:MiB}
{sources.database.resources.PAGE_ROWS} rows.
after {sources.database.resources.PAGE_CHARACTERS} characters
Cut at {sources.database.model.CELL_CHARACTERS} characters
A query | {sources.database.model.QUERY_SECONDS} s
write-ahead log, {sources.database.sqlite_engine._LOCKING_SECONDS} s
{DATABASE_RESULT_BYTES:MiB} fetched at a time, {DATABASE_ROW_BYTES:MiB} in a row
{DATABASE_COUNT_SECONDS} s to count the rest
{DATABASE_MEMORY_BYTES:MiB} in SQLite and MariaDB
takes values up to {DATABASE_VALUE_BYTES:MiB}
Connecting | {sources.database.sqlalchemy_engine._CONNECT_SECONDS} s
the next try waits {sources.database.sqlalchemy_engine._REST_SECONDS} s
The last {install.backup._BACKUPS_KEPT} versions
lists up to {UPSTREAM_ENTRIES} resources and reads up to {check.transcript.MOST_READS},
stops reading after {check.collect._KEPT_BYTES:MiB}
no less than {check.collect._LEAST_START_SECONDS} s
three timeouts or {check.collect._LEAST_SECONDS} s
up to {chat.prompt._CATALOG_CHARACTERS} characters of templates
The last {chat.server_state._MOST_TRACKED} resources
At most {chat.tools._MOST_TOOLS} of
results are cut at {chat.tool_results._MOST_CHARACTERS} characters
may make {chat.loop._MOST_REQUESTS} requests
The first {ui.tables._ROWS} rows and {ui.tables._COLUMNS} columns
Its last {ui.events._EARLIER_LINES} lines stay above the new file
The first {ui.preview._OUTLINE_ENTRIES} headings
are cut at {ui.line_windows._WIDEST} characters. The browser
{search.ranked._PASSAGES} passages and {ui.search._MOST_HITS} matches
"""
UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "minutes": 60, "million": 10**6}


def spelled(field):
    path, _, unit = field[1].partition(":")
    module, _, name = path.rpartition(".")
    value = getattr(importlib.import_module(f"readroom.{module or 'core.limits'}"), name)
    if not unit:
        return f"{value:,}"
    assert value % UNITS[unit] == 0
    return f"{value // UNITS[unit]:,} {unit}"


def test_the_limits_page_gives_the_numbers_in_the_code():
    page = " ".join(text_of("docs/reference/limits.md").split())
    phrases = [re.sub(r"{(.*?)}", spelled, line) for line in LIMITS.strip().splitlines()]
    assert [phrase for phrase in phrases if phrase not in page] == []


def test_no_shared_limit_is_left_off_the_page():
    named = set(re.findall(r"{(\w+)[:}]", LIMITS)) | {"KIB", "MIB"}
    assert set(filter(str.isupper, vars(limits))) <= named


# Stored formats.


def test_the_launcher_in_an_installed_entry_still_starts(project):
    entry = json.loads(fenced("CONTRIBUTING.md", "json")[0])
    show = "import os, sys; print(os.listdir(), os.environ['PATH'], sys.argv[1])"
    here = {"/project": [project / "api"], "/tools/bin/server": [sys.executable, "-c", show]}
    argv = [word for stored in entry["args"] for word in here.get(stored, [stored])]
    said = subprocess.check_output([sys.executable, *argv], encoding="utf-8", timeout=PATIENCE)
    assert said == f"['openapi.yaml'] /tools/bin{os.pathsep}{os.environ['PATH']} ./data\n"


def test_every_stored_form_of_a_wrapped_entry_is_restored(project):
    entries = json.loads(fenced("CONTRIBUTING.md", "json")[1])
    assert len(entries) >= 6
    for original, wrapped in zip(entries[::2], entries[1::2], strict=True):
        make(project, {".mcp.json": json.dumps({"mcpServers": {"s": wrapped}})})
        assert run("uninstall", "claude-code", "s", "--project").returncode == 0
        assert json.loads(text_of(project / ".mcp.json")) == {"mcpServers": {"s": original}}
