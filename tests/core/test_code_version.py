"""The digest that keys derived data."""

from readroom.core import code_version as module


def test_it_follows_the_source_and_the_libraries(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_ROOT", tmp_path)
    digest = module.code_version.__wrapped__
    (tmp_path / "formats").mkdir()
    (tmp_path / "formats/a.py").write_bytes(b"x = 1")
    before = digest(("formats",), ("lxml",))
    assert before == digest(("formats",), ("lxml",)) != digest(("formats",), ("xlrd",))
    (tmp_path / "formats/a.py").write_bytes(b"x = 2")
    assert digest(("formats",), ("lxml",)) != before
