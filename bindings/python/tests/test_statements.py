"""Whole statements, with one source or several, against DuckDB."""

from collections.abc import Iterator
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pytest
import ringmill as rm

ROWS = 3000
SECONDS = pa.timestamp("s", "UTC")
NORTH = pa.table({"ts": pa.array(np.arange(ROWS), SECONDS), "n": np.arange(ROWS) % 7})
SOUTH = pa.table({"n": np.arange(ROWS) % 5, "ts": pa.array(np.arange(ROWS) // 2, SECONDS), "gate": ["x"] * ROWS})
BOTH = {"north": NORTH, "south": SOUTH}
MERGED = "WITH merged AS (SELECT ts, n FROM north UNION ALL SELECT ts, n FROM south)"
STATEMENT = f"""{MERGED}
SELECT epoch_ms(window_start) AS start, sum(n) AS total FROM TUMBLE(merged, ts, INTERVAL 10 SECOND) GROUP BY window_start"""
TOTALS = rm.Query.sql(STATEMENT, sources=["north", "south"], time="ts", lateness="0s")
EXPECTED = (
    duckdb.connect()
    .sql(
        f"{MERGED.replace('north', 'NORTH').replace('south', 'SOUTH')} "
        "SELECT epoch_ms(ts) // 10000 * 10000, sum(n) FROM merged GROUP BY ALL ORDER BY ALL"
    )
    .fetchall()
)


def rows(table: rm.Table) -> list[tuple[Any, ...]]:
    return [tuple(row.values()) for row in pa.table(table).to_pylist()]


def test_a_statement_reads_input_by_default() -> None:
    query = rm.Query.sql("SELECT max(n) AS most, count(*) FROM input WHERE n < 4")
    assert rows(query.run(SOUTH, backend="cpu")) == rows(query.run({"input": SOUTH}, backend="cpu")) == [(3, 2400)]


def test_streams_are_read_in_step_so_that_few_groups_are_open() -> None:
    def stream(table: Any) -> Any:
        batches: Iterator[Any] = iter(table.to_batches(20))
        return pa.RecordBatchReader.from_batches(table.schema, batches)

    query = rm.Query.sql(STATEMENT, sources=BOTH.keys(), max_groups=200, time="ts")
    assert rows(query.run({name: stream(table) for name, table in BOTH.items()}, backend="cpu")) == EXPECTED
    with pytest.raises(rm.Error, match="max_groups"):
        query.run(BOTH, backend="cpu")


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_results_wait_for_each_source_until_it_ends_and_a_snapshot_keeps_them(backend: str) -> None:
    with TOTALS.open(BOTH, backend=backend) as engine:
        assert engine.sources == ["north", "south"]
        assert rows(engine.process({"north": NORTH[:2000]})) == []
        assert rows(engine.process({"south": SOUTH})) == EXPECTED[:149]
        saved = engine.snapshot()
    with TOTALS.open(BOTH, backend="cpu", snapshot=saved) as engine:
        assert rows(engine.end("south")) == EXPECTED[149:199]
        assert rows(engine.finish({"north": NORTH[2000:]})) == EXPECTED[199:]


def test_late_and_bad_rows_name_their_source() -> None:
    sources: dict[str, dict[str, object]] = {"north": {"valid": "n < 9"}, "south": {"lateness": "5s"}}
    query = rm.Query.sql(
        STATEMENT, sources=sources, time="ts", lateness="0s", fields={"ts": "timestamp[s]", "n": "i32"}
    )
    data = {
        "north": pa.table({"ts": [5, 1, 6], "n": [1, 2, 9]}),
        "south": pa.table({"ts": [20, 17, 3], "n": ["x", "4", "8"]}),
    }
    results = query.run(data, bad_rows=True, backend="cpu")
    assert rows(results) == [(0, 1), (10_000, 4)]
    assert sorted((source, n) for source, _, n in rows(results.late)) == [("north", 2), ("south", 8)]
    assert [row[:2] for row in rows(results.bad)] == [("north", 3), ("south", 1)]


def test_a_mistake_in_the_sources_harms_no_stream() -> None:
    with pytest.raises(rm.Error, match='"south" declares no `fields`'):
        TOTALS.open({"north": NORTH}, backend="cpu")
    with pytest.raises(rm.Error, match=r"(?s)<query>.*\^\^"):
        rm.Query.sql("SELECT nn FROM input").run(NORTH, backend="cpu")
    with TOTALS.open(BOTH, backend="cpu") as engine:
        with pytest.raises(rm.Error, match="give a dict"):
            engine.process(NORTH)
        with pytest.raises(rm.Error, match="its sources are north, south"):
            engine.process({"north": NORTH, "west": SOUTH})
        assert rows(engine.finish(BOTH)) == EXPECTED
