"""The index follows its folder, and survives what happens to its files and its builder."""

import contextlib
import functools
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time

import documents
import psutil
import pytest
from harness import make, run

from readroom.core import atomic, limits
from readroom.core.call import Call
from readroom.search import index, summary
from readroom.search.index import launcher, storage, survey
from readroom.sources.folder.policy import Policy
from readroom.sources.resolve import source_for

COUNT = limits.UNINDEXED_FILES + 50
PATIENCE = 60
posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX limits and permissions")


def builders():
    """Return the builder processes that this test run has started."""
    found = []
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [child] * ("readroom.search.index.builder" in child.cmdline())
    return found


@pytest.fixture(autouse=True)
def no_builder_is_left():
    yield
    for builder in builders():
        with contextlib.suppress(psutil.Error):
            builder.kill()
    until(lambda: not builders())


@pytest.fixture
def pages(docs):
    return make(docs, {f"p{n % 5}/{n}.md": f"# Page {n}\n\nmarker{n}x\n" for n in range(COUNT)})


@pytest.fixture
def started(monkeypatch):
    """The builders that this process starts."""
    processes, popen = [], subprocess.Popen

    def record(command, **how):
        process = popen(command, **how)
        processes.extend([process] * ("readroom.search.index.builder" in command))
        return process

    monkeypatch.setattr(subprocess, "Popen", record)
    return processes


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def mounted(folder, exclude=(), encoding=None, **options):
    return source_for(str(folder), None, Policy((), exclude), encoding, (), **options)


def view_of(folder, seconds=PATIENCE, **options):
    return index.current(mounted(folder, **options), Call(), seconds)


def store_of(folder, **options):
    return storage.Store.of(mounted(folder, **options).recipe())


def settle(folder):
    until(lambda: not launcher.of(store_of(folder)).is_running())


def found(view, query):
    return [key for key, _ in view.propose(query, 10)]


def is_on_disk(folder, key):
    """Whether any segment still has a document for the key, even one marked as deleted."""
    return store_of(folder).read()[1].doc_freq("key", key) > 0


def test_a_small_folder_needs_no_process_and_no_disk(docs, cache, started):
    make(docs, {"a.md": "alpha", "b.png": b"\x89PNG", "big.log": "line\n" * 1_000_000})
    view = view_of(docs)
    assert (view.searcher, view.unindexed) == (None, ["a.md"])
    assert view.scanned_only == {"b.png": survey.LIKELY_MEDIA, "big.log": survey.LARGE}
    assert not started and not (cache / "indexes").exists()


