"""The little that differs between dialects of SQL. sqlglot knows most of it."""

from __future__ import annotations

import functools
import math

import sqlglot
from sqlglot import exp

from steepest.errors import InputError, listing

_FOR_DAYS = {
    # JULIANDAY is a count of milliseconds that has been divided and rounded.
    "sqlite": "ROUND((JULIANDAY({0}) - 2440587.5) * 86400000) / 86400000",
    "postgres": "CAST(EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMP)) AS DOUBLE PRECISION) / 86400",
    "duckdb": "EPOCH(CAST({0} AS TIMESTAMP)) / 86400",
}
_FOR_NUMBERS = {
    "sqlite": "CAST(NULLIF({0}, '') AS REAL)",  # it would take an empty cell for 0
    "postgres": "NULLIF(CAST({0} AS DOUBLE PRECISION), 'NaN')",
    "duckdb": "NULLIF(CAST({0} AS DOUBLE), 'NaN')",
}
# SQLite and PostgreSQL inline a subquery unless it has an OFFSET. They would then work out each of
# its columns again wherever a later step uses it.
_FENCES = {"sqlite": "LIMIT -1 OFFSET 0", "postgres": "OFFSET 0"}


class Dialect:
    def __init__(self, name: str) -> None:
        self.name = {"postgresql": "postgres"}.get(name.lower(), name.lower())
        known = [each.value for each in sqlglot.Dialects if each.value]
        if self.name not in known:
            raise InputError(f"There is no --dialect {name!r}. Use one of {listing(known, 50)}.")
        self.fence = _FENCES.get(self.name, "")
        self.days = _FOR_DAYS.get(self.name) or self.form("EPOCH(CAST(a AS TIMESTAMP)) / 86400.0")
        self.number = _FOR_NUMBERS.get(self.name) or self.form("CAST(a AS DOUBLE)")

    def form(self, duckdb: str) -> str:
        """The same in this dialect, with {0} in place of a, and {1} in place of b."""
        return _form(duckdb, self.name)

    def identifier(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def literal(self, value: str | float) -> str:
        if isinstance(value, str):
            return exp.Literal.string(value).sql(self.name)
        if math.isnan(value):
            return "NULL"
        text = repr(float(value))
        # DuckDB reads a number with no exponent as a decimal, whose digits can run out.
        return text if len(text) < 9 or "e" in text else f"{text}e0"


@functools.cache
def _form(duckdb: str, dialect: str) -> str:
    tree = sqlglot.parse_one(duckdb, read="duckdb")
    for column in list(tree.find_all(exp.Column)):
        column.replace(exp.var(f"{{{'ab'.index(column.name)}}}"))
    return tree.sql(dialect)
