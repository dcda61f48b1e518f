"""Tests equations in the coefficients' names, such as `dose=high = 2 * dose=low`."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

import numpy as np
from scipy import special

from steepest.data.block import Array
from steepest.errors import InputError, listing, nearest
from steepest.inference.hypotheses import Test, wald
from steepest.reading.expressions import evaluate, require_known
from steepest.reading.syntax import Node, parse, quoted
from steepest.table.questions.coefficients import Reported
from steepest.text import for_terminal, number, printable, with_error

_FLAG = "--hypothesis"


@dataclass(frozen=True)
class Hypothesis:
    """Wald's test of some equations. It is an F test where a variance was estimated.

    A single equation also has the `estimate` of its left side less its right, with an interval.
    """

    text: str
    statistic: float
    df: int
    p: float
    residual_df: float | None = None  # of an F test
    estimate: float | None = None
    std_error: float | None = None
    low: float | None = None
    high: float | None = None
    level: float = 0.95

    def __repr__(self) -> str:
        name = f"F({self.df}, {self.residual_df:.6g})" if self.residual_df else f"chi²({self.df})"
        p = "< 1e-300" if self.p == 0 else f"= {number(self.p, 2)}"
        lines = [
            f"Hypothesis: {printable(self.text)}",
            f"Wald's test: {name} = {number(self.statistic, 4)}, p {p}.",
        ]
        if self.std_error is not None:
            figures = (self.estimate, self.std_error, self.low, self.high)
            estimate, error, low, high = (with_error(value, self.std_error) for value in figures)
            lines.append(
                f"The left side less the right is {estimate}, with a standard error of {error} "
                f"({self.level * 100:g}% from {low} to {high})."
            )
        return for_terminal("\n".join(lines))


def test_of(reported: Reported, text: str, level: float) -> Hypothesis:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f'{_FLAG} must be equations as text, such as "a = 2 * b".')
    tree = parse(f"c({_with_names_quoted(text, reported)})", _FLAG)
    rows = np.vstack([_equations(part, reported) for part in tree.parts])
    rows = rows[rows.any(axis=1)]
    if not len(rows) or not rows[:, :-1].any(axis=1).all():
        raise InputError(f"Each equation of {_FLAG} must say something about a coefficient.")

    is_used = np.asarray(rows[:, :-1].any(axis=0))
    used = [name for name, is_in in zip(reported.names, is_used) if is_in]
    if lacking := [name for name in used if name not in reported.with_errors]:
        raise InputError(f"{listing(lacking)} has no standard error, so it cannot be tested.")
    if unsafe := [name for name in used if name in reported.saved.scores[0].withheld]:
        raise InputError(f"Wald's test would mislead for {listing(unsafe)}. Read its own interval.")
    values = rows[:, :-1] @ reported.values + rows[:, -1]
    root = rows[:, :-1][:, is_used] @ reported.root(used)
    chi_squared, df = wald(values, root)
    scaled = rows / np.linalg.norm(rows[:, :-1], axis=1, keepdims=True)
    if np.linalg.matrix_rank(scaled) > (rank := np.linalg.matrix_rank(scaled[:, :-1])):
        raise InputError(f"The equations of {_FLAG} contradict each other. Leave one out.")
    if df < rank or math.isnan(chi_squared):
        raise InputError(
            f"The standard errors can test only {df} of these equations at once, as they come "
            "from few clusters, or the coefficients are tied. Test fewer."
        )

    freedom = min(map(reported.freedom_of, used))
    test = Test.of(chi_squared, df, freedom)
    figures: tuple[float, ...] = ()
    if len(rows) == 1:
        error = float(np.linalg.norm(root))
        estimate, reach = float(values[0]), float(special.stdtrit(freedom, (1 + level) / 2) * error)
        figures = (estimate, error, estimate - reach, estimate + reach)
    named = dict(zip(("estimate", "std_error", "low", "high"), figures))
    residual_df = None if math.isinf(freedom) else freedom
    return Hypothesis(text, test.statistic, test.df, test.p, residual_df, level=level, **named)


def _with_names_quoted(text: str, reported: Reported) -> str:
    """Put backticks round each term's name, so that one such as `town=Oak` reads as a name."""
    names = [*reported.names, *reported.by_term]
    names = sorted((name for name in names if name.split()[0] in text or "(" in name), key=len)[
        ::-1
    ]
    # Spaces within a call, as in I(x ^ 2), make no difference.
    patterns = [
        r"\s*".join(map(re.escape, name.replace(" ", ""))) if "(" in name else re.escape(name)
        for name in names
    ]
    known = "|".join(f"({pattern})" for pattern in patterns) or "(?!)"

    def spelt(match: re.Match[str]) -> str:
        if match.lastindex:
            return quoted(names[match.lastindex - 1])
        return {"=": "==", ";": ","}.get(match[0], match[0])

    text = re.sub(r"\(Intercept\)", "intercept", text)
    return re.sub(rf"`(?:[^`]|``)+`|[<>=!]=|[=;]|(?<![\w.])(?:{known})(?![\w.])", spelt, text)


def _equations(node: Node, reported: Reported) -> Array:
    """Return a row for each equation: each coefficient's multiple, then a constant, adding to 0."""
    node = node.bare
    if node.is_operator("&"):
        return np.vstack([_equations(part, reported) for part in node.parts])
    if node.is_operator("<", ">", "<=", ">=", "!="):
        raise InputError(
            f"{_FLAG} tests equations, so write = for {node.value}. The estimate's sign then says "
            "which side is larger."
        )
    if not node.is_operator("=="):
        return _multiples(node, reported)
    left, right = (_multiples(part, reported) for part in node.parts)
    if min(len(left), len(right)) > 1 and len(left) != len(right):
        raise InputError(f"The two sides of {node.written!r} have unequal numbers of coefficients.")
    return np.asarray(left - right)


def _multiples(node: Node, reported: Reported) -> Array:
    """Return a linear expression in that form. A whole term's name gives each of its levels."""
    node, size = node.bare, len(reported.names) + 1
    if node.kind == "name":
        places = reported.places_of(node.value)
        if not places:
            raise InputError(
                f"The model has no coefficient {node.value!r}. "
                + nearest(node.value, reported.names, "Its coefficients")
            )
        rows = np.zeros((len(places), size))
        rows[np.arange(len(places)), places] = 1
        return rows
    if not node.columns:
        require_known(node)
        return np.append(np.zeros(size - 1), evaluate(node, NotImplemented))[None]

    if node.kind == "sum" or node.is_operator("+", "-"):
        parts = [_multiples(part, reported) for part in node.parts]
        if len({len(part) for part in parts} - {1}) <= 1:
            return np.asarray(sum(p if s == "+" else -p for s, p in zip(node.value, parts)))
    elif node.is_operator("*", "/"):
        left, right = (_multiples(part, reported) for part in node.parts)
        if not node.parts[1].columns and (node.value == "*" or right[0, -1]):
            return np.asarray(left * right[0, -1] if node.value == "*" else left / right[0, -1])
        if not node.parts[0].columns and node.value == "*":
            return np.asarray(right * left[0, -1])
    elif node.kind == "call" or node.is_operator(":"):
        raise InputError(
            f"The model has no coefficient {node.written!r}. "
            + nearest(node.written, reported.names, "Its coefficients")
        )
    raise InputError(
        f"{node.written!r} is not a sum of multiples of coefficients. For a ratio, write "
        "a = 2 * b in place of a / b = 2."
    )
