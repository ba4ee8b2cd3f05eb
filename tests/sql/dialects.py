"""One text for both engines, with the parts marked in which they differ."""

import re

INNERMOST = re.compile("«([^«¦»]*)¦([^«¦»]*)»")


def either(ours: str, theirs: str) -> str:
    return f"«{ours}¦{theirs}»"


def choose(text: str, side: str) -> str:
    while INNERMOST.search(text):
        text = INNERMOST.sub(side, text)
    return text


def for_ringmill(text: str) -> str:
    return choose(text, r"\1")


def for_duckdb(text: str) -> str:
    return choose(text, r"\2")


def seconds(count: int) -> str:
    return f"INTERVAL {count} SECOND"


def windows(table: str, time: str, slide: int, size: int) -> str:
    """TUMBLE or HOP, which DuckDB has as a join with the starts that each row may belong to."""
    ours = f"HOP({table}, {time}, {seconds(slide)}, {seconds(size)})"
    if slide == size:
        ours = f"TUMBLE({table}, {time}, {seconds(size)})"
    start = f"time_bucket({seconds(slide)}, {time}, TIMESTAMP '1970-01-01') - to_seconds(back)"
    theirs = f"""(SELECT {table}.*, {start} AS window_start, window_start + {seconds(size)} AS window_end
        FROM {table}, range(0, {size}, {slide}) AS steps(back) WHERE {time} < window_end)"""
    return either(ours, theirs)


def sessions(table: str, time: str, gap: int, keys: list[str], where: str) -> str:
    """SESSION, which DuckDB has as a count of the gaps so far."""
    partition = ", ".join(keys) or "NULL"
    ordered = f"PARTITION BY {partition} ORDER BY {time}"
    marked = f"SELECT *, {time} - lag({time}) OVER ({ordered}) >= {seconds(gap)} AS begins FROM {table}{where}"
    numbered = f"SELECT *, count(*) FILTER (begins) OVER ({ordered}) AS session FROM ({marked})"
    theirs = f"""(SELECT *, min({time}) OVER whole AS window_start,
        max({time}) OVER whole + {seconds(gap)} AS window_end
        FROM ({numbered}) WINDOW whole AS (PARTITION BY {partition}, session))"""
    return either(f"SESSION({table}, {time}, {seconds(gap)}){where}", theirs)
