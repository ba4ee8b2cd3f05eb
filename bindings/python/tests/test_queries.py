"""Queries over Arrow's PyCapsule interface, against DuckDB."""

import datetime
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import ringmill as rm

DUCKDB = duckdb.connect()
ROWS = 5000
RANDOM = np.random.default_rng(1)
EVENTS = pa.table(
    {
        "ts": pa.array(np.arange(ROWS) * 100_000 + RANDOM.integers(0, 10**6, ROWS), pa.timestamp("us", "UTC")),
        "sensor": RANDOM.choice(["a", "b", "it's", "é"], ROWS),
        "watts": pa.array(RANDOM.integers(-50, 500, ROWS), mask=RANDOM.random(ROWS) < 0.1),
    }
)
ROOMS = pl.DataFrame({"sensor": ["a", "it's", "é"], "room": ["hall", "lab", "hall"]})
QUERY = rm.Query(
    [
        rm.filter("watts > 0"),
        rm.lookup(ROOMS, on=["sensor"]),
        rm.window(datetime.timedelta(minutes=1), by=["room"], select=["count(*) AS n", "sum(watts) AS total"]),
        rm.map(["epoch_ms(window_start) AS start", "room", "n", "total"]),
    ],
    time="ts",
    lateness="1s",
)
EXPECTED = DUCKDB.sql("""
    SELECT epoch_ms(ts) // 60000 * 60000, room, count(*), sum(watts)
    FROM EVENTS JOIN ROOMS USING (sensor) WHERE watts > 0 GROUP BY ALL ORDER BY ALL
""").fetchall()


def rows(table: rm.Table) -> list[tuple[Any, ...]]:
    return [tuple(row.values()) for row in pa.table(table).to_pylist()]


class OnlyAnArray:
    def __arrow_c_array__(self, requested_schema: object = None) -> object:
        return EVENTS.to_batches()[0].__arrow_c_array__()


def test_a_query_reads_every_library() -> None:
    batches = pa.RecordBatchReader.from_batches(EVENTS.schema, iter(EVENTS.to_batches(777)))
    tables: list[Any] = [EVENTS, batches, pl.DataFrame(EVENTS), DUCKDB.sql("FROM EVENTS"), OnlyAnArray()]
    for data in tables:
        assert rows(QUERY.run(data, backend="cpu")) == EXPECTED


def test_every_library_reads_the_results() -> None:
    results = QUERY.run(EVENTS, backend="cpu")
    assert (len(results), results.columns) == (len(EXPECTED), ["start", "room", "n", "total"])
    assert pa.schema(results).types == [pa.int64(), pa.string(), pa.int64(), pa.int64()]
    assert pl.DataFrame(results).rows() == EXPECTED
    assert DUCKDB.sql("FROM results").fetchall() == EXPECTED
    assert pl.DataFrame(QUERY.run(EVENTS.slice(0, 0), backend="cpu")).shape == (0, 4)


def test_windows_outlast_pieces_switches_and_a_snapshot(backend: str) -> None:
    with QUERY.open(EVENTS.schema, backend=backend) as engine:
        results = rows(engine.process(EVENTS.slice(0, 1)))
        engine.set_mode("per-batch")
        results += rows(engine.process(EVENTS.slice(1, 0)))
        with pytest.raises(rm.Error, match="no column `watts`"):
            engine.process(EVENTS.drop_columns("watts"))
        results += rows(engine.process(EVENTS.slice(1, 2999)))
        assert 0 < len(results) < len(EXPECTED)
        snapshot = engine.snapshot()
    with QUERY.open(pl.DataFrame(EVENTS), backend="cpu", snapshot=snapshot) as engine:
        results += rows(engine.finish(EVENTS.slice(engine.counts()["rows_in"])))
        with pytest.raises(rm.Error, match="finished"):
            engine.process(EVENTS)
    assert results == EXPECTED
    assert (engine.counts()["rows_in"], engine.counts()["rows_out"]) == (ROWS, len(EXPECTED))
    with pytest.raises(rm.Error, match="closed"):
        engine.finish()


def test_a_table_of_many_steps() -> None:
    numbers = pa.table({"x": np.arange(600_000)})
    total = rm.Query(rm.window(select=["sum(x)"])).run(numbers, backend="cpu")
    assert rows(total) == [(None, None, 600_000 * 599_999 // 2)]


def test_fields_convert_and_late_and_bad_rows_are_kept(tmp_path: Path) -> None:
    (tmp_path / "sums.toml").write_text("""
        [input]
        fields = { ts = "timestamp[s]", x = "i32" }
        time = "ts"
        lateness = "0s"
        valid = "x < 100"
        [[stage]]
        op = "window"
        size = "10s"
        select = ["sum(x)"]
    """)
    query = rm.Query.from_file(tmp_path / "sums.toml")
    data = pa.table({"ts": [1, 2, 3, 11, 4, 12, 13], "x": ["1", "two", "3", "4", "5", "600", "seven"]})
    with query.open(bad_rows=True, backend="cpu") as engine:
        first = engine.process(data.slice(0, 3))
        rest = engine.finish(data.slice(3))
        assert engine.counts() == {"rows_in": 7, "rows_out": 2, "late": 1, "bad": 3, "unmatched": 0}
    assert [row[2] for row in rows(rest)] == [4, 4]
    assert [row[1] for row in rows(rest.late)] == [5]
    assert [row[:3] for row in rows(first.bad)] == [(2, "x", "two")]
    assert [row[0] for row in rows(rest.bad)] == [6, 7]
    with pytest.raises(rm.Error, match="row 2, column `x`, has `two`.*bad_rows"):
        query.run(data, backend="cpu")


def test_a_column_that_no_field_can_hold_gets_a_warning() -> None:
    with pytest.warns(RuntimeWarning, match="`tags`.*left out"):
        assert rows(rm.Query([]).run(pa.table({"x": [1], "tags": [[2]]}), backend="cpu")) == [(1,)]


def broken_batches() -> Any:
    yield EVENTS.to_batches()[0]
    raise OSError("the cable is cut")


@pytest.mark.parametrize(
    ("query", "data", "words"),
    [
        (QUERY, {"x": [1]}, "cannot read a `dict`"),
        (QUERY, pa.array([1]), "named columns"),
        (QUERY, pa.chunked_array([[1]]), "named columns"),
        (QUERY, pa.RecordBatchReader.from_batches(EVENTS.schema, broken_batches()), "the cable is cut"),
        (rm.Query(rm.filter("wats > 0")), EVENTS, "watts"),
        (rm.Query(rm.window("1m", select=["count(*)"]), time="ts"), EVENTS, "lateness"),
    ],
)
def test_a_mistake_is_explained(query: rm.Query, data: Any, words: str) -> None:
    with pytest.raises(rm.Error, match=words):
        query.run(data, backend="cpu")
