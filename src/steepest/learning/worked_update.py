"""One update as it is laid out for a learner, whether the engine made it or their own code did."""

from __future__ import annotations

import html
import textwrap
from dataclasses import dataclass, field

import numpy as np

from steepest.families.base import Array, Family, Formulas
from steepest.text import aligned, for_terminal, html_table, number, printable

MOST_ROWS, MOST_TERMS = 6, 12  # No more than this many rows and terms are shown.
Section = tuple[str, str, list[list[str]]]  # A section has a heading, some words and a table.


@dataclass(frozen=True, repr=False)
class Explanation:
    """One update of gradient descent is worked out here. Print it, or read its arrays.

    `weights`, `gradient`, `finite_difference`, `change` and `new_weights` have an entry for each
    term and then the intercept. `scores`, `activations`, `errors` and `slopes` have one for each
    of `rows`, which are the positions of the few rows that move the weights most. `loss` and
    `new_loss` are the objective on the batch.
    """

    title: str
    step: int
    rate: float
    weights: Array
    scores: Array
    activations: Array
    errors: Array
    slopes: Array
    loss: float
    gradient: Array
    finite_difference: Array
    change: Array
    new_weights: Array
    new_loss: float
    rows: Array
    _sections: list[Section] = field(default_factory=list)

    def __repr__(self) -> str:
        parts = [printable(self.title)]
        for heading, words, table in self._sections:
            parts.append(f"{heading}\n{textwrap.fill(printable(words), 100)}")
            parts += [textwrap.indent(aligned(table), "  ")] if table else []
        return for_terminal("\n\n".join(parts))

    def _repr_html_(self) -> str:
        parts = (
            f"<h4>{heading}</h4><p>{html.escape(words)}</p>{html_table(table) if table else ''}"
            for heading, words, table in self._sections
        )
        return (
            f'<div class="tex2jax_ignore"><h3>{html.escape(self.title)}</h3>{"".join(parts)}</div>'
        )


def largest(values: Array, count: int) -> Array:
    """Return the positions of the values that are largest in size, in their own order."""
    return np.sort(np.argsort(-np.abs(values), kind="stable")[:count])


def table(first: list[str], columns: dict[str, Array]) -> list[list[str]]:
    figures = ([number(value, 6) for value in values] for values in columns.values())
    return [[first[0], *columns], *map(list, zip(first[1:], *figures))]


def row_table(explanation: Explanation, heading: str, columns: dict[str, Array]) -> list[list[str]]:
    return table([heading, *(str(row + 1) for row in explanation.rows)], columns)


def forwards(
    explanation: Explanation,
    formulas: Formulas,
    y: Array,
    losses: Array,
    *,
    heading: str,
    coding: str,
    batch_rows: int,
    has_offset: bool = False,
) -> Section:
    """Return the section on scores and losses. `coding` says how any classes became numbers."""
    offset = " + offset" if has_offset else ""
    sentences = [
        f"The score is z = w·x + b{offset}, the activation is {formulas.activation}, and a row's "
        f"loss is {formulas.loss}.",
        coding,
        f"The loss of the batch is {number(explanation.loss)}.",
    ]
    if batch_rows > len(y):
        sentences.append(f"These are the {len(y)} rows that do most to move the weights.")
    columns = {
        "score z": explanation.scores,
        "activation h": explanation.activations,
        "y": y,
        "error h − y": explanation.errors,
        "loss": losses,
    }
    words = " ".join(filter(None, sentences))
    return "1. Forwards", words, row_table(explanation, heading, columns)


def backwards(
    explanation: Explanation,
    formulas: Formulas,
    through: Array,
    X: Array,
    names: list[str],
    heading: str,
) -> Section:
    """Return the section on the chain rule. `through` is ∂h/∂z for each row."""
    words = (
        f"By the chain rule, ∂loss/∂w = ∂loss/∂h · ∂h/∂z · ∂z/∂w. Here ∂loss/∂h = {formulas.outer} "
        f"and ∂h/∂z = {formulas.inner}; their product is the slope. ∂z/∂w is the weight's own x, "
        "and 1 for the intercept, so each row's share of the gradient is slope·x."
    )
    with np.errstate(divide="ignore", invalid="ignore"):  # A saturated sigmoid has no slope left.
        outer = explanation.slopes / through
    columns = {"∂loss/∂h": outer, "∂h/∂z": through, "slope": explanation.slopes}
    for name, x in zip(names, X.T[:2]):
        columns |= {f"x: {name}": x, f"slope·{name}": explanation.slopes * x}
    return "2. Backwards", words, row_table(explanation, heading, columns)


def gradient(
    explanation: Explanation,
    family: Family,
    names: list[str],
    places: Array,
    reduction: str,
    has_ridge: bool = False,
) -> Section:
    words = f"It is the {reduction} of slope·x over the batch"
    if has_ridge:
        words += ", plus the L2 penalty's"
    words += ". To check it, nudge the weight by ±ε and take (loss(w + ε) − loss(w − ε))/2ε."
    if not family.is_smooth and not explanation.scores.all():
        words += " The loss has a corner at z = 0, where that gives the mean of its two slopes."
    if len(explanation.weights) > MOST_TERMS + 1:
        words += f" These are the {MOST_TERMS} terms that move most."
    columns = {
        "gradient": explanation.gradient[places],
        "finite difference": explanation.finite_difference[places],
    }
    return "3. The gradient", words, table(["term", *names], columns)
