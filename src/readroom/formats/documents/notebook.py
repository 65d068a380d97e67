"""Convert Jupyter notebooks to Markdown, without embedded pictures or terminal colours."""

import html
import json
import re
from typing import Any

from readroom.formats.documents.markdown import Writer, fenced
from readroom.formats.encodings import decode

_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
_DATA_URI = re.compile(r"(data:[\w.+/-]+);base64,[A-Za-z0-9+/=]+(?:\n[A-Za-z0-9+/=]{40,})*")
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
        out.extend(map(_output, cell.get("outputs", ())))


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
    pictures = [f"[{kind} output left out]" for kind in forms if kind.startswith("image/")]
    return "\n".join([fenced(text, "output"), *pictures[:1]])


def _text(source: str | list[str] | None) -> str:
    text = _DATA_URI.sub(r"\1", _ANSI.sub("", "".join(source or "")))
    # A progress bar rewrites its line. Only the last state was left on the screen.
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
