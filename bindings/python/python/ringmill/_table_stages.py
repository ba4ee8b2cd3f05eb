"""A function for each `op` of a query, with the keys that it has in a pipeline file. Expressions are DuckDB's SQL."""

from __future__ import annotations

import copy
import datetime
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ._document import Stage
from ._native import Table

if TYPE_CHECKING:
    from ._types import ArrowData, FilePath


def filter(where: str) -> Stage:
    """Keeps the rows for which this SQL condition is true."""
    return Stage("filter", where=where)


def map(select: Sequence[str]) -> Stage:
    """Replaces the columns. Each item is a name, `*` or `expression AS name`."""
    return Stage("map", select=copy.copy(select))


def lookup(table: ArrowData | FilePath, on: Sequence[str], *, how: str | None = None, **reading: object) -> Stage:
    """Adds the other columns of the row of `table` that has the same key. `how` is "inner" (by default) or "left".

    `table` is anything with Arrow's PyCapsule interface, or a file, for which `fields` and the like may follow.
    """
    rows = table if isinstance(table, (str, os.PathLike)) else Table(table)
    return Stage("lookup", table=rows, on=copy.copy(on), how=how, **reading)


def window(
    size: str | datetime.timedelta | int | None = None,
    *,
    select: Sequence[str],
    by: Sequence[str] | None = None,
    slide: str | datetime.timedelta | int | None = None,
    offset: str | datetime.timedelta | None = None,
    max_groups: int | None = None,
) -> Stage:
    """Gives a row of the aggregates in `select` for each key in each window.

    `size` is a duration such as "5m", or a number of rows. Without it, one window holds the whole input.
    """
    return Stage(
        "window",
        size=size,
        slide=slide,
        offset=offset,
        by=copy.copy(by),
        select=copy.copy(select),
        max_groups=max_groups,
    )