@pytest.mark.parametrize("encoding", [None, "shift_jis"])
def test_a_file_saved_deleted_or_hidden_is_right_in_the_next_call(pages, encoding):
    assert len(view_of(pages, encoding=encoding).fresh) == COUNT
    before = (pages / "p1/1.md").stat()
    make(pages, {"p1/1.md": "# Page 1\n\nmarker1y\n", "new.md": "new", ".gitignore": "3.md"})
    os.utime(pages / "p1/1.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    (pages / "p2/2.md").unlink()
    view = view_of(pages, 0, encoding=encoding)
    assert view.unindexed == ["new.md", "p1/1.md"][: 1 if os.name == "nt" else 2]
    assert [found(view, f"marker{n}x") for n in (2, 3, 4)] == [[], [], ["p4/4.md"]]


def test_deleted_and_hidden_files_leave_the_disk(pages):
    view_of(pages)
    assert is_on_disk(pages, "p2/2.md") and is_on_disk(pages, "p3/3.md")
    (pages / "p2/2.md").unlink()
    make(pages, {".gitignore": "3.md"})
    view_of(pages, 0)
    settle(pages)
    assert not is_on_disk(pages, "p2/2.md") and not is_on_disk(pages, "p3/3.md")
    store = store_of(pages)
    kept = {segment["segment_id"].replace("-", "") for segment in store.segments()}
    assert {path.stem for path in store.path.glob("terms/*.term")} == kept
    assert len(view_of(pages, 0).fresh) == store.read()[1].num_docs == COUNT - 2


def test_the_builder_catches_up_once_enough_has_changed(pages, started):
    view_of(pages)
    make(pages, {"one.md": "quokka"})
    assert view_of(pages, 0).unindexed == ["one.md"] and len(started) == 1
    make(pages, {f"p0/{n}.md": "wombat" for n in range(0, 200, 5)})
    view_of(pages, 0)
    settle(pages)
    view = view_of(pages, 0)
    assert (view.unindexed, found(view, "quokka")) == ([], ["one.md"])
    assert view.searcher.num_docs == COUNT + 1


def test_documents_and_schemas_are_indexed_and_binaries_are_not(pages):
    make(pages, {"a.docx": documents.docx(["quokka"]), "b.bin": bytes(99), "c.pdf": b"%PDF-1"})
    with contextlib.closing(sqlite3.connect(pages / "shop.db", autocommit=True)) as database:
        database.executescript("pragma journal_mode=wal; create table wombat (name)")
        view = view_of(pages)
        assert (found(view, "quokka"), found(view, "wombat")) == (["a.docx"], ["shop.db"])
        assert view.scanned_only == {"b.bin": summary.BINARY, "c.pdf": survey.UNREADABLE}
        assert view.may_hold("quokka") == {"a.docx", "shop.db"}
        database.execute("insert into wombat values (1)")
        assert view_of(pages, 0).unindexed == []
        database.execute("create table numbat (name)")
        assert view_of(pages, 0).unindexed == ["shop.db"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs names that are not Unicode")
def test_a_name_that_is_not_utf8_is_indexed(pages):
    name = os.fsdecode("在庫.md".encode("cp932"))
    assert found(view_of(make(pages, {name: "quokka"})), "quokka") == [name]


def test_each_setting_has_its_own_index_which_holds_only_what_it_serves(pages):
    secret = "zq7" + "xw9kplm2vb"
    make(pages, {"app.ini": f"password = {secret}\n", "private/a.md": "quokka"})
    whole, shown = view_of(pages), view_of(pages, exclude=["private"], show_secrets=True)
    holding = [
        view.searcher.doc_freq("words", w) for view in (whole, shown) for w in (secret, "quokka")
    ]
    assert holding == [0, 1, 1, 0]
    assert found(view_of(pages, exclude=["private"]), "quokka") == []
    assert len(storage.stores()) == 3


def test_a_cache_inside_the_mount_is_not_served(pages, tmp_path):
    environment = {**os.environ, "READROOM_CACHE_DIR": str(pages / "cache")}
    assert run("index", pages, env=environment).returncode == 0
    assert "indexes" not in run("ls", pages, env=environment).stdout


DAMAGES = {
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "garbage": lambda path: path.write_bytes(random.Random(0).randbytes(path.stat().st_size)),
    "flipped": lambda path: path.write_bytes(bytes([(d := path.read_bytes())[0] ^ 1]) + d[1:]),
    "deleted": lambda path: path.unlink(),
}


def once_unmapped(change, argument):
    """Windows lets no mapped file change, and tantivy unmaps a dropped index in the background."""
    atomic.retrying(lambda: change(argument), OSError)


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
def test_any_damaged_file_leads_to_a_rebuild(pages, damage):
    assert found(view_of(pages), "marker7x") == ["p2/7.md"]
    store = store_of(pages)
    for path in [store.path / "manifest", *store.path.glob("terms/[!.]*")]:
        whole = path.read_bytes()
        once_unmapped(damage, path)
        assert store.read()[1] is None, path.name
        once_unmapped(path.write_bytes, whole)
    once_unmapped(damage, path)
    assert found(view_of(pages), "marker7x") == ["p2/7.md"]


def test_a_killed_builder_is_continued_where_it_stopped(docs, started):
    words = random.Random(0)
    make(docs, {f"{n:04}.md": words.randbytes(4000).hex(" ", 3) for n in range(1500)})
    view_of(docs, 0)
    until(lambda: any(store_of(docs).read()[0].stamps.values()))
    started[0].kill()
    settle(docs)
    first = {segment["segment_id"] for segment in store_of(docs).segments()}
    partial = view_of(docs, 0)
    assert partial.fresh and partial.unindexed
    settle(docs)
    whole = view_of(docs, 0)
    assert len(whole.fresh) == whole.searcher.num_docs == 1500
    assert first <= {segment["segment_id"] for segment in store_of(docs).segments()}


SEARCH = """
import sys
from readroom.core.call import Call
from readroom.search import index, summary
from readroom.sources.folder.source import mount

source = mount(sys.argv[1])
for line in sys.stdin:
    view = index.current(source, Call(), float(line))
    print(len(view.fresh), len(view.unindexed), view.problem, flush=True)
"""


def searcher(folder, *wrapper, **how):
    """Start a process that asks for the index once for each line of seconds that it reads."""
    command = [*wrapper, sys.executable, "-c", SEARCH, folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, encoding="utf-8", **pipes, **how)


def test_three_processes_at_once_fill_one_index_once(pages):
    processes = [searcher(pages) for _ in range(3)]
    for process in processes:
        print(PATIENCE, file=process.stdin, flush=True)
    assert [process.communicate()[0] for process in processes] == [f"{COUNT} 0 \n"] * 3
    (store,) = storage.stores()
    assert sum(segment["max_doc"] for segment in store.segments()) == COUNT


def test_the_builder_ends_with_the_process_that_started_it(docs):
    make(docs, {f"{n}.md": "some words " * 1000 for n in range(2000)})
    with searcher(docs) as process:
        print(0, file=process.stdin, flush=True)
        builder = until(builders)[0]
        (store,) = storage.stores()
        until((store.path / "manifest").exists)
        process.kill()
    until(lambda: not builder.is_running() or builder.status() == psutil.STATUS_ZOMBIE)
    assert None in store.read()[0].stamps.values()


@posix
def test_a_full_disk_is_reported_and_not_tried_on_every_call(pages, started, monkeypatch):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, before[1]))

    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", functools.partial(subprocess.Popen, preexec_fn=limit))
        views = [view_of(pages) for _ in range(6)]
    assert {(len(view.unindexed), view.problem) for view in views} == {(COUNT, launcher.PROBLEM)}
    assert len(started) == 2
    failed = run("index", pages, preexec_fn=limit)
    assert failed.returncode == 2 and "Cannot store the index of room://docs/" in failed.stderr
    assert f"{COUNT} files indexed" in run("index", pages).stdout
    assert (len((view := view_of(pages)).fresh), view.problem) == (COUNT, "")


