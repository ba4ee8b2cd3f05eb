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

    from ._types import ArrowData, ArrowSchema, BySource, FilePath, Options


class Query:
    """Stages for a stream of rows: `filter`, `map`, `lookup` and `window`. It holds no state, and can open many streams.

    The keywords are the keys of a pipeline file's `[input]`. `time` is the column of each row's event time, `lateness`
    is how far rows may be out of order, and `valid` is an SQL test of each row. `fields` names the columns to read,
    with the types to convert them to. `Query.sql` takes a whole SELECT in place of stages.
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
    def sql(
        cls,
        statement: str,
        *,
        sources: Iterable[str] | Mapping[str, Mapping[str, object]] = ("input",),
        max_groups: int | None = None,
        **keys: object,
    ) -> Query:
        """A SELECT over the sources with these names, or over `input`.

        `sources` may give each its own `time`, `lateness`, `valid`, `fields` and so on. As keywords, those are for all.
        """
        own = sources if isinstance(sources, Mapping) else {}
        heads: list[tuple[str, Mapping[str, object]]] = [("", {"query": statement, "max_groups": max_groups})]
        for name in [sources] if isinstance(sources, str) else sources:
            heads.append(("[[source]]", {"name": name, **keys, **own.get(name, {})}))
        return _of(Stages([], heads).text(None)._replace(origin="<query>"))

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
            self._sources = check_query(*text)

    def __repr__(self) -> str:
        document = self._document
        return f"Query({document.stages})" if isinstance(document, Stages) else f"<Query of {document.origin}>"

    def open(
        self,
        schema: BySource[ArrowSchema | ArrowData] | None = None,
        *,
        bad_rows: bool = False,
        snapshot: bytes | None = None,
        **options: Unpack[Options],
    ) -> QueryEngine:
        """Checks the SQL against the columns of `schema`, compiles it and starts a stream.

        `schema` may be a table, whose rows are not read, and is not needed if the query has `fields`. For several
        sources it is a dict by name. A bad row is an error, unless `bad_rows` sets such rows aside in `Table.bad`. The
        rest is as for `Pipeline.open`.
        """
        with self._document.written() as text:
            return watched(open_query(text, self._sources, schema, snapshot, bad_rows, options))

    def run(self, data: BySource[ArrowData], *, bad_rows: bool = False, **options: Unpack[Options]) -> Table:
        """The results of a whole table, or of a stream of batches, which is read a batch at a time.

        For several sources, it takes a dict of those by name.
        """
        rows: Rows | dict[str, ArrowData | Rows]
        if isinstance(data, Mapping):
            # `open` refuses any other key, with the names of the sources.
            rows = {name: Rows(each) if name in self._sources else each for name, each in data.items()}
        else:
            rows = Rows(data)
        with self.open(rows, bad_rows=bad_rows, **options) as engine:
            return engine.finish(rows)


def _of(document: Text) -> Query:
    query = Query.__new__(Query)
    query._read(document)
    return query
