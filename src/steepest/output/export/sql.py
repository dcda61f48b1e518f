"""Writes expressions as one SELECT. Whatever is named or used twice is a column of a step."""

from __future__ import annotations

import itertools
import math
import re
import string
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from steepest.errors import InputError, listing
from steepest.output.export.dialects import Dialect
from steepest.reading.formats.part import distinct
from steepest.symbolic import (
    NUMBER_CELLS,
    TEXT_CELLS,
    Cases,
    Expression,
    choose,
    equal,
    topologically_sorted,
)

MOST_NUMBERS = 500_000
_LINE, _RUN = 80, 50  # characters; and parts of one sum or call, since databases limit those
_CELLS = (*NUMBER_CELLS, *TEXT_CELLS, "kept")
_CONDITIONS = ("less", "less_equal", "equal", "is_missing", "both", "either")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_HEADER = """\
-- Predictions of a steepest model, with one row for each row of the table.
-- Numbers must be stored as numbers, dates as dates or ISO text in UTC, and gaps as NULL.
-- Labels must be spelt as in training.
"""
Lines = list[str]  # kept apart so that a line break inside a user's name is never indented


def to_sql(
    outputs: Mapping[str, Expression],
    dialect: Dialect,
    table: str,
    keep: Sequence[str],
    stored_names: Mapping[str, str],
) -> str:
    kept = [Expression("kept", (), name) for name in keep]
    results = _null_if_misread(list(outputs.values()), dialect)
    writer = _Writer(dialect, [*results, *kept], stored_names)
    query = writer.query(distinct([*outputs, *keep]), table)
    dialect.require_runnable(query, table, writer.columns)
    return query


def _null_if_misread(outputs: list[Expression], dialect: Dialect) -> list[Expression]:
    """Some databases take a word for 0, or a strange date for a gap. Such a row gets no answer."""
    cells = {
        (cell.operation, cell.detail): cell
        for cell in topologically_sorted(outputs)
        if cell.operation in dialect.misreads
    }
    if not cells:
        return outputs
    misread = Expression("misread", (), list(cells.values())).named("unreadable cells")
    return [choose((equal(misread, 0), output)) for output in outputs]


def _require_distinct(columns: Sequence[str], dialect: Dialect) -> None:
    counts = Counter(map(dialect.compared_name, columns))
    if alike := [name for name in columns if counts[dialect.compared_name(name)] > 1]:
        raise InputError(f"{dialect.title} takes the columns {listing(alike)} for one. Rename one.")


def _joined(*pieces: str | Lines) -> Lines:
    lines = [""]
    for piece in pieces:
        first, *rest = [piece] if isinstance(piece, str) else piece
        lines[-1] += first
        lines += rest
    return lines


def _block(opening: str, items: Sequence[Lines], closing: str) -> Lines:
    """Enclose the items, on one line if that is short, and otherwise with each item indented."""
    lines = [line for item in items for line in item]
    if len(lines) == len(items) and sum(map(len, lines)) < _LINE:
        space = " " * closing.isalpha()
        return [f"{opening}{space}{' '.join(lines)}{space}{closing}"]
    return [opening, *(f"  {line}" for line in lines), closing]


def _sum(parts: Sequence[Lines]) -> Lines:
    if len(parts) == 1:
        return parts[0]
    if len(parts) > _RUN:
        return _sum([_sum(parts[k : k + _RUN]) for k in range(0, len(parts), _RUN)])
    items = [parts[0]]
    for first, *rest in parts[1:]:
        signed = f"- {first[1:].removeprefix('1.0 * ')}" if first[0] == "-" else f"+ {first}"
        items.append([signed, *rest])
    return _block("(", items, ")")


