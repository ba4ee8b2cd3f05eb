"""Seeded input, with nulls, equal times, gaps, rows out of order and late rows."""

from dataclasses import dataclass
from random import Random
from typing import TypeVar

import pyarrow as pa

T = TypeVar("T")

TIMED = ["a", "b"]
# A source that has no event time.
FIXED = "fixed"
FIELDS = {
    "id": ("i64", pa.int64()),
    "ts": ("timestamp", pa.timestamp("ms")),
    "k": ("string", pa.string()),
    "g": ("i32", pa.int32()),
    "x": ("i64", pa.int64()),
    "f": ("f64", pa.float64()),
    "s": ("string", pa.string()),
    "ok": ("bool", pa.bool_()),
}
SCHEMA = pa.schema((name, arrow_type) for name, (_, arrow_type) in FIELDS.items())
KEYS = ["a", "b", "", "B", "é", "a key of more than sixteen bytes"]
PIECES = ["api", "v1", "v22", "", "users", "7", "a.b", "Ünï", "x=1&y=20", "%", "aab"]
# Every time is a multiple of this, so that many rows lie exactly on the edge of a window, a gap or an interval.
TICK_MS = 500


@dataclass
class Source:
    rows: pa.Table
    lateness_ms: int | None

    def declaration(self, name: str) -> str:
        fields = ", ".join(f'{field} = "{declared}"' for field, (declared, _) in FIELDS.items())
        time = "" if self.lateness_ms is None else f'time = "ts"\nlateness = "{self.lateness_ms}ms"\n'
        return f'\n[[source]]\nname = "{name}"\nfields = {{ {fields} }}\n{time}'

    def on_time(self) -> pa.Table:
        """The rows that are not late."""
        if self.lateness_ms is None:
            return self.rows
        kept = []
        greatest = None
        for time in self.rows["ts"].cast(pa.int64()).to_pylist():
            greatest = time if greatest is None else max(greatest, time)
            kept.append(time >= greatest - self.lateness_ms)
        return self.rows.filter(pa.array(kept, pa.bool_()))


def source(random: Random, rows: int, start_ms: int, lateness_ticks: int | None, has_late_rows: bool) -> Source:
    null_share = random.choice([0, 0.1, 0.1, 0.4])
    steps = random.choice([[0, 1, 1, 2], [0, 0, 0, 0, 1], [0, 1, 2, 3, 5, 8], [0, 1] * 10 + [60]])
    keys = KEYS + [f"key {number}" for number in range(rows // 50)]

    def or_null(value: T) -> T | None:
        return None if random.random() < null_share else value

    tick = random.randrange(4)
    records = []
    for number in range(rows):
        tick += random.choice(steps)
        delay = random.randint(0, lateness_ticks or 0) + (5 if has_late_rows and random.random() < 0.05 else 0)
        record = {
            "id": number,
            "ts": start_ms + (tick - delay) * TICK_MS,
            "k": or_null(random.choice(keys)),
            "g": or_null(random.randint(-1, 2)),
            "x": or_null(random.randint(-5, 20)),
            # Sums of quarters are exact, so a later filter or key can depend on them.
            "f": or_null(random.randint(-40, 200) / 4),
            "s": or_null("/".join(random.choices(PIECES, k=random.randint(1, 4)))),
            "ok": or_null(random.random() < 0.7),
        }
        records.append(record)
    return Source(pa.Table.from_pylist(records, SCHEMA), None if lateness_ticks is None else lateness_ticks * TICK_MS)


def tables(random: Random, rows: int, has_late_rows: bool) -> dict[str, Source]:
    # The first start puts 1970 in the midst of the rows, and the second a midnight.
    start_ms = random.choice([-20_000, 1_773_532_780_000])
    sources = {FIXED: source(random, random.randint(0, 12), start_ms, None, False)}
    for name in TIMED:
        length = random.randint(0, 3) if random.random() < 0.03 else random.randint(rows // 2, rows)
        sources[name] = source(random, length, start_ms, random.choice([0, 1, 4, 20]), has_late_rows)
    return sources
