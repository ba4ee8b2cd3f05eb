"""Runs a query of each kind whose state is bounded on some rows and on ten times as many, and compares peak memory."""

import argparse
import sys
import tempfile
from pathlib import Path

import answers
from command import Failed, ringmill

MIB = 1 << 20
# What the allocator and the threads' timing may add. With the default rows, keeping a byte of each would exceed it.
SLACK_SHARE = 0.1
SLACK_BYTES = 12 * MIB

# A row each millisecond, a little out of order. `visit` and `tag` keep taking new values, so a key that is never
# forgotten shows, while `host` has only a hundred.
ROWS = """
    SELECT epoch_ms(1773532740000 + n - (hash(n, 1) % 50)::BIGINT) AS ts,
      (n // 4 + hash(n, 2) % 20)::BIGINT AS visit, 'visit-' || visit AS tag, 'host-' || hash(n, 3) % 100 AS host,
      (hash(n, 4) % 1000000)::BIGINT AS amount
    FROM range({rows}) AS numbers(n)"""
SOURCE = '\n[[source]]\nname = "{name}"\ntime = "ts"\nlateness = "50ms"\n'
TUMBLE = "TUMBLE(a, ts, INTERVAL 5 SECOND)"
NEAR = "b.ts BETWEEN a.ts - INTERVAL 1 SECOND AND a.ts"

BOUNDED = {
    "projection": "SELECT split_part(tag, '-', 2) AS number, amount FROM a WHERE regexp_matches(tag, '[05]$')",
    "tumble": f"SELECT window_start, tag, sum(amount) AS total FROM {TUMBLE} GROUP BY window_start, tag",
    "hop": """
        SELECT window_start, tag, arg_max(host, amount) AS top, last(amount) AS latest
        FROM HOP(a, ts, INTERVAL 5 SECOND, INTERVAL 15 SECOND) GROUP BY window_start, tag""",
    "distinct": f"""
        SELECT window_start, count(DISTINCT tag) AS tags, median(amount) AS middle
        FROM {TUMBLE} GROUP BY window_start""",
    "sketches": """
        SELECT host, approx_count_distinct(tag) AS tags, approx_quantile(amount, 0.99) AS p99 FROM a GROUP BY host""",
    "sessions": """
        SELECT tag, window_start, count(*) AS clicks
        FROM SESSION(a, ts, INTERVAL 1 SECOND) GROUP BY tag, window_start""",
    "rows-frame": """
        SELECT lag(tag) OVER (PARTITION BY host ORDER BY ts) AS previous,
          avg(amount) OVER (PARTITION BY host ORDER BY ts ROWS 9 PRECEDING) AS mean FROM a""",
    "range-frame": """
        SELECT max(amount) OVER (PARTITION BY tag ORDER BY ts RANGE INTERVAL 1 SECOND PRECEDING) AS highest FROM a""",
    "top-n": f"""
        SELECT window_start, tag FROM {TUMBLE}
        QUALIFY row_number() OVER (PARTITION BY window_start ORDER BY amount) <= 3""",
    "first-row": "SELECT host, tag FROM a QUALIFY row_number() OVER (PARTITION BY host ORDER BY ts) = 1",
    "order-by": "SELECT ts, tag FROM a ORDER BY ts",
    "window-join": f"""
        SELECT a.ts, b.amount FROM {TUMBLE} a JOIN TUMBLE(b, ts, INTERVAL 5 SECOND) b
        ON a.window_start = b.window_start AND a.tag = b.tag AND a.amount < b.amount // 4""",
    "interval-join": f"""
        SELECT a.ts, b.amount FROM a LEFT JOIN b ON a.tag = b.tag AND {NEAR} AND a.amount < b.amount // 4""",
    "as-of-join": "SELECT a.ts, b.tag FROM a ASOF JOIN b MATCH_CONDITION (a.ts >= b.ts) ON a.host = b.host",
    "union": "SELECT ts, tag FROM a UNION ALL SELECT b.ts, b.host FROM b",
}
# This one must grow, or else the measurement is blind.
UNBOUNDED = {"unbounded": "SELECT visit // 8 AS bucket, count(*) AS clicks FROM a GROUP BY bucket"}
QUERIES = BOUNDED | UNBOUNDED


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kinds", nargs="*", default=list(QUERIES), metavar="KIND", help="which to run")
    # A few million rows end before the buffers, and what the allocator keeps of them, have reached their peak.
    parser.add_argument("--rows", type=int, default=10_000_000, help="the rows of the shorter input")
    parser.add_argument("--backend", default="auto", help="as for `ringmill run`")


def peak_bytes(query: str, folder: Path, rows: int, backend: str) -> int:
    names = ["a", "b"] if "b.ts" in query or "b.tag" in query else ["a"]
    declarations = "".join(SOURCE.format(name=name) for name in names)
    (folder / "query.toml").write_text(f"query = '''{query}\n'''\n{declarations}")
    inputs = [word for name in names for word in ("-i", f"{name}={rows}.parquet")]
    return ringmill(folder, "run", "query.toml", *inputs, "--output-format", "arrows", "--backend", backend).peak_bytes


def check(options: argparse.Namespace) -> bool:
    if unknown := set(options.kinds) - set(QUERIES):
        sys.exit(f"There is no kind {unknown.pop()}: choose from {', '.join(QUERIES)}.")
    lengths = [options.rows, 10 * options.rows]
    failures = {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        with answers.connect() as database:
            for rows in lengths:
                database.sql(ROWS.format(rows=rows)).write_parquet(str(folder / f"{rows}.parquet"))
        print(f"| Query | MiB for {lengths[0]:,} rows | MiB for {lengths[1]:,} | |\n|---|--:|--:|---|")
        for kind in options.kinds:
            try:
                short, long = (peak_bytes(QUERIES[kind], folder, rows, options.backend) for rows in lengths)
            except Failed as failure:
                failures[kind] = str(failure)
                continue
            is_flat = long <= short * (1 + SLACK_SHARE) + SLACK_BYTES
            print(f"| {kind} | {short / MIB:.0f} | {long / MIB:.0f} | {'flat' if is_flat else 'grows'} |", flush=True)
            if is_flat != (kind in BOUNDED):
                failures[kind] = "It should grow, so this check sees nothing: raise --rows." if is_flat else "It grows."
    for kind, reason in failures.items():
        print(f"\n{kind}: {reason}")
    return not failures