class _Writer:
    def __init__(
        self, dialect: Dialect, outputs: list[Expression], stored_names: Mapping[str, str]
    ) -> None:
        self.dialect, self.stored_names = dialect, stored_names
        self.outputs = outputs
        self.order = list(topologically_sorted(outputs))
        size = sum(
            expression.detail.numbers.size
            for expression in self.order
            if expression.operation == "table"
        )
        if size > MOST_NUMBERS:
            raise InputError(
                f"The model has {size:,} numbers in its tables of levels, and the limit for SQL is "
                f"{MOST_NUMBERS:,}. Use --to onnx."
            )
        cells = [expression for expression in self.order if expression.operation in _CELLS]
        self.columns = list(dict.fromkeys(stored_names.get(c.detail, c.detail) for c in cells))
        self.has_dates = any(cell.operation == "date" for cell in cells)
        _require_distinct(self.columns, dialect)
        self.aliases = self._aliases()
        self.step: dict[Expression, int] = {}  # the first in which it can be worked out
        self.last_use: dict[Expression, int] = {}
        for node in self.order:
            needed = (self.step[part] + (part in self.aliases) for part in node.parts)
            self.step[node] = max(needed, default=0)
        self.final = max(self.step[output] + (output in self.aliases) for output in outputs)

    def _aliases(self) -> dict[Expression, str]:
        uses = Counter(self.outputs)
        for expression in self.order:  # a table and a condition may each write a part many times
            repeats = expression.operation == "table" or expression.operation in _CONDITIONS
            uses.update(expression.parts * (2 if repeats else 1))
        aliases, taken = {}, Counter[str]()
        for expression in self.order:
            is_named = expression.operation in (*_CELLS, "named")
            is_shared = uses[expression] > 1 and expression.operation not in (
                "constant",
                *_CONDITIONS,
            )
            if is_named or is_shared:
                # Some databases ignore letter case, and PostgreSQL all but the first 63 bytes.
                name = (
                    expression.detail.encode()[:48].decode(errors="ignore") if is_named else "value"
                )
                name = re.sub(r"[#\s\U00010000-\U0010ffff]", " ", name).strip() or "value"
                taken[name.casefold()] += 1
                count = taken[name.casefold()]
                aliases[expression] = self.dialect.identifier(name + f" #{count}" * (count > 1))
        return aliases

    def query(self, names: Sequence[str], table: str) -> str:
        quote = self.dialect.identifier
        parts = table.split(".")
        self.source, self.now = quote(parts[-1]), self.final
        last = [_joined(self.write(e), f" AS {quote(n)}") for e, n in zip(self.outputs, names)]
        steps: list[list[Lines]] = []
        for now in reversed(range(self.final)):  # backwards, to know what each must pass on
            self.now = now
            passed = [e for e in self.aliases if self.step[e] < self.now < self.last_use.get(e, 0)]
            new = [e for e in self.aliases if self.step[e] == self.now and e in self.last_use]
            defined = [_joined(self._defined(node), f" AS {self.aliases[node]}") for node in new]
            steps.insert(0, [*([self.aliases[node]] for node in passed), *defined])
        titles = distinct([f"step_{k + 1}" for k in range(len(steps))], [parts[-1].lower()])
        sources = [".".join(map(quote, parts)), *titles]
        dialect, widest = self.dialect, max(map(len, [*steps, last]))
        if widest > dialect.most_columns:
            raise dialect.past_limit(f"it has {widest:,} columns, for {dialect.most_columns:,}")
        if len(steps) > dialect.most_steps:
            raise dialect.past_limit(f"it has {len(steps):,} steps, for {dialect.most_steps:,}")
        opening, hint = (
            (dialect.opening_in_utc, dialect.hint_in_utc) if self.has_dates else ("", "")
        )
        lines = []
        for k, columns in enumerate(steps):
            body = [*_select(columns, sources[k]), *filter(None, [self.dialect.fence])]
            lines += [f"{'), ' if k else 'WITH '}{titles[k]} AS (", *(f"  {line}" for line in body)]
        lines += [*[")"] * bool(steps), *_select(last, sources[-1], hint), ""]
        return _HEADER + opening + "\n".join(lines)

    def write(self, expression: Expression) -> Lines:
        if expression not in self.aliases:
            return self._defined(expression)
        self.last_use.setdefault(expression, self.now)
        return [self.aliases[expression]]

    def _defined(self, expression: Expression) -> Lines:
        usual = self._cell if expression.operation in _CELLS else self._function
        method: Callable[[Expression], Lines] = getattr(self, expression.operation, usual)
        return method(expression)

    def _filled_in(self, form: str, *parts: Lines) -> Lines:
        pieces: list[str | Lines] = []
        for text, field, *_ in string.Formatter().parse(form):
            pieces += [text] if field is None else [text, parts[int(field)]]
        return _joined(*pieces)

    def _function(self, expression: Expression) -> Lines:
        name = expression.operation
        form = _FORMS[name].replace("DOUBLE", self.dialect.double)
        parts = list(map(self.write, expression.parts))
        if name == "divide" and expression.parts[1].operation == "product":
            parts[1] = _joined("(", parts[1], ")")
        return self._filled_in(form, *parts)

    def constant(self, expression: Expression) -> Lines:
        return [self.dialect.literal(expression.detail)]

    def _cell(self, cell: Expression) -> Lines:
        return self._filled_in(self.dialect.cell(cell.operation), self._column(cell))

    def _column(self, cell: Expression) -> Lines:
        # SQLite takes an unknown name in quotes for text, unless its table is named too.
        name = self.stored_names.get(cell.detail, cell.detail)
        return [f"{self.source}.{self.dialect.identifier(name)}"]

    def misread(self, expression: Expression) -> Lines:
        forms = self.dialect.misreads
        tests = (
            self._filled_in(forms[cell.operation], self._column(cell)) for cell in expression.detail
        )
        return _case("CASE", [(test, ["1"]) for test in tests], ["0"])

    def named(self, expression: Expression) -> Lines:
        part = expression.parts[0]
        if part.operation not in ("sum", "table", "constant") or part in self.aliases:
            return self.write(part)
        # Constants alone would be a decimal, and not a double.
        return _joined("CAST(", self.write(part), f" AS {self.dialect.double})")

    def either(self, expression: Expression) -> Lines:
        def any_of(parts: list[Lines]) -> Lines:
            if len(parts) > _RUN:
                return any_of([any_of(parts[k : k + _RUN]) for k in range(0, len(parts), _RUN)])
            return _block("(", [parts[0], *(_joined("OR ", part) for part in parts[1:])], ")")

        return any_of(list(map(self.write, expression.parts)))

    def sum(self, expression: Expression) -> Lines:
        return _sum(list(map(self.write, expression.parts)))

    def product(self, expression: Expression) -> Lines:
        return _product(list(map(self.write, expression.parts)))

    def largest(self, expression: Expression) -> Lines:
        name = self.dialect.largest

        def call(parts: list[Lines]) -> Lines:
            if len(parts) > _RUN:
                return call([call(parts[:_RUN]), *parts[_RUN:]])
            return _block(f"{name}(", [*(_joined(p, ",") for p in parts[:-1]), parts[-1]], ")")

        return call(list(map(self.write, expression.parts)))

    def choose(self, expression: Expression) -> Lines:
        *parts, otherwise = map(self.write, expression.parts)
        return _case("CASE", list(zip(parts[::2], parts[1::2])), otherwise)

    def class_named(self, expression: Expression) -> Lines:
        names = [int(n) if isinstance(n, float) and n % 1 == 0 else n for n in expression.detail]
        texts = [str(n) if isinstance(n, int) else self.dialect.literal(n) for n in names]
        branches = [([str(k)], [text]) for k, text in enumerate(texts)]
        return _case(_joined("CASE ", self.write(expression.parts[0])), branches, ["NULL"])

    def table(self, expression: Expression) -> Lines:
        cases, numbers = expression.detail
        factors = list(map(self.write, expression.parts[len(cases) :]))
        return self._lookup(cases, numbers, factors)

    def _lookup(self, cases: Sequence[Cases], numbers: np.ndarray, factors: list[Lines]) -> Lines:
        if not cases or not numbers.any():
            mixture = zip(numbers.ravel().tolist(), factors)
            parts = [_product([[self.dialect.literal(n)], f]) for n, f in mixture if n]
            return _sum(parts or [["0.0"]])
        first, literal = cases[0], self.dialect.literal
        values = [self._lookup(cases[1:], subtable, factors) for subtable in numbers]
        key = self.write(first.of)
        if first.kind == "below":
            tests = (f" < {literal(k)}" if k < math.inf else " IS NOT NULL" for k in first.keys)
            return _case("CASE", [(_joined(key, t), v) for t, v in zip(tests, values)], values[-1])
        keys: dict[Any, int] = _as_compared(first) if first.kind == "labels" else first.keys
        pairs = sorted(keys.items(), key=(lambda pair: pair[1]) if first.kind == "labels" else None)
        if first.kind == "numbers":
            return self._halved(key, [(k, values[case]) for k, case in pairs], values[-1])
        branches = [
            (_joined(key, _is_among([literal(k) for k, _ in group])), values[case])
            for case, group in itertools.groupby(pairs, lambda pair: pair[1])
        ]
        return _case("CASE", branches, values[-1])

    def _halved(self, key: Lines, pairs: list[tuple[float, Lines]], otherwise: Lines) -> Lines:
        """Write a binary search, since a database tries the branches of a CASE one by one."""
        literal, middle = self.dialect.literal, len(pairs) // 2
        if len(pairs) <= _RUN:
            return _case(_joined("CASE ", key), [([literal(k)], v) for k, v in pairs], otherwise)
        low, high = (
            self._halved(key, half, otherwise) for half in (pairs[:middle], pairs[middle:])
        )
        return _case("CASE", [(_joined(key, f" < {literal(pairs[middle][0])}"), low)], high)


