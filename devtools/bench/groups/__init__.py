"""The rows of the table. A group is a module with a list named ROWS, entered below.

A row's function takes the `Work`, asks `data` and `programs` for what it needs, warms its input,
and gives the `medians` of trials that check their own answers.
"""

from devtools.bench.groups import (
    bridge,
    check,
    documents,
    headings,
    http,
    indexing,
    listing,
    load,
    logs,
    page,
    patterns,
    ranking,
    reads,
    room,
    search,
    sql,
    terminal,
    untuned,
)

GROUPS = {
    "reads": reads.ROWS,
    "listing": listing.ROWS,
    "logs": logs.ROWS,
    "patterns": patterns.ROWS,
    "search": search.ROWS,
    "ranking": ranking.ROWS,
    "sql": sql.ROWS,
    "indexing": indexing.ROWS,
    "load": load.ROWS,
    "untuned": untuned.ROWS,
    "room": room.ROWS,
    "bridge": bridge.ROWS,
    "http": http.ROWS,
    "check": check.ROWS,
    "documents": documents.ROWS,
    "headings": headings.ROWS,
    "terminal": terminal.ROWS,
    "page": page.ROWS,
}
