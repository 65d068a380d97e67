"""Logs: where entries start, their times, levels and patterns, time ranges and summaries."""

from readroom.formats.logs.detection import LogFormat, detect, format_of

__all__ = ["LogFormat", "detect", "format_of"]
