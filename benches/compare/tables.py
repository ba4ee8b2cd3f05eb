"""Queries by DuckDB and by Polars, each in several forms, and the rows that everyone reads.

No peer has to sort its results, though Ringmill's come in order. Every float is a small multiple of an eighth, so
sums are exact in any order, a peer may subtract from a running sum, and results can be compared bit for bit.
"""

import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import duckdb
import numpy as np
import polars as pl
from peer import serve

SECOND = 10**9
NANOSECONDS_PER_ROW = 50_000
PLUGS, ADS, CAMPAIGNS, SENSORS = 2125, 1000, 100, 1000
EVENT_TYPES = ["view", "click", "purchase"]
PLUG = ["plug", "household", "house"]

Tables = dict[str, pl.DataFrame]
Engine = Literal["in-memory", "streaming"]
ENGINES: list[Engine] = ["in-memory", "streaming"]
# SQL for DuckDB, or a plan for Polars with the name of its engine.
Form = str | tuple[pl.LazyFrame, Engine]


def ad_events(rows: int, random: np.random.Generator, as_text: bool) -> Tables:
    def column(codes: np.ndarray, texts: list[str]) -> pl.Series:
        return pl.Series(texts).gather(codes) if as_text else pl.Series(codes, dtype=pl.Int32)

    ads, campaigns = ([str(uuid.UUID(bytes=random.bytes(16))) for _ in range(count)] for count in (ADS, CAMPAIGNS))
    events = {
        "ts": np.arange(rows) * NANOSECONDS_PER_ROW,
        "ad": column(random.integers(ADS, size=rows), ads),
        "event_type": column(random.integers(len(EVENT_TYPES), size=rows), EVENT_TYPES),
    }
    owners = {
        "ad": column(np.arange(ADS), ads),
        "campaign": column(np.arange(ADS) * CAMPAIGNS // ADS, campaigns),
    }
    return {"events": pl.DataFrame(events), "campaigns": pl.DataFrame(owners)}


def yahoo(tables: Tables, view: str | int) -> dict[str, Form]:
    size = 10 * SECOND
    views = f"SELECT ts // {size} AS w, ad FROM events WHERE event_type = {view!r}"
    result = f"SELECT w * {size} AS window_start, (w + 1) * {size} AS window_end, campaign"
    forms: dict[str, Form] = {
        "join first": f"{result}, count(*) AS views FROM ({views}) JOIN campaigns USING (ad) GROUP BY w, campaign",
        "count first": f"""{result}, sum(n)::BIGINT AS views FROM (SELECT w, ad, count(*) AS n FROM ({views}) GROUP BY ALL)
            JOIN campaigns USING (ad) GROUP BY w, campaign""",
    }
    seen = tables["events"].lazy().filter(pl.col("event_type") == view).select("ad", w=pl.col("ts") // size)
    owners, key = tables["campaigns"].lazy(), ["w", "campaign"]
    plans = {
        "join first": seen.join(owners, on="ad").group_by(key).agg(views=pl.len()),
        "count first": seen.group_by("w", "ad").len().join(owners, on="ad").group_by(key).agg(views=pl.sum("len")),
    }
    if not isinstance(view, str):
        counts = (
            seen.join(owners, on="ad").group_by(at=pl.col("w") * CAMPAIGNS + pl.col("campaign")).agg(views=pl.len())
        )
        plans["one key"] = counts.with_columns(w=pl.col("at") // CAMPAIGNS, campaign=pl.col("at") % CAMPAIGNS)
    bounds = {
        "window_start": pl.col("w") * size,
        "window_end": (pl.col("w") + 1) * size,
    }
    return forms | on_each_engine({name: plan.select("campaign", "views", **bounds) for name, plan in plans.items()})


def smart_plugs(rows: int, random: np.random.Generator) -> Tables:
    plugs = random.integers(PLUGS, size=rows, dtype=np.int32)
    values = random.integers(4096, size=rows).astype(np.float32) / 8
    key = {"plug": plugs // 40 % 8, "household": plugs // 320, "house": plugs % 40}
    return {"events": pl.DataFrame({"ts": np.arange(rows) * NANOSECONDS_PER_ROW, "value": values} | key)}


def sg2(tables: Tables) -> dict[str, Form]:
    """Sums by key and second. A total then holds from one second in which such a pane enters or leaves to the next.

    That is a few times quicker than a frame of an hour over a grid of all keys and seconds.
    """
    panes, key = 3600, ", ".join(PLUG)
    forms: dict[str, Form] = {
        "changes": f"""WITH panes AS (SELECT {key}, ts // {SECOND} AS p, sum(value) AS s, count(*) AS n FROM events GROUP BY ALL),
            changes AS (FROM panes UNION ALL SELECT {key}, p + {panes}, -s, -n FROM panes),
            totals AS (SELECT {key}, p, lead(p) OVER so_far AS next, sum(s) OVER so_far AS s, sum(n) OVER so_far AS n
                FROM changes WINDOW so_far AS (PARTITION BY {key} ORDER BY p ROWS UNBOUNDED PRECEDING))
            SELECT (p + 1 - {panes}) * {SECOND} AS window_start, (p + 1) * {SECOND} AS window_end, {key}, load
            FROM (SELECT {key}, unnest(range(p, next)) AS p, s / n AS load FROM totals WHERE n > 0)""",
    }
    # Polars is quicker with the key and the second in one integer: 13 bits of second, under 6, 3 and 3 of key.
    at, s, n = pl.col("at"), pl.col("s"), pl.col("n")
    second = (pl.col("ts") // SECOND).cast(pl.Int32)
    packed = ((pl.col("plug") * 8 + pl.col("household")) * 64 + pl.col("house")) * 2**13 + second
    by_pane = tables["events"].lazy().group_by(at=packed)
    sums = by_pane.agg(s=pl.col("value").cast(pl.Float64).sum(), n=pl.len().cast(pl.Int32))
    changes = pl.concat([sums, sums.with_columns(at + panes, -s, -n)]).sort("at")
    totals = changes.with_columns(s.cum_sum(), n.cum_sum(), next=at.shift(-1)).filter(n > 0, at < pl.col("next"))
    loads = totals.select(at=pl.int_ranges(at, "next", dtype=pl.Int32), load=s / n).explode("at")
    end = ((at & (2**13 - 1)) + 1).cast(pl.Int64) * SECOND
    unpacked = {
        "plug": at // 2**22,
        "household": at // 2**19 & 7,
        "house": at // 2**13 & 63,
    }
    plan = loads.select("load", window_start=end - panes * SECOND, window_end=end, **unpacked)
    return forms | on_each_engine({"changes": plan})


def on_each_engine(plans: dict[str, pl.LazyFrame]) -> dict[str, Form]:
    return {f"{name}, {engine}": (plan, engine) for name, plan in plans.items() for engine in ENGINES}


def write_readings(path: Path, least_bytes: int, random: np.random.Generator) -> None:
    """A hundred rows a second, from 2026 on."""
    sensors, rows, first = (
        pl.Series([f"sensor-{number}" for number in range(SENSORS)]),
        500_000,
        0,
    )
    with path.open("wb") as file:
        while file.tell() < least_bytes:
            columns = {
                "ts": pl.Series(1_767_225_600_000 + 10 * np.arange(first, first + rows)).cast(pl.Datetime("ms")),
                "sensor": sensors.gather(random.integers(SENSORS, size=rows)),
                "value": random.integers(-400, 4096, size=rows) / 8,
            }
            pl.DataFrame(columns).write_csv(file, include_header=first == 0)
            first += rows


def sliding(path: Path) -> dict[str, Form]:
    """Windows of an hour, which slide by five minutes."""
    slide, panes = 300 * 10**6, 12
    columns = {"ts": "TIMESTAMP", "sensor": "VARCHAR", "value": "FLOAT"}
    start = f"""WITH panes AS (SELECT sensor, epoch_us(ts) // {slide} AS p, count(*) AS n, sum(value) AS s, max(value) AS m
        FROM read_csv({quoted(path)}, header = true, auto_detect = false, columns = {columns})
        WHERE value > 0 GROUP BY ALL)"""
    result = f"""SELECT make_timestamp((p + 1 - {panes}) * {slide}) AS window_start,
        make_timestamp((p + 1) * {slide}) AS window_end, sensor"""
    return {
        "panes repeated": f"""{start} {result}, sum(n)::BIGINT AS readings, sum(s) / sum(n) AS mean, max(m) AS peak
            FROM (SELECT sensor, p + range AS p, n, s, m FROM panes, range({panes})) GROUP BY p, sensor""",
        "frames": f"""{start}, grid AS (SELECT sensor, unnest(range(min(p), max(p) + {panes})) AS p FROM panes GROUP BY 1)
            {result}, (sum(n) OVER hour)::BIGINT AS readings, sum(s) OVER hour / sum(n) OVER hour AS mean,
            max(m) OVER hour AS peak FROM grid LEFT JOIN panes USING (sensor, p)
            WINDOW hour AS (PARTITION BY sensor ORDER BY p ROWS {panes - 1} PRECEDING) QUALIFY readings > 0""",
    }


def write_counted_readings(path: Path, rows: int, random: np.random.Generator) -> None:
    """A hundred rows a second, with time in seconds since 1970. DuckDB writes them, as it does by default."""
    columns = {
        "ts": 1_767_225_600 + np.arange(rows) // 100,
        "sensor": random.integers(SENSORS, size=rows),
        "value": random.integers(-400, 4096, size=rows) / 8,
    }
    with duckdb.connect() as writer:
        writer.register("numbers", columns)
        writer.execute(f"COPY (SELECT ts, 'sensor-' || sensor AS sensor, value FROM numbers) TO {quoted(path)}")
        if path.suffix == ".parquet":
            chunks = f"SELECT encodings FROM parquet_metadata({quoted(path)}) WHERE path_in_schema = 'sensor'"
            if not all("DICTIONARY" in encodings for (encodings,) in writer.sql(chunks).fetchall()):
                raise ValueError("the keys were meant to be coded with a dictionary")


def hourly(path: Path) -> dict[str, Form]:
    """Windows of an hour. DuckDB is told the types, and makes times only of its results."""
    columns = {"ts": "BIGINT", "sensor": "VARCHAR", "value": "DOUBLE"}
    source = {
        ".csv": f"read_csv({quoted(path)}, header = true, auto_detect = false, columns = {columns})",
        ".jsonl": f"read_json({quoted(path)}, format = 'newline_delimited', columns = {columns})",
        ".parquet": f"read_parquet({quoted(path)})",
    }[path.suffix]
    hour = 3600 * 10**6
    result = f"""SELECT make_timestamp(h * {hour}) AS window_start, make_timestamp((h + 1) * {hour}) AS window_end,
        sensor, readings"""
    groups = f"FROM {source} WHERE value > 0 GROUP BY ALL"
    start = "SELECT ts // 3600 AS h, sensor, count(*) AS readings, max(value) AS peak"
    return {
        "mean": f"{result}, mean, peak FROM ({start}, avg(value) AS mean {groups})",
        "sum over count": f"{result}, total / readings AS mean, peak FROM ({start}, sum(value) AS total {groups})",
    }


def quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class Peers:
    def prepare(self, query: str, size: int, folder: str, threads: int) -> list[tuple[str, list[str]]]:
        """Leaves the query's input in the folder, and names each peer's forms. `size` is in rows, or a file's bytes."""
        self.folder, random = Path(folder), np.random.default_rng(1)
        self.duck = duckdb.connect(config={"threads": threads, "preserve_insertion_order": False})
        self.duck.execute("SET enable_progress_bar = false")
        self.results: dict[str, pl.DataFrame] = {}
        self.writes_file = query == "sliding" or query.startswith("readings.")
        tables: Tables = {}
        if query == "sliding":
            write_readings(self.folder / "readings.csv", size, random)
            self.forms = sliding(self.folder / "readings.csv")
        elif self.writes_file:
            write_counted_readings(self.folder / query, size, random)
            self.forms = hourly(self.folder / query)
        elif query == "sg2":
            tables = smart_plugs(size, random)
            self.forms = sg2(tables)
        else:
            # It then counts in a list and not a hash table, which here is quicker, and for SG2 slower.
            self.duck.execute("SET perfect_ht_threshold = 24")
            tables = ad_events(size, random, as_text=query == "yahoo-text")
            self.forms = yahoo(tables, "view" if query == "yahoo-text" else EVENT_TYPES.index("view"))
        for name, table in tables.items():
            path = self.folder / f"{name}.parquet"
            table.with_columns(pl.col("^ts$").cast(pl.Datetime("ns"))).write_parquet(path, compression="snappy")
            columns = "* REPLACE (epoch_ns(ts) AS ts)" if "ts" in table.columns else "*"
            self.duck.read_parquet(str(path)).select(columns).create(name)
        by_duck = [name for name, form in self.forms.items() if isinstance(form, str)]
        by_polars = [name for name in self.forms if name not in by_duck]
        return [(peer, forms) for peer, forms in [("DuckDB", by_duck), ("Polars", by_polars)] if forms]

    def run(self, form: str) -> float:
        plan = self.forms[form]
        if not isinstance(plan, str):
            self.results.clear()
            return timed(lambda: self.results.update(last=plan[0].collect(engine=plan[1])))
        if self.writes_file:
            (self.folder / "peer.csv").unlink(missing_ok=True)
            return timed(lambda: self.duck.sql(plan).write_csv(str(self.folder / "peer.csv")))
        self.duck.execute("DROP TABLE IF EXISTS result")
        return timed(lambda: self.duck.execute(f"CREATE TABLE result AS {plan}"))

    def rows_in_agreement(self, form: str, ours: str) -> int:
        """Holds every cell of the last run of this form against Ringmill's, and fails unless all are equal."""
        if self.writes_file:
            expected, got = (pl.read_csv(path, try_parse_dates=True) for path in (ours, self.folder / "peer.csv"))
        elif isinstance(self.forms[form], str):
            self.duck.table("result").write_parquet(str(self.folder / "peer.parquet"), compression="uncompressed")
            expected, got = (
                pl.read_ipc(ours),
                pl.read_parquet(self.folder / "peer.parquet"),
            )
        else:
            expected, got = pl.read_ipc(ours), self.results["last"]
        key = [name for name in expected.columns if name in ("window_end", "campaign", "sensor", *PLUG)]
        got = got.select(expected.columns).cast(expected.schema).sort(key)
        if not got.equals(expected):
            raise ValueError(f"{form} disagrees with Ringmill:\n{got}\n{expected}")
        return len(got)


if __name__ == "__main__":
    serve(Peers())
