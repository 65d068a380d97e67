"""A remembered walk always gives what a new listing does."""

import contextlib
import os
import random
import shutil

import pytest
from harness import make

from readroom.core.call import Call
from readroom.core.filter import Filter
from readroom.sources.folder import inventory
from readroom.sources.folder.source import mount


@pytest.mark.skipif(os.name == "nt", reason="makes symbolic links")
@pytest.mark.parametrize("watched_from", [0, 10_000], ids=["watched", "polled"])
@pytest.mark.parametrize("seed", range(3))
def test_the_inventory_follows_any_change(docs, monkeypatch, watched_from, seed):
    monkeypatch.setattr(inventory, "_WATCHED_FROM", watched_from)
    # Otherwise every folder would be too new to trust. Sizes and inodes still tell changes apart.
    monkeypatch.setattr(inventory, "path_stamp", lambda path: "settled")
    chance, source = random.Random(seed), mount(str(docs))

    def folder():
        return docs.joinpath(*chance.choices("ab", k=chance.randrange(4)))

    def write(name, text):
        make(folder(), {name: text})

    def swap(first, second):
        if docs not in (first, second) and first.exists() and second.exists():
            first.rename(docs / "spare")
            second.rename(first)
            (docs / "spare").rename(second)

    key = "-----BEGIN " + "PRIVATE KEY-----\n" + "QUJD" * 16 + "\n"
    changes = [
        *[lambda: write(chance.choice(["x.md", "y.md"]), "x" * chance.randrange(999))] * 4,
        lambda: write("plain", chance.choice([key, "text"])),
        lambda: write(".gitignore", chance.choice(["", "x.md", "b/", "!x.md"])),
        lambda: (folder() / "x.md").unlink(),
        lambda: shutil.rmtree(folder() / "a"),
        lambda: swap(folder(), folder()),
        lambda: (folder() / "link").symlink_to(folder() / chance.choice(["x.md", "b"])),
    ]
    for _ in range(150):
        with contextlib.suppress(OSError):
            chance.choice(changes)()
        found = source.inventory(Call())
        assert list(found.stamps) == [entry.key for entry in source.entries(Filter(), "", Call())]
        assert found == mount(str(docs)).inventory(Call())
