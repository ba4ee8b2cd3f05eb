"""Seeded calls with OVER."""

from dataclasses import dataclass

from dialects import seconds
from random_expressions import CONSTANTS, Expressions, Value


@dataclass
class Frames:
    """Calls over one partition and order."""

    expressions: Expressions
    unordered: str
    # The order as it is, for the functions to which rows that tie are alike.
    with_peers: str
    # The order with its ties broken.
    row_by_row: str
    is_by_time: bool

    def call(self) -> Value:
        kinds = [self.rows, self.rows, self.peers, self.peers, self.neighbour, self.rank]
        return self.expressions.random.choice([*kinds, *kinds, self.whole, self.picked])()

    def frame(self, unit: str) -> str:
        """Most frames look only back, since only those are computed as the rows come."""
        random = self.expressions.random
        near, far = sorted([random.choice([1, 2, 5, 30]), random.randint(1, 3)])
        short, long = (seconds(count) if unit == "RANGE" else count for count in (near, far))
        start = random.choice([f"{long} PRECEDING"] * 3 + ["UNBOUNDED PRECEDING"])
        end = random.choice(["CURRENT ROW"] * 3 + [f"{short} PRECEDING"])
        if random.random() < 0.15:
            start = random.choice([start, "CURRENT ROW", f"{short} FOLLOWING"])
            end = random.choice([f"{long} FOLLOWING", "UNBOUNDED FOLLOWING"])
        return f" {unit} BETWEEN {start} AND {end}"

    def rows(self) -> Value:
        return self.expressions.aggregate(over=f" OVER ({self.row_by_row}{self.frame('ROWS')})")

    def peers(self) -> Value:
        unit = self.expressions.random.choice(["", "GROUPS"] + ["RANGE"] * 4 * self.is_by_time)
        return self.expressions.aggregate(over=f" OVER ({self.with_peers}{unit and self.frame(unit)})")

    def whole(self) -> Value:
        return self.expressions.aggregate(over=f" OVER ({self.unordered})")

    def nulls(self) -> str:
        return self.expressions.random.choice(["", "", "", " IGNORE NULLS"])

    def neighbour(self) -> Value:
        random = self.expressions.random
        value = self.expressions.scalar()
        offset = random.randint(1, 3)
        more = random.choice(["", "", f", {offset}", f", {offset}, {CONSTANTS[value.kind]}"])
        name = random.choice(["lag", "lag", "lag", "lead"])
        return Value(f"{name}({value.sql}{more}{self.nulls()}) OVER ({self.row_by_row})", value.kind)

    def picked(self) -> Value:
        value = self.expressions.scalar()
        name, more = self.expressions.random.choice([("first_value", ""), ("last_value", ""), ("nth_value", ", 2")])
        return Value(
            f"{name}({value.sql}{more}{self.nulls()}) OVER ({self.row_by_row}{self.frame('ROWS')})", value.kind
        )

    def rank(self) -> Value:
        exact = [f"row_number() OVER ({self.row_by_row})"]
        exact += [f"{name}() OVER ({self.with_peers})" for name in ("rank", "dense_rank")]
        calls = [Value(call, "int") for call in [*exact, *exact, f"ntile(3) OVER ({self.row_by_row})"]]
        calls += [Value(f"{name}() OVER ({self.with_peers})", "rounded") for name in ("percent_rank", "cume_dist")]
        return self.expressions.random.choice(calls)
