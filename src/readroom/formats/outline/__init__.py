"""Outlines and sections. `syntaxes` is the table of what has them."""

from readroom.formats.outline.markup import Heading, headings

__all__ = ["Heading", "headings"]
