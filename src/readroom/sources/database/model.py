"""The description of a database's tables, and the interface that each engine implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from readroom.core.call import Call
from readroom.core.source import QueryResult

QUERY_SECONDS = 10
CELL_CHARACTERS = 1_000_000
BLOB_HEAD_BYTES = 32  # Two NULs in a row here mark a blob as binary, so it is not fetched.


class Column(NamedTuple):
    name: str
    type: str
    nullable: bool
    default: str = ""
    comment: str = ""


class Index(NamedTuple):
    name: str
    columns: Sequence[str]
    unique: bool
    where: str = ""  # The rows that a partial index covers.


class ForeignKey(NamedTuple):
    columns: Sequence[str]
    table: str
    targets: Sequence[str]
    on_delete: str = ""


class Key(NamedTuple):
    """One column of the unique, non-NULL key by which a table's rows are paged."""

    name: str
    ordered: str  # SQL to sort and compare by.
    selected: str  # SQL for a value that compares exactly when it is sent back.


class Table(NamedTuple):
    name: str  # With its schema, outside the default one.
    quoted: str  # SQL to select from.
    is_view: bool = False
    columns: Sequence[Column] = ()
    primary_key: Sequence[str] = ()
    foreign_keys: Sequence[ForeignKey] = ()
    indexes: Sequence[Index] = ()
    checks: Sequence[str] = ()
    comment: str = ""
    sql: str = ""
    key: Sequence[Key] = ()  # Without one, rows are paged by position.
    problem: str = ""  # Why it cannot be described.


class Engine(ABC):
    """Opens read-only sessions on one database."""

    kind: str

    @abstractmethod
    def read[Result](
        self, work: Callable[["Session"], Result], call: Call, is_query: bool = False
    ) -> Result:
        """Run `work` in a session, perhaps more than once, within the deadline.

        It may run in another process, so it and its result must be picklable. `is_query` says that
        it runs a caller's statement.
        """


class Session(ABC):
    """One short, read-only transaction, which also supplies the engine-specific SQL."""

    engine: str
    placeholder = "?"
    compares_rows = True  # Whether `(a, b) > (x, y)` can use an index.

    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def tables(self, names: Sequence[str]) -> list[Table]: ...

    @abstractmethod
    def cell(self, column: Column) -> str:
        """Return SQL for a column's value, cut to CELL_CHARACTERS + 1.

        A blob gives the bytes `SIZE:HEX`: its size, and its start unless it is plainly binary.
        """

    @abstractmethod
    def select(self, sql: str, values: Sequence[object]) -> Iterable[Sequence[Any]]:
        """Run a query, and fetch its rows as they are asked for."""

    @abstractmethod
    def query(
        self, sql: str, allows: Callable[[str], bool], offset: int, limit: int
    ) -> QueryResult:
        """Run a caller's SQL, provided that `allows` returns True for every table that it reads."""
