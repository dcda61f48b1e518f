"""All that differs between the dialects of SQL. The tests run each one in its own database."""

from __future__ import annotations

import contextlib
import math
import sqlite3
from collections.abc import Sequence
from typing import ClassVar

from steepest.errors import InputError, listing
from steepest.symbolic import NO_LABEL

_NUMBER = "'^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9][0-9]?)? *$'"
_DAY = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"
_ZONED = "':[0-9.]+ ?[-+Z]'"


class Dialect:
    """A dialect holds one database's forms of SQL, each with {0} for the cell that it reads.

    A subclass spells what is not standard.
    """

    title: ClassVar[str]
    most_columns: ClassVar[float] = math.inf  # in one SELECT
    most_steps: ClassVar[float] = math.inf
    # A database that inlines a step works out each of its columns again wherever it is used.
    fence = ""
    double = "DOUBLE"
    largest = "GREATEST"
    text = "CAST({0} AS TEXT)"
    bytewise = '{} COLLATE "C"'  # around text, so that no collation makes two labels equal
    number: str
    date: str
    clock: str  # the days in text such as 36:15:00
    is_numeric: str  # the condition that the cell's text is a number
    has_numeric_type: str
    # For each kind of cell, the condition that this database would misread it and not fail.
    misreads: ClassVar[dict[str, str]] = {}
    opening_in_utc = hint_in_utc = ""

    def cell(self, kind: str) -> str:
        """Return the form of one of the operations that read a cell."""
        trimmed = f"COALESCE(TRIM({self.text}), '')"
        truths = f"WHEN LOWER({trimmed}) = 'true' THEN 1 WHEN LOWER({trimmed}) = 'false' THEN 0"
        numbered = (
            f"CASE WHEN {self.is_numeric} THEN {self.number_in_text} {truths} "
            f"WHEN LOWER({trimmed}) NOT IN ('', 'nan') THEN {self.literal(NO_LABEL)} END"
        )
        return {
            "kept": "{0}",
            "number": self.number,
            "flag": f"CASE {truths} ELSE {self.number_in_text} END",
            "key": numbered,
            "numbered": numbered,
            "stored_number": f"CASE WHEN {self.has_numeric_type} THEN {numbered} END",
            "date": self.date,
            "duration": (
                f"CASE WHEN {self.is_numeric} THEN {self.number_in_text} "
                f"WHEN {trimmed} <> '' THEN {self.clock} END"
            ),
            "exact_label": self.bytewise.format(f"COALESCE({self.text}, '')"),
            "label": self.bytewise.format(trimmed),
            "any_case": self.bytewise.format(f"LOWER({trimmed})"),
        }[kind]

    @property
    def number_in_text(self) -> str:
        """Return a form of `number` that the database must accept for a column of any type."""
        return self.number.format(self.text)

    def identifier(self, name: str) -> str:
        return '"' + self._storable(name).replace('"', '""') + '"'

    def compared_name(self, name: str) -> str:
        """Return the name as the database compares it.

        Two columns are one if this is the same for both.
        """
        return name.lower()

    def literal(self, value: str | float) -> str:
        if isinstance(value, str):
            return "'" + self._storable(value).replace("'", "''") + "'"
        if math.isnan(value):
            return "NULL"
        if math.isinf(value):
            raise InputError("The model has an infinite number, which SQL cannot hold.")
        text = repr(float(value))
        # A number with no exponent is read as a decimal, whose digits can run out.
        return text if "e" in text or self._is_short(text) else f"{text}e0"

    def _is_short(self, number: str) -> bool:
        return len(number) < 9

    def _storable(self, text: str) -> str:
        if "\0" in text:
            raise InputError(f"{text!r} has a NUL character, which SQL cannot hold. Remove it.")
        return text

    def require_runnable(self, query: str, table: str, columns: Sequence[str]) -> None:
        """Refuse a query that is past a limit which only the database itself can count."""

    def past_limit(self, what: str) -> InputError:
        return InputError(
            f"The query is past a limit of {self.title}: {what}. Fit fewer terms, or use "
            "--dialect duckdb or --to onnx."
        )


