"""Build outlines of texts and extract their sections. `syntaxes` lists the supported formats."""

from readroom.formats.outline.markup import Heading, headings

__all__ = ["Heading", "headings"]
