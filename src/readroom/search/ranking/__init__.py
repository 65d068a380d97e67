"""Rank passages for a question. Nothing here opens a file or starts a process.

`engine` says what an index holds and proposes resources from it. `passages.best` then ranks the
passages of their present text.
"""
