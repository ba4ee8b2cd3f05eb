"""Runs Nexmark's queries, and SABER's SG3 and LRB2, through the command, and holds each against DuckDB's answer."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import answers
import pyarrow.parquet as pq
from command import Failed, ringmill, sources
from nexmark_statements import NEXMARK, SABER

STATEMENTS = NEXMARK | SABER
# Each row of SG3 lies in 3,600 windows, and DuckDB has to be given every one of them.
EVENTS_FOR_EACH_SABER_ROW = 20


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("queries", nargs="*", default=list(STATEMENTS), metavar="QUERY", help="which to run")
    parser.add_argument("--events", type=int, default=1_000_000, help="Nexmark's events; SABER's get a twentieth")
    parser.add_argument("--backend", default="auto", help="as for `ringmill run`")
    parser.add_argument("--repeats", type=int, default=2, help="runs of each engine, of which the quickest counts")


def measure(name: str, folder: Path, options: argparse.Namespace) -> str:
    """Checks one query, and returns the cells of its row in the table."""
    files = {source: folder / f"{source}.parquet" for source in sources(folder / f"{name}.toml")}
    inputs = [word for source, file in files.items() for word in ("-i", f"{source}={file}")]
    our_seconds = []
    their_seconds = []
    with answers.connect() as database:
        for source, file in files.items():
            # Arithmetic on a time with a zone would slow DuckDB down, so it gets a copy without.
            plain = file.with_suffix(".plain")
            if not plain.exists():
                pq.write_table(answers.plain(pq.read_table(file)), plain, row_group_size=122_880)
            database.read_parquet(str(plain)).create_view(source)
        for _ in range(options.repeats):
            start = time.perf_counter()
            database.sql(STATEMENTS[name]).write_parquet(str(folder / "theirs.parquet"))
            their_seconds.append(time.perf_counter() - start)
            run = ringmill(folder, "run", f"{name}.toml", *inputs, "-o", "ours.parquet", "--backend", options.backend)
            our_seconds.append(run.seconds)
        ours, theirs = (pq.read_table(folder / f"{side}.parquet") for side in ("ours", "theirs"))
        answers.expect_same_rows(database, ours, theirs)
    if len(ours) == 0:
        raise Failed("Neither engine gives a row, so nothing was compared: raise --events.")
    rows = sum(pq.read_metadata(file).num_rows for file in files.values())
    seconds = min(our_seconds)
    return f"{rows:,} | {len(ours):,} | {seconds:.2f} | {rows / seconds / 1e6:.2f} | {min(their_seconds):.2f}"


def check(options: argparse.Namespace) -> bool:
    if unknown := set(options.queries) - set(STATEMENTS):
        sys.exit(f"There is no query {unknown.pop()}: choose from {', '.join(STATEMENTS)}.")
    failures = {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for suite, events in (NEXMARK, options.events), (SABER, options.events // EVENTS_FOR_EACH_SABER_ROW):
            if names := ",".join(name for name in options.queries if name in suite):
                ringmill(folder, "bench", "--workload", names, "--save", ".", "--events", str(max(events, 1)))
        print("| Query | Rows in | Rows out | Seconds | Million rows a second | DuckDB's seconds |")
        print("|---|--:|--:|--:|--:|--:|")
        for name in options.queries:
            try:
                cells = measure(name, folder, options)
            except Failed as failure:
                failures[name] = failure
                cells = "FAILED | | | |"
            print(f"| `{name}` | {cells} |", flush=True)
    for name, reason in failures.items():
        print(f"\n{name}: {reason}")
    print(f"\n{len(options.queries) - len(failures)} of {len(options.queries)} queries give DuckDB's answers.")
    return not failures