@posix
def test_a_read_only_cache_is_reported(pages, cache):
    wrapper = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override"]
    if wrapper and not shutil.which("setpriv"):
        pytest.skip("needs file permissions to hold")
    cache.chmod(0o500)
    output = searcher(pages, *wrapper).communicate(f"{PATIENCE}\n" * 3)[0]
    assert output == f"0 {COUNT} {launcher.PROBLEM}\n" * 3


def test_indexes_that_are_unused_orphaned_or_too_many_are_removed(tmp_path, monkeypatch):
    names = "new", "recent", "older", "unused", "orphan"
    folders = [make(tmp_path / name, {"a.md": "alpha"}) for name in names]
    assert run("index", *folders).returncode == 0
    stores = list(map(store_of, folders))
    for store, days in zip(stores, (0, 1, 2, limits.INDEX_IDLE_DAYS + 1, 0), strict=True):
        os.utime(store.path / "lock", (0, time.time() - days * 86_400))
    shutil.rmtree(folders[-1])
    storage.prune(stores[0])
    assert storage.stores() == stores[:3]
    monkeypatch.setattr(limits, "INDEX_BYTES", storage.size_of(storage.folder()) - 1)
    storage.prune(stores[0])
    assert storage.stores() == stores[:2]


def test_the_commands_build_show_and_clear_the_cache(pages, cache, started):
    make(pages, {"a.docx": documents.docx(["quokka"]), "b.png": b"\x89PNG\r\n\x1a\n\0"})
    built = run("index", pages).stdout
    assert f"room://docs/: {COUNT + 1} files indexed" in built and "Not indexed: 1" in built
    assert found(view_of(pages), "quokka") == ["a.docx"] and not started
    texts, *_, stored, _ = run("cache").stdout.splitlines()
    assert "converted text" in texts and not texts.lstrip().startswith("0 B")
    assert f"KB  index of {pages.resolve()}" in stored
    assert run("cache", "--clear").stdout.startswith("Deleted")
    assert list(cache.iterdir()) == []