class DuckDb(Dialect):
    title = "DuckDB"
    bytewise = '{} COLLATE "binary"'
    number = "NULLIF(CAST({0} AS DOUBLE), 'NaN')"
    # A cast between times with and without a zone would go by the connection's own zone.
    date = (
        f"CASE WHEN REGEXP_MATCHES({Dialect.text}, {_ZONED}) "
        "THEN EPOCH(CAST({0} AS TIMESTAMPTZ)) ELSE EPOCH(CAST({0} AS TIMESTAMP)) END / 86400"
    )
    clock = f"EPOCH(CAST({Dialect.text} AS INTERVAL)) / 86400"
    is_numeric = f"REGEXP_MATCHES({Dialect.text}, {_NUMBER})"
    has_numeric_type = "NOT REGEXP_MATCHES(TYPEOF({0}), '^(VARCHAR|ENUM)')"
    misreads: ClassVar = {"duration": f"REGEXP_MATCHES({Dialect.text}, '(?i)[ap][.]?m[.]?$')"}


class Postgres(Dialect):
    title = "PostgreSQL"
    most_columns, fence, double = 1664, "OFFSET 0", "DOUBLE PRECISION"
    number = "NULLIF(CAST({0} AS DOUBLE PRECISION), 'NaN')"
    _type = "CAST(PG_TYPEOF({0}) AS TEXT)"
    date = (
        f"CAST(CASE WHEN {_type} = 'timestamp with time zone' OR {Dialect.text} ~ {_ZONED} "
        "THEN EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMPTZ)) "
        "ELSE EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMP)) END AS DOUBLE PRECISION) / 86400"
    )
    clock = f"CAST(EXTRACT(EPOCH FROM CAST({Dialect.text} AS INTERVAL)) AS {double}) / 86400"
    is_numeric = f"{Dialect.text} ~ {_NUMBER}"
    has_numeric_type = (
        f"{_type} ~ '^(smallint|integer|bigint|numeric|real|double precision|boolean)$'"
    )
    misreads: ClassVar = {"date": f"{_type} ~ 'text|char' AND {Dialect.text} !~ '^{_DAY}'"}

    def compared_name(self, name: str) -> str:
        return name.encode()[:63].decode(errors="ignore")

    def literal(self, value: str | float) -> str:
        """An escape string means the same whatever standard_conforming_strings is set to."""
        if isinstance(value, str) and "\\" in value:
            return "E" + super().literal(value.replace("\\", "\\\\"))
        return super().literal(value)


class Sqlite(Dialect):
    title = "SQLite"
    most_columns, fence, double, largest = 2000, "LIMIT -1 OFFSET 0", "REAL", "MAX"
    bytewise = "{}"  # the result of a function has no collation
    number = number_in_text = "CAST(NULLIF({0}, '') AS REAL)"  # it would take an empty cell for 0
    # JULIANDAY is a count of milliseconds that has been divided and rounded.
    date = "ROUND((JULIANDAY({0}) - 2440587.5) * 86400000) / 86400000"
    clock = (
        "CASE WHEN {0} GLOB '-*' THEN -1 ELSE 1 END * (3600 * ABS(CAST({0} AS INTEGER)) "
        "+ 60 * CAST(SUBSTR({0}, INSTR({0}, ':') + 1, 2) AS INTEGER) "
        "+ CAST(SUBSTR({0}, INSTR({0}, ':') + 4) AS REAL)) / 86400"
    )
    has_numeric_type = "TYPEOF({0}) IN ('integer', 'real')"
    # Comparing with a number converts text only if the whole of it is one.
    is_numeric = "CAST({0} AS NUMERIC) = {0}"
    _is_word = f"{{0}} <> '' AND NOT {is_numeric}"
    misreads: ClassVar = {
        "number": _is_word,
        "flag": f"{_is_word} AND LOWER({{0}}) NOT IN ('true', 'false')",
        "date": f"{{0}} <> '' AND (JULIANDAY({{0}}) IS NULL OR {{0}} NOT GLOB '{_DAY}*')",
        "duration": (
            f"({_is_word} AND ({{0}} GLOB '*[^0-9:.-]*' OR {{0}} NOT GLOB '*:[0-5][0-9]*') "
            "OR ABS(CAST({0} AS REAL)) > 1e6)"
        ),
    }

    def require_runnable(self, query: str, table: str, columns: Sequence[str]) -> None:
        with contextlib.closing(sqlite3.connect(":memory:")) as connection:
            for name in ("POWER", "SQRT", "EXP", "LN", "SIN", "FLOOR"):  # not every build has them
                connection.create_function(name, -1, max)
            *schema, _ = table.split(".")
            try:
                if schema and schema[0].lower() not in ("main", "temp"):
                    connection.execute("ATTACH ':memory:' AS ?", schema[:1])
                names = ", ".join(map(self.identifier, columns or ["row"]))
                quoted = ".".join(map(self.identifier, table.split(".")))
                connection.execute(f"CREATE TABLE {quoted} ({names})")
                connection.execute(f"EXPLAIN {query}")
            except sqlite3.Error as error:
                raise self.past_limit(str(error)) from None


