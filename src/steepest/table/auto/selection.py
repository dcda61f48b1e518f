"""Chooses the surfaces to add to an additive model.

From a shortlist, they are taken one at a time by how much they would raise the marginal likelihood,
given the model and those already taken.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from steepest.data.block import Array, Block
from steepest.data.storages.base import Storage
from steepest.fitting.factor import Factor
from steepest.fitting.objective.block_products import cross_products, summed_squares
from steepest.fitting.objective.blocks import TermBlock
from steepest.fitting.reml import Reml
from steepest.formula.additive import AdditiveEncoder
from steepest.formula.terms.grids import GRIDS
from steepest.table.auto.crossing import AxisOf, Crossing, with_crossings
from steepest.table.auto.shortlist import Shortlist

_MOST_TAKEN = 10  # in one round
_USED_UP = 0.15  # the share of its shapes, in degrees of freedom, past which a finer grid is tried
# A third column or a finer grid is slow to fit and harder to read, so it must cut the loss by this
# share, and there are only so many of each.
_WORTHWHILE, _MOST_TRIPLES, _MOST_FINE = 0.0015, 8, 6
_MOST_SCORES = 4  # with more classes, those with the most left to explain stand for the others


@dataclass
class _Candidate:
    crossing: Crossing
    block: TermBlock
    threshold: float
    # Each of these has an entry for each score, given the model and the surfaces taken so far.
    scores: list[Array]
    matrices: list[Array]
    throughs: list[Array]  # its cross-products with those, whitened

    def gain(self) -> tuple[float, float]:
        """Return twice the rise in the log marginal likelihood, and the penalty that gives it."""
        parts = [linalg.eigh(matrix, driver="evd") for matrix in self.matrices]
        values = np.maximum(np.concatenate([eigen[0] for eigen in parts]), 0)[:, None]
        turned = np.concatenate([score @ eigen[1] for score, eigen in zip(self.scores, parts)])
        penalties = max(values.max(), 1e-300) * np.geomspace(1e-5, 10, 25)
        gains = (turned[:, None] ** 2 / (values + penalties) - np.log1p(values / penalties)).sum(
            axis=0
        )
        return float(gains.max()), float(penalties[gains.argmax()])


class Selection:
    def __init__(
        self, places: Sequence[int], axis_of: AxisOf, parsed: Block, counts_copies: bool
    ) -> None:
        """Prepare to search among the parsed columns at these places."""
        self.axis_of, self.parsed = axis_of, parsed
        # The copies of a row pull apart, so the sum of their squares is the row's over its count.
        self.copies = parsed.weights if counts_copies else np.ones(len(parsed))
        self.shortlist = Shortlist(places, axis_of, parsed, self.copies)
        self.is_wary = False  # whether the columns alone did no better than noise would

    def _threshold(self, crossing: Crossing, fit: Reml) -> float:
        """Return the least gain, in twice the log likelihood, for which a surface is taken."""
        chance = self.shortlist.threshold(len(crossing.places))
        chance = 2 * chance + 6 if self.is_wary else chance
        is_costly = crossing.k or len(crossing.places) > 2
        return max(chance, _WORTHWHILE * 2 * fit.summed_loss / fit.dispersion if is_costly else 0)

    def _finer(self, fit: Reml, taken: Sequence[Crossing]) -> list[Crossing]:
        """Return a fine grid for each surface that has used up the freedom of the usual one."""
        freedoms, scores = fit.by_term(), max(1, len(fit.weights) - 1)
        titles = with_crossings(AdditiveEncoder(), self.axis_of, taken).members
        finer = []
        for title, crossing in sorted(zip(titles, taken), key=lambda pair: -freedoms[pair[0]]):
            grids = GRIDS[len(crossing.places)]
            if not crossing.k and freedoms[title] > _USED_UP * grids.usual.shapes * scores:
                finer.append(crossing._replace(k=grids.fine.knots))
        return finer[: _MOST_FINE - sum(crossing.k > 0 for crossing in taken)]

    def next_crossings(
        self, fit: Reml, block: Block, taken: Sequence[Crossing]
    ) -> dict[Crossing, float]:
        """Return the next surfaces to add or refine, each with a variance to start from.

        `block` holds the same rows as `parsed`, as `fit` sees them.
        """
        family = fit.family
        scores = block.scores(fit.objective.for_blocks(fit.weights))
        pulls = -family.slopes(scores, block.y) * block.weights[:, None] / math.sqrt(fit.dispersion)
        bends = family.own_curvatures(scores, block.y) * block.weights[:, None]
        chosen = np.argsort(-bends.sum(axis=0))[:_MOST_SCORES]
        pulls = np.ascontiguousarray(pulls.T[chosen])
        bends = np.ascontiguousarray(bends.T[chosen])
        known = [crossing.places for crossing in taken]
        listed = list(map(Crossing, self.shortlist.pairs(pulls, bends, known)))
        if sum(len(places) > 2 for places in known) < _MOST_TRIPLES:
            listed += map(Crossing, self.shortlist.triples(pulls, bends, known))
        listed += self._finer(fit, taken)
        if not listed:
            return {}
        encoder = with_crossings(AdditiveEncoder(), self.axis_of, listed)
        X = encoder.encode(self.parsed)
        candidates = [
            _Candidate(crossing, block, self._threshold(crossing, fit), [], [], [])
            for crossing, block in zip(listed, encoder.blocks)
        ]
        # The fit's own Hessians are a step old. Taken from the candidates' newer ones, they could
        # leave a negative curvature, which would pass for a great gain.
        hessians = fit.matrices if family.is_quadratic else fit.objective.hessians(fit.weights)
        precision = fit.objective.precision.copy()
        precision[fit.layout.levels] = np.inf  # only the factored terms are conditioned on
        for k, pull, bend in zip(chosen, pulls, bends):
            factor = Factor(hessians[k], precision)
            _condition(candidates, X, fit, factor, block.X, pull, pull**2 / self.copies, bend)
        return self._forward(candidates, X, bends)

    def _forward(
        self, candidates: list[_Candidate], X: Storage, bends: Array
    ) -> dict[Crossing, float]:
        taken: dict[Crossing, float] = {}
        while len(taken) < _MOST_TAKEN:
            margins = []
            for candidate in candidates:
                gain, penalty = candidate.gain()
                if gain > candidate.threshold:
                    margins.append((gain - candidate.threshold, penalty, candidate))
            if not margins:
                break
            _, penalty, best = max(margins, key=lambda margin: margin[0])
            taken[best.crossing] = 1 / penalty
            candidates = [candidate for *_, candidate in margins if candidate is not best]
            for k, bend in enumerate(bends if candidates else ()):
                _allow_for(
                    best,
                    penalty,
                    k,
                    candidates,
                    cross_products(
                        X, [best.block], X, [candidate.block for candidate in candidates], bend
                    ),
                )
        return taken


def _parts(candidates: Sequence[_Candidate], matrix: Array) -> list[Array]:
    return np.hsplit(matrix, np.cumsum([candidate.block.size for candidate in candidates[:-1]]))


def _condition(
    candidates: list[_Candidate],
    X: Storage,
    fit: Reml,
    factor: Factor,
    model: Storage,
    pull: Array,
    squared_pull: Array,
    bend: Array,
) -> None:
    """Give each candidate its score and its matrix for one more score, given the model."""
    layout = fit.layout
    blocks = [candidate.block for candidate in candidates]
    sums, ones = X.transposed_times(np.column_stack([pull, bend])).T
    across = np.vstack(
        [
            cross_products(model, layout.factored, X, blocks, bend),
            np.concatenate([block.reduced(ones[block.columns]) for block in blocks]),
        ]
    )
    # The intercept is the last coordinate, and so is the last row here.
    through = linalg.solve_triangular(
        factor.lower,
        across[np.minimum(factor.active, len(across) - 1)],
        lower=True,
        check_finite=False,
    )
    # The residuals may be larger just where a surface is, which must not pass for an effect.
    observed, expected = summed_squares(X, np.column_stack([squared_pull, bend])).T
    for candidate, through_model in zip(candidates, _parts(candidates, through)):
        block = candidate.block
        assert block.mixing is not None
        sizes = (block.mixing**2).sum(axis=1)
        excess = max(
            1.0, sizes @ observed[block.columns] / max(sizes @ expected[block.columns], 1e-300)
        )
        candidate.scores.append(block.reduced(sums[block.columns]) / math.sqrt(excess))
        candidate.matrices.append(
            cross_products(X, [block], X, [block], bend) - through_model.T @ through_model
        )
        candidate.throughs.append(through_model)


def _allow_for(
    best: _Candidate, penalty: float, k: int, others: list[_Candidate], across: Array
) -> None:
    values, vectors = linalg.eigh(best.matrices[k], driver="evd")
    whitened = (vectors / np.sqrt(np.maximum(values, 0) + penalty)).T
    score = whitened @ best.scores[k]
    for candidate, part in zip(others, _parts(others, across)):
        through_best = whitened @ (part - best.throughs[k].T @ candidate.throughs[k])
        candidate.scores[k], candidate.matrices[k] = (
            candidate.scores[k] - score @ through_best,
            candidate.matrices[k] - through_best.T @ through_best,
        )
        candidate.throughs[k] = np.vstack([candidate.throughs[k], through_best])
