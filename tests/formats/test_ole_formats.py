"""Outlook messages and binary Word and PowerPoint files, which are OLE compound files."""

import struct

import pytest
from harness import Refused, make

TOKEN = "gh" + "p_" + "q7Zr2LmX9vKd4TbW8nYc3HsF6gJp5AeU1oRi"
END, FREE = 0xFFFFFFFE, 0xFFFFFFFF


def padded(data, size, filler=b"\0"):
    return data + filler * (-len(data) % size)


def chain(start, count):
    return b"".join(struct.pack("<I", n) for n in [*range(start + 1, start + count), END])


def ole(streams):
    """Return a compound file (MS-CFB) of up to seven streams, with under 8 KiB in all."""

    def entry(name, kind, right, child, start, size):
        label = f"{name}\0".encode("utf-16-le")
        fields = label, len(label), kind, 1, FREE, right, child, start, size
        return struct.pack("<64sHBB3I36xIQ", *fields)

    small = small_chains = entries = b""
    for number, name in enumerate(sorted(streams, key=lambda one: (len(one), one.upper())), 1):
        data, start = padded(streams[name], 64), len(small) // 64
        right = number + 1 if number < len(streams) else FREE
        entries += entry(name, 2, right, FREE, start, len(streams[name]))
        small, small_chains = small + data, small_chains + chain(start, len(data) // 64)
    # The sectors hold the chains, the directory (two), the small chains and then the streams.
    chains = b"\xfd\xff\xff\xff" + chain(1, 2) + chain(3, 1) + chain(4, -(-len(small) // 512))
    head = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H6x10I", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, 3, 1, END, 0, 0
    )
    directory = padded(entry("Root Entry", 5, FREE, 1, 4, len(small)) + entries, 1024)
    head, chains, small_chains = (padded(one, 512, b"\xff") for one in (head, chains, small_chains))
    return head + chains + directory + small_chains + padded(small, 512)


def msg(text):
    properties = {"001A": "IPM.Note", "0037": "見積", "0C1A": "Sato", "1000": text}
    streams = {f"__substg1.0_{tag}001F": one.encode("utf-16-le") for tag, one in properties.items()}
    return ole({"__properties_version1.0": bytes(32), **streams})


def doc(text):
    """Return a document (MS-DOC) whose text is one piece, after the file information block."""
    text += "\r"
    pieces = struct.pack("<BI2IHIH", 2, 16, 0, len(text), 0, 1024, 0)
    block = bytearray(1024)
    struct.pack_into("<HH", block, 0, 0xA5EC, 0xC1)
    for offset, value in {32: 14, 62: 22, 76: len(text), 152: 93, 422: len(pieces)}.items():
        struct.pack_into("<H", block, offset, value)
    return ole({"WordDocument": bytes(block) + text.encode("utf-16-le"), "0Table": pieces})


def ppt(text):
    """Return a presentation (MS-PPT) whose one slide has its text in the list of slides."""

    def record(kind, data, version=0):
        return struct.pack("<HHI", version, kind, len(data)) + data

    slide = record(1011, struct.pack("<5I", 2, 0, 1, 256, 0)) + record(3999, b"\1\0\0\0")
    slides = record(4080, slide + record(4000, text.encode("utf-16-le")), 15)
    document = record(1000, slides, 15)
    objects = document + record(1006, b"", 15)
    stream = objects + record(6002, struct.pack("<3I", 1 | 2 << 20, 0, len(document)))
    edit = record(4085, struct.pack("<7I", 256, 3 << 24, 0, len(objects), 1, 3, 1))
    user = record(4086, struct.pack("<3IHHI", 20, 0xE391C05F, len(stream), 0, 1012, 3))
    return ole({"PowerPoint Document": stream + edit, "Current User": user})


@pytest.mark.parametrize("build", [msg, doc, ppt])
def test_the_text_is_read_searched_and_masked(serve, docs, build):
    name = f"a.{build.__name__}"
    client = serve(make(docs, {name: build(f"在庫が減る sent {TOKEN}")}))
    text = client.read(f"room://docs/{name}")["text"]
    assert "在庫が減る sent " in text and TOKEN[8:] not in text
    assert "在庫が減る sent" in client.tool("search_resources", query="減る").text
    with pytest.raises(Refused, match="--show-secrets"):
        client.read(f"room://docs/{name}?raw=1")


def test_a_message_starts_with_its_subject_and_sender(serve, docs):
    text = serve(make(docs, {"a.msg": msg("Body")})).read("room://docs/a.msg")["text"]
    assert text == "# 見積\n\n- From: Sato\n\nBody\n"


def test_a_word_95_file_is_not_called_damaged(serve, docs):
    old = ole({"WordDocument": b"\xdc\xa5\x65" + bytes(900), "\1CompObj": b"Word.Document.6"})
    with pytest.raises(Refused, match="Word 95"):
        serve(make(docs, {"a.doc": old})).read("room://docs/a.doc")
