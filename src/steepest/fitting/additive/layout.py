"""The coordinates u of an additive model, and how each is solved for.

First come the intercept and the terms that are solved for together, by one factorisation. The
largest column of labels follows: its own block is diagonal, so it is eliminated exactly. Last come
text and any other labels with very many levels, which are left to conjugate gradients.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from steepest.data.block import Array
from steepest.errors import InputError
from steepest.fitting.additive.products import Span

MAX_FACTORED = 10_000  # coordinates
_FEWEST_APART = 200  # levels
_MOST_FACTORED = 1500  # levels, besides those of the largest column
_MOST_ELIMINATED = 2e7  # levels times the factored coordinates
FREE = -1


class Layout:
    def __init__(self, spans: Sequence[Span]) -> None:
        self.width = spans[-1].columns.stop if spans else 0
        labels = [s for s in spans if s.mixing is None and s.sizes and not s.is_text]
        labels = sorted((s for s in labels if s.size > _FEWEST_APART), key=lambda s: -s.size)
        totals = np.cumsum([s.size for s in labels[:0:-1]])[::-1]
        apart = [
            *labels[:1],
            *(s for s, total in zip(labels[1:], totals) if total > _MOST_FACTORED),
        ]
        apart += [s for s in spans if s.is_text]
        self.factored = [s for s in spans if all(s is not other for other in apart)]
        self.n_factored = 1 + sum(s.size for s in self.factored)
        if self.n_factored > MAX_FACTORED:
            raise InputError(
                f"The curves and ordinary terms have over {MAX_FACTORED:,} coefficients, which is "
                "the limit. Use fewer columns, or re() for labels."
            )
        self.eliminated = [s for s in labels[:1] if s.size * self.n_factored <= _MOST_ELIMINATED]
        self.n_exact = self.n_factored + sum(s.size for s in self.eliminated)
        self.spans = [*self.factored, *apart]
        self.starts = np.cumsum([1, *(s.size for s in self.spans)])
        self.size = int(self.starts[-1])

        # A component is a run of coordinates that share a variance.
        self.components = [(s.title, k) for s in self.spans for k in range(len(s.sizes))]
        numbers = iter(range(len(self.components)))
        span_components = (
            np.repeat([next(numbers) for _ in s.sizes] or [FREE], s.sizes or s.size)
            for s in self.spans
        )
        self.component = np.concatenate([[FREE], *span_components]).astype(np.intp)
        self.is_free = self.component == FREE
        self.is_text = np.array([s.is_text for s in self.spans for _ in s.sizes], bool)
        self.is_shape = np.repeat(
            [False, *(s.mixing is not None for s in self.spans)], np.diff(self.starts, prepend=0)
        )

    def to_weights(self, u: Array) -> Array:
        """Turn coordinates into weights for the columns of X, ending in the intercept.

        Both have a row for each score.
        """
        weights = np.empty((len(u), self.width + 1))
        weights[:, -1] = u[:, 0]
        for span, start in zip(self.spans, self.starts):
            coordinates = u[:, start : start + span.size]
            weights[:, span.columns] = (
                coordinates if span.mixing is None else coordinates @ span.mixing.T
            )
        return weights

    def from_gradient(self, gradient: Array) -> Array:
        """Turn a gradient in the weights into one in u, by the transpose of `to_weights`."""
        return np.vstack(
            [gradient[:, -1], *(s.reduced(gradient[:, s.columns].T) for s in self.spans)]
        ).T

    def by_component(self, values: Array) -> Array:
        """Sum the values over the coordinates of each component, and over the scores."""
        return np.bincount(self.component + 1, values.sum(axis=0), len(self.components) + 1)[1:]

    @property
    def free_columns(self) -> Array:
        """Return the place in the weights of each coordinate that has no penalty."""
        free = (np.arange(s.columns.start, s.columns.stop) for s in self.spans if not s.sizes)
        return np.concatenate([[self.width], *free]).astype(np.intp)
