"""Rank passages for a question. Nothing here opens a file or starts a process.

`engine` defines the index and finds candidate resources in it. `passages.best` then ranks the
passages of their present text.
"""
