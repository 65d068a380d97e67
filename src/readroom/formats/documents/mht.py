"""Convert a web page that was saved in one file with its frames and pictures."""

import re

from readroom.formats.documents import html, mail, markdown


def write(data: bytes, out: markdown.Writer) -> None:
    # A page's title is among the headers before these, and may hold a line break that ends them.
    start = re.search(rb"(?im)^Content-", data)
    parts = list(mail.leaves(mail.parse(data[start.start() if start else 0 :])))
    files = {
        address: mail.content(part)
        for part in parts
        for address in (part["Content-Location"], f"cid:{part.get('Content-ID', '').strip('<>')}")
        if part.get_content_maintype() == "image"
    }
    for part in parts:
        if part.get_content_type() == "text/html":
            source = html.decode(mail.content(part), part.get_content_charset())
            text = html.to_markdown(source, out, files)
            out.extend([html.title(source, text), text])
