"""Seeded statements that have only one right answer, each written for Ringmill and for DuckDB."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from random import Random

from dialects import either, seconds, sessions, windows
from random_expressions import SCALARS, Expressions, Value
from random_frames import Frames
from random_tables import FIXED, TIMED

COLUMNS = [
    Value("ts", "time"),
    Value("k", "text", True),
    Value("g", "int", True),
    Value("x", "int"),
    Value("f", "float"),
    Value("s", "text"),
    Value("ok", "bool", True),
]
# These pair a row only with those near it in time, so they stay quick on long inputs.
TIMED_JOINS = ["window", "interval", "as-of"]
JOINS = [*TIMED_JOINS, *TIMED_JOINS, "fixed", "unbounded"]
BOUNDS = [Value("window_start", "time"), Value("window_end", "time")]


@dataclass(frozen=True)
class Rows:
    """A SELECT, or what can follow FROM."""

    sql: str
    columns: list[Value]
    sources: frozenset[str]
    # The tables of WITH that it needs, in order.
    named: dict[str, str] = field(default_factory=dict)
    # A column that follows the clock.
    time: str | None = None
    # A column that numbers the rows in the order in which they came.
    arrival: str | None = None
    # Whether it is TUMBLE or HOP itself, with the columns in BOUNDS.
    has_windows: bool = False
    # Whether anything is done across rows. If not, late rows are passed on.
    holds_rows: bool = False
    # Whether SQL settles the order of the rows.
    is_ordered: bool = False

    def statement(self) -> str:
        named = ",\n".join(f"{name} AS ({sql})" for name, sql in self.named.items())
        return f"WITH {named}\n{self.sql}" if named else self.sql

    def exact(self) -> list[Value]:
        return [column for column in self.columns if column.kind != "rounded"]


def listed(values: list[Value]) -> str:
    return ", ".join(value.sql for value in values)


def both(left: Rows, right: Rows, sql: str, columns: list[Value], time: str | None) -> Rows:
    return Rows(sql, columns, left.sources | right.sources, left.named | right.named, time, holds_rows=True)


class Queries:
    def __init__(self, random: Random, most_joins: int, joins: list[str]) -> None:
        self.random = random
        self.joins_left = most_joins
        self.joins = joins
        self.names = 0
        # Every SELECT so far, the inner ones first.
        self.selects: list[Rows] = []

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def some(self, values: list[Value], most: int) -> list[Value]:
        return self.random.sample(values, min(len(values), self.random.randint(1, most)))

    def where(self, rows: Rows) -> str:
        return f" WHERE {Expressions(self.random, rows.columns).test()}" if self.chance(0.3) else ""

    def selecting(self, rows: Rows, values: list[Value], rest: str, time: str | None, word: str = "SELECT") -> Rows:
        """SELECT of these values. `time` is the one that follows the clock."""
        names = {value: self.name("c") for value in values}
        items = ", ".join(f"{value.sql} AS {name}" for value, name in names.items())
        renamed = {value.sql: name for value, name in names.items()}
        columns = [replace(value, sql=name) for value, name in names.items()]
        sql = f"{word} {items} FROM {rows.sql}{rest}"
        return Rows(sql, columns, rows.sources, rows.named, renamed.get(time or ""), holds_rows=True)

    def carried(self, rows: Rows, columns: list[Value]) -> list[Value]:
        """The time, and a few other columns."""
        time = [Value(rows.time, "time")] if rows.time else []
        return list(dict.fromkeys(time + self.some(columns, 3)))

    # What can follow FROM.

    def table(self, depth: int, needs_name: bool = False) -> Rows:
        """A source, a table of WITH or a subquery."""
        if depth == 0:
            source = self.random.choice(TIMED)
            return Rows(source, COLUMNS, frozenset([source]), time="ts", arrival="id")
        inner = self.select(depth - 1)
        if not needs_name and self.chance(0.5):
            return replace(inner, sql=f"({inner.sql})")
        name = self.name("t")
        return replace(inner, sql=name, named=inner.named | {name: inner.sql})

    def window_sizes(self) -> tuple[int, int]:
        return self.random.choice([(1, 1), (4, 4), (10, 10), (60, 60), (2, 6), (5, 10), (3, 7)])

    def windowed(self, rows: Rows, sizes: tuple[int, int]) -> Rows:
        if rows.time is None:
            return rows
        sql = windows(rows.sql, rows.time, *sizes)
        return replace(rows, sql=sql, time=self.random.choice(BOUNDS).sql, has_windows=True)

    def input(self, depth: int, window_share: float) -> Rows:
        if self.joins_left > 0 and self.chance(0.35):
            self.joins_left -= 1
            return self.join(depth)
        if self.chance(window_share):
            return self.windowed(self.table(depth, needs_name=True), self.window_sizes())
        return self.table(depth)

    def join(self, depth: int) -> Rows:
        kind = self.random.choice(self.joins)
        left = self.table(self.random.randint(0, depth), needs_name=kind == "window")
        right = self.table(0 if kind == "as-of" else self.random.randint(0, depth), needs_name=True)
        if kind == "fixed":
            right = Rows(FIXED, COLUMNS, frozenset([FIXED]))
        elif left.time is None or right.time is None:
            kind = "unbounded"
        lefts, rights = (
            [replace(column, sql=f"{alias}.{column.sql}") for column in side.columns]
            for alias, side in (("l", left), ("r", right))
        )
        pairs = [
            (a, b) for a in lefts for b in rights if a.kind == b.kind and a.kind in SCALARS and a.is_key == b.is_key
        ]
        keys = self.random.sample(pairs, min(len(pairs), self.random.choice([0, 1, 1, 1, 1, 2])))
        if not keys and kind in ("fixed", "unbounded"):
            sides = [Expressions(self.random, columns).of("int") for columns in (lefts, rights)]
            keys = [(Value(sides[0], "int"), Value(sides[1], "int"))]
        equals = "IS NOT DISTINCT FROM" if self.chance(0.1) else "="
        tests = [f"({a.sql} {equals} {b.sql})" for a, b in keys]
        word = self.random.choice(["JOIN", "LEFT JOIN"])
        time = None if kind == "unbounded" or left.time is None else f"l.{left.time}"
        match = ""
        if kind == "window":
            sizes = self.window_sizes()
            left = self.windowed(left, sizes)
            right = self.windowed(right, sizes)
            tests += [f"l.{bound.sql} = r.{bound.sql}" for bound in self.some(BOUNDS, 2)]
            time = self.random.choice([time, "l.window_start", "l.window_end"])
            lefts.append(Value("l.window_start", "time"))
        elif kind == "interval":
            tests.append(self.interval(f"l.{left.time}", f"r.{right.time}"))
        elif kind == "as-of":
            order = f"l.{left.time} {self.random.choice(['>=', '>=', '>'])} r.ts"
            # Of the rows with one time and key, the last to come is the latest.
            same = ", ".join(["ts", *(b.sql for _, b in keys)])
            latest = f"(FROM {right.sql} r QUALIFY row_number() OVER (PARTITION BY {same} ORDER BY id DESC) = 1)"
            right = replace(right, sql=either(right.sql, latest))
            word = f"ASOF {word}"
            match = either(
                f" MATCH_CONDITION ({order}){' ON ' if tests else ''}", f" ON {order}{' AND ' if tests else ''}"
            )
        if kind != "as-of" and self.chance(0.4):
            tests.append(Expressions(self.random, lefts + rights).test())
        sql = f"{left.sql} l {word} {right.sql} r{match or ' ON '}{' AND '.join(tests)}"
        if word == "LEFT JOIN" and self.chance(0.2):
            sql = f"{right.sql} r RIGHT JOIN {left.sql} l ON {' AND '.join(tests)}"
        return both(left, right, sql, lefts + rights, time)

    def interval(self, left: str, right: str) -> str:
        def moved(time: str, by: int) -> str:
            return f"{time} {'+' if by > 0 else '-'} {seconds(abs(by))}" if by else time

        low = self.random.randint(-6, 2)
        high = low + self.random.choice([0, 1, 3, 8])
        return self.random.choice(
            [
                f"{right} BETWEEN {moved(left, low)} AND {moved(left, high)}",
                f"{left} BETWEEN {moved(right, low)} AND {moved(right, high)}",
                f"{right} > {moved(left, low)} AND {moved(right, -high)} <= {left}",
                f"{left} >= {moved(right, low)} AND {left} < {moved(right, high + 1)}",
            ]
        )

    # The kinds of SELECT.

    def select(self, depth: int) -> Rows:
        kinds: list[Callable[[int], Rows]] = [self.project, self.group, self.over] * 3
        kinds += [self.session, self.session, self.top, self.top, self.union, self.distinct]
        self.selects.append(self.random.choice(kinds)(depth))
        return self.selects[-1]

    def project(self, depth: int) -> Rows:
        rows = self.input(depth, 0.1)
        expressions = Expressions(self.random, rows.columns)
        values = self.carried(rows, rows.columns) + [expressions.scalar() for _ in range(self.random.randint(1, 3))]
        return replace(self.selecting(rows, values, self.where(rows), rows.time), holds_rows=rows.holds_rows)

    def distinct(self, depth: int) -> Rows:
        rows = self.input(depth, 0.6)
        values = self.carried(rows, rows.exact())
        return self.selecting(rows, values, self.where(rows), rows.time, "SELECT DISTINCT")

    def group(self, depth: int) -> Rows:
        rows = self.input(depth, 0.8)
        time = rows.time if rows.has_windows or self.chance(0.6) else None
        if time and not rows.has_windows and self.chance(0.5):
            time = f"date_trunc('{self.random.choice(['second', 'minute'])}', {time})"
        times = BOUNDS if rows.has_windows and self.chance(0.3) else [Value(time, "time")] if time else []
        keys = Expressions(self.random, rows.columns).keys()
        return self.grouping(rows, times + keys, self.where(rows), time)

    def session(self, depth: int) -> Rows:
        rows = self.table(depth, needs_name=True)
        if rows.time is None:
            return self.grouping(rows, [], "", None)
        keys = Expressions(self.random, rows.columns).keys()
        where = self.where(rows)
        sql = sessions(rows.sql, rows.time, self.random.choice([1, 2, 5, 20]), [key.sql for key in keys], where)
        return self.grouping(replace(rows, sql=sql), keys + BOUNDS, "", "window_end")

    def grouping(self, rows: Rows, keys: list[Value], rest: str, time: str | None) -> Rows:
        expressions = Expressions(self.random, rows.columns)
        results = [expressions.aggregate(rows.arrival) for _ in range(self.random.randint(1, 4))]
        if all(value.kind == "rounded" for value in keys + results):
            results.append(Value("count(*)", "int"))
        if keys:
            rest += f" GROUP BY {listed(keys)}"
        if self.chance(0.25):
            rest += " HAVING " + Expressions(self.random, [Value("count(*)", "int"), *results]).test()
        if keys and self.chance(0.2):
            partition = f"PARTITION BY {time} " if time else ""
            order = f"count(*) DESC, {listed(keys)}"
            rest += f" QUALIFY row_number() OVER ({partition}ORDER BY {order}) <= {self.random.randint(1, 3)}"
        return self.selecting(rows, keys + results, rest, time)

    def partition(self, rows: Rows, shown: list[Value]) -> str:
        keys = Expressions(self.random, shown).keys()
        if rows.has_windows and rows.time:
            keys.append(Value(rows.time, "time"))
        return f"PARTITION BY {listed(keys)} " if keys else ""

    def sorted_by(self, value: Value) -> str:
        return value.sql + self.random.choice(["", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS FIRST"])

    def without_ties(self, rows: Rows, order: str, shown: list[Value]) -> str:
        """An order in which rows that tie cannot be told apart."""
        return order + (either("", f", {rows.arrival}") if rows.arrival else f", {listed(shown)}")

    def over(self, depth: int) -> Rows:
        rows = self.input(depth, 0.15)
        shown = self.carried(rows, rows.exact())
        expressions = Expressions(self.random, shown)
        partition = self.partition(rows, shown)
        by_time = rows.time is not None and not rows.has_windows and self.chance(0.85)
        order = rows.time if rows.time and by_time else self.sorted_by(self.random.choice(shown))
        with_peers = f"{partition}ORDER BY {order}"
        row_by_row = f"{partition}ORDER BY {self.without_ties(rows, order, shown)}"

        frames = Frames(expressions, partition.strip(), with_peers, row_by_row, by_time)
        calls = [frames.call() for _ in range(self.random.randint(1, 3))]
        rest = self.where(rows)
        if self.chance(0.2):
            numbers = [f"rank() OVER ({with_peers})", *(each.sql for each in calls if each.kind == "int")]
            rest += f" QUALIFY {self.random.choice(numbers)} % 2 = 1"
        return self.selecting(rows, shown + calls, rest, rows.time)

    def top(self, depth: int) -> Rows:
        """The first rows of each window, or of each key."""
        rows = self.input(depth, 0.6)
        shown = self.carried(rows, rows.exact())
        by_time = rows.time is not None and not rows.has_windows and self.chance(0.6)
        order = rows.time if rows.time and by_time else self.sorted_by(self.random.choice(shown))
        name = self.random.choice(["row_number", "row_number", "rank", "dense_rank"])
        if name == "row_number":
            order = self.without_ties(rows, order, shown)
        place = Value(f"{name}() OVER ({self.partition(rows, shown)}ORDER BY {order})", "int")
        test = self.random.choice(["= 1", "= 1", "<= 3", "< 3", "= 2"])
        if self.chance(0.6):
            return self.selecting(rows, shown, f"{self.where(rows)} QUALIFY {place.sql} {test}", rows.time)
        ranked = self.selecting(rows, [*shown, place], self.where(rows), rows.time)
        return replace(ranked, sql=f"SELECT * FROM ({ranked.sql}) WHERE {ranked.columns[-1].sql} {test}")

    def union(self, depth: int) -> Rows:
        sides = [self.table(self.random.randint(0, depth)) for _ in range(2)]
        kinds = self.random.sample(SCALARS, 3)
        has_time = all(side.time for side in sides)
        columns = [Value(self.name("c"), kind, kind != "float") for kind in kinds]
        time = self.name("c") if has_time else None
        selects = []
        for side in sides:
            items = [f"{Expressions(self.random, side.columns).of(column.kind)} AS {column.sql}" for column in columns]
            items += [f"{side.time} AS {time}"] if time else []
            selects.append(f"SELECT {', '.join(items)} FROM {side.sql}{self.where(side)}")
        columns += [Value(time, "time")] if time else []
        return both(sides[0], sides[1], " UNION ALL ".join(selects), columns, time)

    def whole(self, depth: int) -> Rows:
        rows = self.select(depth)
        if self.chance(0.15):
            others = [self.sorted_by(column) for column in rows.exact()]
            order = ", ".join(([rows.time] if rows.time and self.chance(0.6) else []) + others)
            limit = f" LIMIT {self.random.randint(1, 20)}" if self.chance(0.5) else ""
            sql = f"SELECT {listed(rows.exact())} FROM ({rows.sql}) ORDER BY {order}{limit}"
            self.selects.append(replace(rows, sql=sql, columns=rows.exact(), holds_rows=True, is_ordered=True))
        return self.selects[-1]
