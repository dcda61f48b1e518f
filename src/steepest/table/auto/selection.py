"""Chooses pairs of columns to add to an additive model.

A score test of the residuals makes a shortlist. From that, pairs are taken one at a time by how
much they would raise the marginal likelihood, given the model and the pairs already taken.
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
from steepest.formula.terms.penalised import Penalised
from steepest.formula.terms.pieces import as_entries

Pair = tuple[int, int]
_SHORTLIST, _MOST_TAKEN = 30, 10
_LEAST_SIZE = 0.0  # of a score test, in standard deviations above chance
_MOST_SCORES = 4  # with more classes, those with the most left to explain stand for the others


@dataclass
class _Candidate:
    pair: Pair
    block: TermBlock
    # Each of these has an entry for each score, given the model and the pairs taken so far.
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


class PairSearch:
    def __init__(self, axes: AdditiveEncoder, parsed: Block, counts_copies: bool) -> None:
        """Prepare to search. The terms of `axes` are the columns, each as a side of a surface."""
        self.axes, self.parsed, columns = axes, parsed, []
        for term, place in zip(axes.terms, axes.places):
            assert isinstance(term, Penalised)
            entries = as_entries(term.encode(term.cells(parsed, place))[0])
            mixing = term.sorted_contrasts[0][:, : 12 if term.labels else 4].astype(np.float32)
            columns.append(
                np.einsum("ns,nsk->nk", entries.values.astype(np.float32), mixing[entries.codes])
            )
        self.shapes = np.hstack(columns)
        # The copies of a row pull apart, so the sum of their squares is the row's over its count.
        self.copies = parsed.weights if counts_copies else np.ones(len(parsed))
        self.starts = np.cumsum([0, *(shapes.shape[1] for shapes in columns[:-1])])
        count = len(axes.terms)
        self.threshold = max(math.log(count * (count - 1) / 2), 2.0) + 2

    def next_pairs(self, fit: Reml, block: Block, taken: Sequence[Pair]) -> dict[Pair, float]:
        """Return the next pairs to add, each with a variance to start from.

        `block` holds the same rows as `parsed`, as `fit` sees them.
        """
        family = fit.family
        scores = block.scores(fit.objective.for_blocks(fit.weights))
        pulls = -family.slopes(scores, block.y) * block.weights[:, None] / math.sqrt(fit.dispersion)
        bends = family.own_curvatures(scores, block.y) * block.weights[:, None]
        chosen = np.argsort(-bends.sum(axis=0))[:_MOST_SCORES]
        pulls = np.ascontiguousarray(pulls.T[chosen])
        bends = np.ascontiguousarray(bends.T[chosen])
        pairs = self._shortlist(pulls, bends, taken)
        if not pairs:
            return {}
        encoder = self.axes.with_products([[(a, False), (b, False)] for a, b in pairs])
        X = encoder.encode(self.parsed)
        candidates = [
            _Candidate(pair, block, [], [], []) for pair, block in zip(pairs, encoder.blocks)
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

    def _shortlist(self, pulls: Array, bends: Array, taken: Sequence[Pair]) -> list[Pair]:
        shapes, squares = self.shapes, self.shapes**2
        statistics = counts = np.zeros(1)
        for pull, bend in zip(pulls.astype(np.float32), bends.astype(np.float32)):
            observed = pull**2 / self.copies.astype(np.float32)
            variances = (squares * (bend + observed)[:, None]).T @ squares / 2
            is_seen = variances > 1e-6 * np.outer(*[np.sqrt(variances.diagonal())] * 2)
            sums = (shapes * pull[:, None]).T @ shapes
            statistics = statistics + np.where(is_seen, sums**2 / variances, 0)
            counts = counts + is_seen
        statistics, counts = (
            np.add.reduceat(np.add.reduceat(by_shape, self.starts, 0), self.starts, 1)
            for by_shape in (statistics, counts)
        )
        sizes = np.triu((statistics - counts) / np.sqrt(2 * np.maximum(counts, 1)), 1)
        for pair in taken:
            sizes[pair] = 0
        best = np.argsort(-sizes, None, "stable")[:_SHORTLIST]
        return [divmod(int(k), len(sizes)) for k in best if sizes.flat[k] > _LEAST_SIZE]

    def _forward(self, candidates: list[_Candidate], X: Storage, bends: Array) -> dict[Pair, float]:
        taken: dict[Pair, float] = {}
        while len(taken) < _MOST_TAKEN:
            gains = [(*candidate.gain(), candidate) for candidate in candidates]
            gains = [gain for gain in gains if gain[0] > self.threshold]
            if not gains:
                break
            _, penalty, best = max(gains, key=lambda gain: gain[0])
            taken[best.pair], candidates = (
                1 / penalty,
                [gain[2] for gain in gains if gain[2] is not best],
            )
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
    # The residuals may be larger just where a pair is, which must not pass for an effect.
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
