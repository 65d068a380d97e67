"""Read CSV files and workbooks, as people save them, into typed tables. Start with `reading`."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
