"""Convert Jupyter notebooks to Markdown, with markers for pictures and no terminal colours."""

import base64
import functools
import html
import json
import re
from collections.abc import Iterator
from typing import Any

from readroom.formats.documents.markdown import Writer, fenced
from readroom.formats.encodings import decode

_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
_DATA_URI = re.compile(r"(data:[\w.+/-]+);base64,([A-Za-z0-9+/=]+(?:\n[A-Za-z0-9+/=]{40,})*)")
_MARKUP = re.compile(r"<(script|style)\b.*?</\1>|<[^<>]*>", re.DOTALL | re.IGNORECASE)


def write(data: bytes, out: Writer) -> None:
    notebook = json.loads(decode(data))
    metadata = notebook.get("metadata", {})
    language = metadata.get("language_info", {}).get("name")
    language = re.sub(
        r"[^\w+#-]", "", language or metadata.get("kernelspec", {}).get("language", "")
    )
    if "worksheets" in notebook:  # Version 3 of the format.
        cells = [cell for sheet in notebook["worksheets"] for cell in sheet["cells"]]
    else:
        cells = notebook["cells"]
    for number, cell in enumerate(cells, 1):
        out.section(f"cell {number}")
        source = _text(cell.get("source") or cell.get("input"))
        out.add(fenced(source, language) if cell["cell_type"] == "code" else source)
        out.extend(_pictures({"text/html": cell.get("source")}, out))
        for name, forms in (cell.get("attachments") or {}).items():
            out.extend(_pictures(forms, out, name))
        for output in cell.get("outputs", ()):
            out.add(_output(output))
            out.extend(_pictures(output.get("data", output), out))


def _pictures(forms: dict[str, Any], out: Writer, description: str = "") -> Iterator[str]:
    """Yield a placeholder for a MIME bundle's best image, or else for each image in its HTML."""
    kinds = [kind for kind in forms if kind.startswith("image/") or kind in ("png", "jpeg", "svg")]
    found = [(kind, "".join(forms[kind])) for kind in sorted(kinds, key=lambda k: "svg" in k)[:1]]
    if found and "svg" in found[0][0]:
        yield out.picture(found[0][1].encode, description)
        return
    markup = "".join(forms.get("text/html") or forms.get("text/markdown") or "")
    for kind, encoded in found or _DATA_URI.findall(markup):
        if found or kind.startswith("data:image/"):
            yield out.picture(functools.partial(base64.b64decode, encoded), description)


def _output(output: dict[str, Any]) -> str:
    if "ename" in output:
        trace = "\n".join(output.get("traceback", ()))
        return fenced(_text(trace or f"{output['ename']}: {output.get('evalue')}"), "output")
    forms = output.get("data", {})
    if "text/markdown" in forms:
        return _text(forms["text/markdown"])
    text = _text(output.get("text") or forms.get("text/plain"))
    if "text/html" in forms and (not text or text.startswith("<IPython.")):
        text = html.unescape(_MARKUP.sub(" ", _text(forms["text/html"]))).strip()
    return fenced(text, "output")


def _text(source: str | list[str] | None) -> str:
    text = _DATA_URI.sub(r"\1", _ANSI.sub("", "".join(source or "")))
    # A progress bar rewrites its line. Only the last state was left on the screen.
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