_FORMS = {
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "equal": "{0} = {1}",
    "is_missing": "{0} IS NULL",
    "both": "({0} AND {1})",
    "divide": "({0} / {1})",
    "filled": "COALESCE({0}, {1})",
    "power": "POWER(CAST({0} AS DOUBLE), {1})",
    "sqrt": "SQRT({0})",
    "exp": "EXP({0})",
    "log": "LN({0})",
    "sin": "SIN({0})",
    "floor": "FLOOR({0})",
    "absolute": "ABS({0})",
}


def _product(parts: Sequence[Lines]) -> Lines:
    kept = [part for part in parts if part != ["1.0"]] or [["1.0"]]
    return _joined(kept[0], *(_joined(" * ", part) for part in kept[1:]))


def _is_among(literals: list[str]) -> str:
    return f" = {literals[0]}" if len(literals) == 1 else f" IN ({', '.join(literals)})"


def _case(opening: str | Lines, branches: Sequence[tuple[Lines, Lines]], otherwise: Lines) -> Lines:
    items = [_joined("WHEN ", test, " THEN ", value) for test, value in branches]
    items += [_joined("ELSE ", otherwise)] if otherwise != ["NULL"] else []
    *before, start = _joined(opening)
    return [*before, *_block(start, items, "END")] if branches else otherwise


def _select(columns: Sequence[Lines], source: str, hint: str = "") -> Lines:
    items = [*(_joined(column, ",") for column in columns[:-1]), columns[-1]]
    return [f"SELECT{hint}", *(f"  {line}" for item in items for line in item), f"FROM {source}"]


def _as_compared(cases: Cases) -> dict[str, int]:
    """Return each label's case, under every form that TRIM, and perhaps LOWER, can leave it in."""
    if cases.of.operation == "exact_label":
        return cases.keys
    keys = {key.strip(" "): case for key, case in cases.keys.items()}
    if cases.of.operation != "any_case":
        return keys
    forms = (
        lambda key: key.translate(_ASCII_LOWER),  # SQLite changes ASCII letters alone
        lambda key: key.upper().translate(_ASCII_LOWER),
        lambda key: "".join(letter.lower()[0] for letter in key),  # DuckDB goes letter by letter
        str.lower,
    )
    return {form(key): case for form in forms for key, case in keys.items()}
