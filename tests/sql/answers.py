"""Compares two tables of results."""

import duckdb
import numpy as np
import pyarrow as pa
from command import Failed

# Sums of floats are rounded in another order by each engine, and by each size of batch.
RELATIVE_ERROR = 1e-9
ABSOLUTE_ERROR = 1e-6
SHOWN_ROWS = 5


def connect() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect()
    database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return database


def plain(table: pa.Table) -> pa.Table:
    """With one type for each kind of value, since the engines choose different widths."""

    def plain_type(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_integer(kind) or (pa.types.is_decimal(kind) and kind.scale == 0):
            return pa.int64()
        if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            return pa.float64()
        return pa.timestamp("us") if pa.types.is_timestamp(kind) else kind

    return table.cast(pa.schema((field.name, plain_type(field.type)) for field in table.schema))


def first_difference(ours: pa.Table, theirs: pa.Table) -> int | None:
    """The first row in which two tables of one schema differ by more than rounding."""
    common = min(len(ours), len(theirs))
    same = np.ones(common, dtype=bool)
    for left, right in zip(ours[:common].columns, theirs[:common].columns, strict=True):
        if left.equals(right):
            continue
        same &= left.is_null().to_numpy() == right.is_null().to_numpy()
        if pa.types.is_floating(left.type):
            same &= np.isclose(left.to_numpy(), right.to_numpy(), RELATIVE_ERROR, ABSOLUTE_ERROR, equal_nan=True)
        else:
            same &= np.array(left.to_pylist(), dtype=object) == np.array(right.to_pylist(), dtype=object)
    if not same.all():
        return int(same.argmin())
    return None if len(ours) == len(theirs) else common


def lines(table: pa.Table) -> str:
    rows = table[:SHOWN_ROWS].to_pylist()
    return "".join("\n  " + ", ".join(f"{name}={value}" for name, value in row.items()) for row in rows) or " none"


def expect_same_columns(ours: pa.Table, theirs: pa.Table) -> None:
    if ours.schema != theirs.schema:
        raise Failed(f"The columns are\n{ours.schema}\nand should be\n{theirs.schema}")


def expect_same_order(ours: pa.Table, theirs: pa.Table) -> None:
    """The same rows in the same order."""
    ours = plain(ours)
    theirs = plain(theirs)
    expect_same_columns(ours, theirs)
    row = first_difference(ours, theirs)
    if row is not None:
        raise Failed(
            f"There are {len(ours)} rows, and should be {len(theirs)}. "
            f"From row {row} on they are:{lines(ours[row:])}\nand should be:{lines(theirs[row:])}"
        )


def expect_same_rows(database: duckdb.DuckDBPyConnection, ours: pa.Table, theirs: pa.Table) -> None:
    """The same rows, each as often, in any order."""
    ours = plain(ours)
    theirs = plain(theirs)
    expect_same_columns(ours, theirs)
    floats = [f'"{field.name}"' for field in ours.schema if pa.types.is_floating(field.type)]
    exact = [f'"{field.name}"' for field in ours.schema if not pa.types.is_floating(field.type)]
    rounded = [f"round({name}, 5)::FLOAT + 0 AS {name}" for name in floats]

    def in_order(table: pa.Table) -> pa.Table:
        # One hash is much quicker to sort by than several long texts.
        order = [f"hash({', '.join(exact)})"] * bool(exact) + [f"round({name}, 5)::FLOAT" for name in floats] + floats
        numbered = table.append_column("row number", pa.array(np.arange(len(table))))
        places = database.from_arrow(numbered).order(", ".join(order)).select('"row number"')
        return table.take(places.to_arrow_table().column(0))

    def only_in(first: pa.Table, second: pa.Table) -> str:
        left, right = (database.from_arrow(table).select(", ".join(exact + rounded)) for table in (first, second))
        return lines(left.except_(right).order("ALL").limit(SHOWN_ROWS).to_arrow_table())

    if first_difference(in_order(ours), in_order(theirs)) is not None:
        raise Failed(
            f"Ringmill gives {len(ours)} rows, and DuckDB {len(theirs)}.\n"
            f"Only from Ringmill:{only_in(ours, theirs)}\nOnly from DuckDB:{only_in(theirs, ours)}"
        )
