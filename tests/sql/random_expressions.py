"""Seeded expressions and aggregates that cannot fail, and whose value SQL settles."""

from dataclasses import dataclass
from random import Random
from typing import Literal

from dialects import either

# A "rounded" float may differ in its last digits, so it is only ever passed on, and never tested or grouped by.
Kind = Literal["int", "float", "text", "bool", "time", "rounded"]
SCALARS: list[Kind] = ["int", "int", "float", "text", "text", "bool"]


@dataclass(frozen=True)
class Value:
    sql: str
    kind: Kind
    # Whether it has so few values that it makes a good key.
    is_key: bool = False


# Each `{kind}` stands for a new expression of that kind.
FORMS: dict[Kind, list[str]] = {
    "int": [
        "({int} + {int})",
        "({int} * 3 - 1)",
        "({int} // 4)",
        "({int} % 3)",
        "abs({int})",
        "length({text})",
        "coalesce({int}, 0)",
        "nullif({int}, 1)",
        "second({time})",
        "CASE WHEN {bool} THEN {int} END",
    ],
    "float": ["({float} + {int})", "({float} * 0.5)", "({int} / 4)", "floor({float})", "greatest({float}, {float})"],
    "text": [
        "split_part({text}, '/', 2)",
        "split_part({text}, 'a', -1)",
        "replace({text}, 'a', '<>')",
        "replace({text}, '/', '')",
        "regexp_extract({text}, '[0-9]+')",
        "regexp_extract({text}, '([a-z]+)/([^/]*)', 2)",
        "regexp_replace({text}, '([a-z])([0-9])', '\\2-\\1')",
        "regexp_replace({text}, '[aeiou]|^.', '_', 'g')",
        "strftime({time}, '%Y-%m-%d %H:%M')",
        "strftime({time}, '%j %a %b %S.%g')",
        "lower({text})",
        "substring({text}, 2, 3)",
        "({text} || '/' || {text})",
        "coalesce({text}, 'none')",
        "CAST({int} AS VARCHAR)",
    ],
    "bool": [
        "({int} > 0)",
        "({int} <= {int})",
        "({int} NOT IN (1, 2, 7))",
        "({float} BETWEEN 0 AND 40)",
        "({text} <> 'a')",
        "({text} >= 'a')",
        "({text} LIKE '%a%')",
        "regexp_matches({text}, '^[a-k]|[0-9]$')",
        "regexp_full_match({text}, '[^u]*')",
        "({int} IS NOT NULL)",
        "({bool} OR {bool})",
        "({bool} AND {bool})",
    ],
    "time": [],
}
CONSTANTS: dict[Kind, str] = {
    "int": "2",
    "float": "CAST(1.5 AS DOUBLE)",
    "text": "'a/v1'",
    "bool": "true",
    "time": "TIMESTAMP '2026-03-14 09:26:53'",
}
AGGREGATES: list[tuple[str, Kind]] = [
    ("count(*)", "int"),
    ("count({text})", "int"),
    ("count(DISTINCT {int})", "int"),
    ("count(DISTINCT {text})", "int"),
    ("count(DISTINCT {float})", "int"),
    ("count(DISTINCT {time})", "int"),
    ("sum({int})", "int"),
    ("sum(DISTINCT {int})", "int"),
    ("sum({float})", "float"),
    ("avg({int})", "rounded"),
    ("avg({float})", "rounded"),
    ("avg(DISTINCT {float})", "rounded"),
    ("stddev({float})", "rounded"),
    ("var_pop({int})", "rounded"),
    ("min({int})", "int"),
    ("max({float})", "float"),
    ("min({text})", "text"),
    ("max({time})", "time"),
    ("median({int})", "float"),
    ("median({float})", "float"),
    ("quantile_cont({float}, 0.9)", "rounded"),
    ("quantile_cont({int}, 0.25)", "rounded"),
    ("quantile_disc({int}, 0.75)", "int"),
    ("quantile_disc({float}, 0.3)", "float"),
    ("median({text})", "text"),
    ("bool_and({bool})", "bool"),
    ("bool_or({bool})", "bool"),
]


class Expressions:
    """Expressions over these columns."""

    def __init__(self, random: Random, columns: list[Value]) -> None:
        self.random = random
        self.columns = columns

    def of(self, kind: Kind, depth: int = 2) -> str:
        plain = [column.sql for column in self.columns if column.kind == kind]
        if FORMS[kind] and depth > 0 and (not plain or self.random.random() < 0.35):
            return self.fill(self.random.choice(FORMS[kind]), depth - 1)
        return self.random.choice(plain) if plain else CONSTANTS[kind]

    def fill(self, form: str, depth: int) -> str:
        for kind in FORMS:
            while f"{{{kind}}}" in form:
                form = form.replace(f"{{{kind}}}", self.of(kind, depth), 1)
        return form

    def scalar(self) -> Value:
        kind = self.random.choice(SCALARS)
        return Value(self.of(kind), kind)

    def test(self) -> str:
        return self.fill(self.random.choice(FORMS["bool"]), 1)

    def keys(self, most: int = 2) -> list[Value]:
        """Columns with few values, and at times an expression."""
        keys = [column for column in self.columns if column.is_key]
        keys += [Value(f"({column.sql} % 3)", "int", True) for column in self.columns if column.kind == "int"][-1:]
        texts = [column.sql for column in self.columns if column.kind == "text"]
        keys += [Value(f"split_part({text}, '/', 1)", "text", True) for text in texts[-1:]]
        return self.random.sample(keys, min(len(keys), self.random.choice([0, 1, 1, 1, most])))

    def aggregate(self, arrival: str | None = None, over: str = "") -> Value:
        """`arrival` numbers the rows as they came. DuckDB needs it to say which of them is the first."""
        test = f" FILTER (WHERE {self.test()})" if self.random.random() < 0.2 else ""
        if arrival and self.random.random() < 0.3:
            value = self.scalar()
            name = self.random.choice(["first", "last", "any_value", "arg_min", "arg_max"])
            rank = f", {self.of(self.random.choice(['int', 'float', 'time', 'text']))}" if "arg" in name else ""
            return Value(f"{name}({value.sql}{rank}{either('', f' ORDER BY {arrival}')}){test}{over}", value.kind)
        form, kind = self.random.choice(AGGREGATES)
        return Value(self.fill(form, 1) + test + over, kind)
