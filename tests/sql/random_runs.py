"""Holds seeded random queries against DuckDB, and against themselves in other batches, on the other back end and
across snapshots."""

import argparse
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

import answers
import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import ringmill as rm
from command import Failed
from dialects import for_duckdb, for_ringmill
from random_queries import JOINS, TIMED_JOINS, Queries, Rows
from random_tables import Source, tables

# A case is drawn again if any part of it gives more rows than this.
MOST_ROWS = 30_000
# More than a kernel reduces at a time.
LONG_INPUT_ROWS = 5000
MOST_PIECES = 60


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seeds", type=int, default=120, help="how many queries to try")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument(
        "--device-every", type=int, default=10, help="seeds for each that also runs on the GPU back end"
    )


@dataclass
class Case:
    seed: int
    query: Rows
    sources: dict[str, Source]

    def used(self) -> dict[str, Source]:
        return {name: source for name, source in self.sources.items() if name in self.query.sources}

    def pipeline_file(self) -> str:
        declarations = "".join(source.declaration(name) for name, source in self.used().items())
        return f"query = '''\n{for_ringmill(self.query.statement())}\n'''\nmax_groups = 1000000\n{declarations}"

    def expected(self, database: duckdb.DuckDBPyConnection) -> pa.Table:
        for name, source in self.used().items():
            database.register(name, answers.plain(source.on_time()))
        return database.sql(for_duckdb(self.query.statement())).limit(MOST_ROWS + 1).to_arrow_table()


def draw(seed: int, database: duckdb.DuckDBPyConnection) -> list[Case]:
    """Each SELECT within a query, and last the whole of it."""
    random = Random(seed)
    while True:
        is_long = random.random() < 0.08
        queries = Queries(random, 1, TIMED_JOINS) if is_long else Queries(random, 2, JOINS)
        queries.whole(depth=0 if is_long else random.choice([0, 0, 1, 1, 2]))
        has_late_rows = all(select.holds_rows for select in queries.selects) and random.random() < 0.3
        sources = tables(random, LONG_INPUT_ROWS if is_long else random.choice([30, 150]), has_late_rows)
        cases = [Case(seed, select, sources) for select in queries.selects]
        if all(len(case.expected(database)) <= MOST_ROWS for case in cases):
            return cases


def at_once(case: Case) -> pa.Table:
    with rm.Query.from_toml(case.pipeline_file()).open(backend="cpu") as engine:
        rows = {name: source.rows for name, source in case.used().items()}
        return pa.concat_tables([pa.table(engine.process(rows)), pa.table(engine.finish())])


def in_pieces(case: Case, options: list[dict[str, Any]]) -> pa.Table:
    """Feeds the sources in turns of any length, and goes through a snapshot from each of `options` to the next."""
    random = Random(case.seed)
    queues = []
    for name, source in case.used().items():
        rows = len(source.rows)
        cuts = sorted(random.sample(range(rows), min(rows, random.choice([2, 10, MOST_PIECES]))))
        pieces = [source.rows[start:end] for start, end in zip([0, *cuts], [*cuts, rows], strict=True)]
        queues.append([(name, piece) for piece in pieces] + [(name, None)] * random.randint(0, 1))
    # With uneven weights, one source runs far ahead of another.
    weights = [random.choice([1, 1, 20]) for _ in queues]
    turns = []
    while any(queues):
        (queue,) = random.choices(queues, [weight * bool(queue) for weight, queue in zip(weights, queues, strict=True)])
        turns.append(queue.pop(0))
    stops = sorted(random.randint(0, len(turns)) for _ in options[1:])

    query = rm.Query.from_toml(case.pipeline_file())
    results = []
    snapshot = None
    for chosen, start, end in zip(options, [0, *stops], [*stops, None], strict=True):
        with query.open(snapshot=snapshot, **chosen) as engine:
            for name, piece in turns[start:end]:
                results.append(engine.end(name) if piece is None else engine.process({name: piece}))
            if end is None:
                results.append(engine.finish())
            else:
                snapshot = engine.snapshot()
    return pa.concat_tables(pa.table(result) for result in results)


def fault(case: Case, database: duckdb.DuckDBPyConnection, on_device: bool) -> str | None:
    random = Random(case.seed)
    cpu = {"backend": "cpu"}
    gpu = {"backend": "gpu", "mode": random.choice(["per-batch", "persistent"]), "like": random.choice([None, "h100"])}
    ways: dict[str, list[dict[str, Any]]] = {"in small batches": [cpu], "across snapshots": [cpu, cpu, cpu]}
    if on_device:
        ways[f"with {gpu}, between two snapshots"] = [cpu, gpu, cpu]
    way = "against DuckDB"
    try:
        whole = at_once(case)
        if case.query.is_ordered:
            answers.expect_same_order(whole, case.expected(database))
        else:
            answers.expect_same_rows(database, whole, case.expected(database))
        for way, options in ways.items():
            answers.expect_same_order(in_pieces(case, options), whole)
    except (Failed, rm.Error) as failure:
        return f"{way}: {failure}"
    return None


def shortened(case: Case, fails: Callable[[Case], bool]) -> Case:
    """With as many rows left out as can be, a run at a time."""
    for name in case.used():
        length = len(case.sources[name].rows)
        for run in (max(length // parts, 1) for parts in (2, 4, 8, 16, 32)):
            for start in reversed(range(0, len(case.sources[name].rows), run)):
                source = case.sources[name]
                rows = pa.concat_tables([source.rows[:start], source.rows[start + run :]]).combine_chunks()
                shorter = replace(case, sources=case.sources | {name: replace(source, rows=rows)})
                case = shorter if fails(shorter) else case
    return case


def report(cases: list[Case], database: duckdb.DuckDBPyConnection, on_device: bool, first_fault: str) -> None:
    """Shows the innermost SELECT that fails, and saves it with its input."""
    failing = [case for case in cases if fault(case, database, on_device=False)]
    # Each try on the device would compile a kernel, so a fault that only it has is left as it is.
    case = shortened(failing[0], lambda each: bool(fault(each, database, on_device=False))) if failing else cases[-1]
    folder = Path(os.environ["RINGMILL_COMMAND"]).parent / "failed-queries" / str(case.seed)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "query.toml").write_text(case.pipeline_file())
    (folder / "duckdb.sql").write_text(for_duckdb(case.query.statement()))
    for name, source in case.used().items():
        pq.write_table(source.rows, folder / f"{name}.parquet")
    print(f"Seed {case.seed} fails {fault(case, database, on_device=False) or first_fault}")
    print(for_ringmill(case.query.statement()))
    again = f"scripts/check-sql random --first {case.seed} --seeds 1 --device-every {int(on_device)}"
    print(f"It is saved in {folder}. To run it again: {again}\n", flush=True)


def check(options: argparse.Namespace) -> bool:
    # The notes of a software adapter, and of queries that hold their rows to the end.
    warnings.simplefilter("ignore", RuntimeWarning)
    failures = 0
    with_rows = 0
    with answers.connect() as database:
        database.execute("SET threads = 1")
        for seed in range(options.first, options.first + options.seeds):
            cases = draw(seed, database)
            on_device = options.device_every > 0 and seed % options.device_every == 0
            with_rows += len(cases[-1].expected(database)) > 0
            if found := fault(cases[-1], database, on_device):
                failures += 1
                report(cases, database, on_device, found)
    print(f"{options.seeds - failures} of {options.seeds} random queries pass; {with_rows} of them give rows.")
    return failures == 0
