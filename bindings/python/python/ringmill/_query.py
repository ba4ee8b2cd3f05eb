"""Queries over streams of rows."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from ._document import Stage, Stages, Text
from ._lifetime import watched
from ._native import QueryEngine, Rows, Table, check_query, open_query

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._types import ArrowData, ArrowSchema, FilePath, Options


class Query:
    """Stages for a stream of rows: `filter`, `map`, `lookup` and `window`. It holds no state, and can open many streams.

    The keywords are the keys of a pipeline file's `[input]`. `time` is the column of each row's event time, `lateness`
    is how far rows may be out of order, and `valid` is an SQL test of each row. `fields` names the columns to read,
    with the types to convert them to.
    """

    def __init__(
        self,
        stages: Stage | Iterable[Stage],
        *,
        time: str | None = None,
        lateness: str | datetime.timedelta | None = None,
        valid: str | None = None,
        fields: Mapping[str, str] | None = None,
        **reading: object,
    ) -> None:
        keys = {"fields": fields and dict(fields), "time": time, "lateness": lateness, "valid": valid, **reading}
        self._read(Stages(stages, [("[input]", keys)]))

    @classmethod
    def from_file(cls, path: FilePath) -> Query:
        """Reads a pipeline file for tables."""
        return _of(Text.of_file(path))

    @classmethod
    def from_toml(cls, text: str, *, folder: FilePath = ".") -> Query:
        """Reads the text of a pipeline file for tables. The files that it names are looked for in `folder`."""
        return _of(Text.of_toml(text, folder))

    def _read(self, document: Text | Stages) -> None:
        self._document = document
        with document.written() as text:
            check_query(*text)

    def __repr__(self) -> str:
        document = self._document
        return f"Query({document.stages})" if isinstance(document, Stages) else f"<Query of {document.origin}>"

    def open(
        self,
        schema: ArrowSchema | ArrowData | None = None,
        *,
        bad_rows: bool = False,
        snapshot: bytes | None = None,
        **options: Unpack[Options],
    ) -> QueryEngine:
        """Checks the SQL against the columns of `schema`, compiles it and starts a stream.

        `schema` may be a table, whose rows are not read, and is not needed if the query has `fields`. A bad row is an
        error, unless `bad_rows` sets such rows aside in `Table.bad`. The rest is as for `Pipeline.open`.
        """
        with self._document.written() as text:
            return watched(open_query(text, schema, snapshot, bad_rows, options))

    def run(self, data: ArrowData, *, bad_rows: bool = False, **options: Unpack[Options]) -> Table:
        """The results of a whole table, or of a stream of batches, which is read a batch at a time."""
        rows = Rows(data)
        with self.open(rows, bad_rows=bad_rows, **options) as engine:
            return engine.finish(rows)


def _of(document: Text) -> Query:
    query = Query.__new__(Query)
    query._read(document)
    return query