class MySql(Dialect):
    """This serves MariaDB too."""

    title = "MySQL and MariaDB"
    # A step's row must fit in InnoDB's 8,126 bytes, and a query may use 61 tables.
    most_columns, most_steps = 900, 61
    fence = "LIMIT 18446744073709551615"
    text = "CONVERT({0} USING utf8mb4)"
    bytewise = "CAST({} AS BINARY)"
    number = number_in_text = f"CASE WHEN {text} <> '' THEN CAST({{0}} AS DOUBLE) END"
    date = (
        f"CASE WHEN {text} <> '' THEN TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', "
        "CAST({0} AS DATETIME(6))) END / 1e6 / 86400"
    )
    clock = (
        f"IF(LEFT({text}, 1) = '-', -1, 1) * (3600 * ABS(SUBSTRING_INDEX({text}, ':', 1)) "
        f"+ 60 * SUBSTR({text}, INSTR({text}, ':') + 1, 2) "
        f"+ CONCAT('0', SUBSTR({text}, INSTR({text}, ':') + 4))) / 86400"
    )
    is_numeric = f"{text} REGEXP {_NUMBER}"
    has_numeric_type = "CHARSET({0}) = 'binary'"
    _is_word = f"{text} <> '' AND NOT {text} REGEXP '^ *[-+]?[0-9.]+([eE][-+]?[0-9]+)? *$'"
    misreads: ClassVar = {
        "number": _is_word,
        "flag": f"{_is_word} AND LOWER({text}) NOT IN ('true', 'false')",
        "date": f"NOT {text} REGEXP '^({_DAY}([ T][0-9:.]+)?)?$'",
        "duration": f"{_is_word} AND NOT {text} REGEXP '^-?[0-9]+:[0-5][0-9](:[0-9.]+)?$'",
    }
    # A TIMESTAMP is shown in the connection's zone, and no expression can tell it from a DATETIME.
    # So the zone is set for this one statement. Each database takes the other's way for a comment.
    opening_in_utc = "/*M! SET STATEMENT time_zone = '+00:00' FOR */\n"
    hint_in_utc = " /*+ SET_VAR(time_zone = '+00:00') */"

    def identifier(self, name: str) -> str:
        return "`" + self._storable(name).replace("`", "``") + "`"

    def literal(self, value: str | float) -> str:
        """What a backslash means depends on sql_mode, so text with one is written as bytes."""
        if not isinstance(value, str):
            return super().literal(value)
        is_plain = value.isprintable() and "\\" not in value
        return (
            f"_utf8mb4{super().literal(value)}"
            if is_plain
            else f"_utf8mb4 X'{value.encode().hex()}'"
        )

    def _is_short(self, number: str) -> bool:
        return False  # dividing decimals keeps only four more digits


_DIALECTS = {
    "duckdb": DuckDb,
    "sqlite": Sqlite,
    "postgres": Postgres,
    "mysql": MySql,
    "mariadb": MySql,
}


def dialect_named(name: str) -> Dialect:
    if dialect := _DIALECTS.get(name.lower().replace("postgresql", "postgres")):
        return dialect()
    raise InputError(
        f"--dialect {name!r} is not offered, since steepest cannot vouch for its predictions "
        f"there. Use one of {listing(_DIALECTS)}, or --to onnx."
    )
