"""The objective of a family whose loss is of all the rows together, such as Cox's.

The rows are gathered once into a single block, in the order that the likelihood wants, and each
column is measured from its mean within a stratum. That changes no comparison between rows, and
it leaves a column of zeros wherever the strata determine one.

No loss depends on the intercept, so it stays at zero, with a curvature of 1 to hold it there.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, cast
from weakref import WeakKeyDictionary

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import NARROW, Design
from steepest.data.source import MemorySource, Source
from steepest.data.storages.dense import Dense
from steepest.errors import InputError, listing
from steepest.families.base import Family
from steepest.families.joint import JointFamily, Likelihood, Point
from steepest.families.metrics import Tally
from steepest.fitting.factor import BlockedMatrix
from steepest.fitting.objective.geometry import Geometry, geometry_of, plain_geometry
from steepest.fitting.objective.objective import Evaluation, Objective, Penalty
from steepest.fitting.objective.terms import TermObjective

_MOST_VALUES = 500_000_000  # of X, which is made dense
_ROWS_AT_ONCE = 8192
_NEARLY_PERFECT = 0.1  # of the null model's loss, below which every row may be separated


class _OneBlock(MemorySource):
    def spans(self) -> list[tuple[int, int]]:
        return [(0, self.n_rows)]


@dataclass
class JointRows:
    """The rows of one design, with the latest point at which their loss was worked out."""

    likelihood: Likelihood
    block: Block
    design: Design  # of that block, for the rank of its columns
    means: Array  # that were taken from the columns, with a row for each stratum
    latest: dict[bytes, Point] = field(default_factory=dict)
    latest_hessian: dict[bytes, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, design: Design, family: JointFamily) -> JointRows:
        from steepest.kernels.risk_sets import centre_strata, place_rows

        whole = _gathered(design, family.title)
        likelihood = family.likelihood(whole)
        if not len(likelihood.order):
            raise InputError(family.why_nothing_to_compare)
        block, starts = replace(whole, X=Dense(np.empty((len(whole), 0)))), likelihood.starts
        block = block[likelihood.order]
        X, places = np.empty((len(block), design.width)), np.full(len(whole), -1)
        places[likelihood.order] = np.arange(len(block))
        for start in range(0, len(whole), _ROWS_AT_ONCE):
            run = slice(start, start + _ROWS_AT_ONCE)
            place_rows(np.asarray(whole.X.rows(run).dense(), np.float64), places[run], X)

        means = np.empty((len(starts), X.shape[1]))
        centre_strata(np.append(starts, len(X)), X, means)
        block = replace(block, X=Dense(X))

        source = MemorySource(block, design.source.n_jobs)
        within = Design(source, names=design.names).with_moments()
        # The columns' rounding errors are still those of their own sizes, and not of these.
        mean, variance = design.spread()
        spread = within.spread()[1]
        is_rounding = spread < (4 * design.input_precision()) ** 2 * (mean**2 + variance)
        if (is_rounding & (spread > 0)).any():
            X[:, is_rounding] = 0
            within = Design(source, names=design.names)
        return cls(likelihood, block, within, means)

    def at(self, slopes: Array) -> Point:
        key = slopes.tobytes()
        if key not in self.latest:
            scores = self.block.scores(np.append(slopes, 0.0)[None])[:, 0]
            self.latest = {key: self.likelihood.at(scores)}
        return self.latest[key]

    def hessian(self, slopes: Array) -> Array:
        key = slopes.tobytes()
        if key not in self.latest_hessian:
            self.latest_hessian = {key: self.at(slopes).hessian(self.block.X.dense())}
        return self.latest_hessian[key]

    @cached_property
    def null_value(self) -> float:
        return self.at(np.zeros(self.design.width)).value


_known_rows: WeakKeyDictionary[Source, dict[str, JointRows]] = WeakKeyDictionary()


def _gathered(design: Design, title: str) -> Block:
    if design.width >= NARROW or design.width * design.source.n_rows > _MOST_VALUES:
        raise InputError(
            f"{title} takes under {NARROW:,} coefficients, and at most {_MOST_VALUES:,} rows times "
            "coefficients. Use fewer terms or levels."
        )
    whole = design.source.whole()
    if whole is None:
        raise InputError(
            f"{title} compares rows with each other, so it needs them all in this machine's "
            "memory, and cannot stream them. Raise --memory, or leave out --scheduler or Dask."
        )
    return whole.in_floats()


class JointObjective(Objective):
    family: JointFamily
    # Most of Cox's loss is the log of the number at risk, which no weights can remove.
    wanted_gap = 1e-12

    def __init__(
        self, design: Design, family: Family, penalty: Penalty, fit_intercept: bool
    ) -> None:
        super().__init__(design, family, penalty, True)
        known = _known_rows.setdefault(design.source, {})
        if family.title not in known:
            known[family.title] = JointRows.of(design.with_moments(), self.family)
        self.rows = known[family.title]
        self.design = design.with_moments()
        self.family, self.source = self.family.on(self.rows.likelihood), _OneBlock(self.rows.block)
        if self.family.is_relative:
            self.centre = self.shift = self.design.spread()[0]

    def centred(self, centre: Array, variance: Array) -> Self:
        return self

    def from_user(self, weights: Array) -> Array:
        return np.column_stack([weights[:, :-1], np.zeros(1)])

    @property
    def curvature_scale(self) -> float:
        return self.family.typical_curvature(self.design.targets)

    @cached_property
    def geometry(self) -> Geometry:
        within, l2 = self.rows.design, self.l2[:-1]
        geometry = geometry_of(within, True, l2) if l2.any() else plain_geometry(within, True)
        return replace(geometry, centre=self.centre)

    def point(self, weights: Array) -> Point:
        """Return the likelihood at these weights of the columns, whatever their intercept."""
        return self.rows.at(weights[0, :-1])

    def thresholds(self, weights: Array) -> tuple[float, ...]:
        at_mean = self.point(weights).thresholds
        return tuple((at_mean + self.rows.means[0] @ weights[0, :-1]).tolist())

    def known_tally(self, weights: Array) -> Tally | None:
        scores = self.rows.block.scores(self.from_user(weights))[:, 0]
        losses = self.point(weights).value, self.rows.null_value
        return self.family.tally_of_bound(scores, *losses, self.design.targets)

    @cached_property
    def null_value(self) -> float:
        return self.rows.null_value / self.design.targets.weight

    def measure(self, weights: Array) -> Evaluation:
        return self.evaluate(weights, with_gradient=False)

    def mean_loss(self, weights: Array, with_gradient: bool = True) -> Evaluation:
        plain, total = self.for_blocks(weights), self.design.targets.weight
        null_value, point = self.rows.null_value, self.point(plain)
        self.design.passes.count += 1
        gradient = np.zeros((int(with_gradient), plain.shape[1]))
        if with_gradient and np.isfinite(point.value):
            gradient[0, :-1] = self.rows.block.X.transposed_times(point.slopes) / total
        mistakes = -1
        if point.value < _NEARLY_PERFECT * null_value and self._ranks_perfectly(plain):
            mistakes = 0
        return Evaluation(point.value / total, gradient, mistakes)

    def _ranks_perfectly(self, weights: Array) -> bool:
        """Say whether no row has a rival that outranks it, so that larger weights always gain."""
        block = self.rows.block
        gains = self.family.gains(block.X.scores(weights), block.y)
        return bool(gains.min() >= 0 and gains.max() > 0)

    def summed_hessian(
        self, weights: Array, columns: Array | None = None, basis: Array | None = None
    ) -> Array:
        plain, X = self.for_blocks(weights), self.rows.block.X.dense()
        self.design.passes.count += 1
        if columns is None and basis is None:
            matrix = self.rows.hessian(plain[0, :-1])
            if not plain.any():
                self._require_comparisons(matrix)
        else:
            X = X if columns is None else X[:, columns]
            matrix = self.point(plain).hessian(X if basis is None else X @ basis)
        matrix = np.pad(matrix, (0, 1))
        matrix[-1, -1] = self.design.targets.weight
        return matrix

    def _require_comparisons(self, hessian: Array) -> None:
        scatter = self.rows.design.spread()[1] * self.rows.design.targets.weight
        if len(flat := np.flatnonzero((hessian.diagonal() < 1e-11 * scatter) & (scatter > 0))):
            names = listing(self.design.names[j] for j in flat)
            raise InputError(
                f"No event has rows at risk that differ in {names}, so nothing shows its effect. "
                "The baseline hazard already holds any function of time alone. Leave it out, or "
                "cross it with another column."
            )


class JointTermObjective(TermObjective, JointObjective):
    """The same for term blocks, such as curves. They are all factored together."""

    def __init__(
        self, design: Design, family: Family, penalty: Penalty, fit_intercept: bool
    ) -> None:
        assert penalty.ridges
        self.layout = layout = penalty.ridges.layout
        if len(layout.dense) < layout.size:
            raise InputError(
                f"{family.title} couples every level with every other, so it takes no text() and "
                "no re() of over 200 levels. To allow for groups, pass --cluster."
            )
        JointObjective.__init__(self, design, family, penalty, fit_intercept)
        self.shape = (1, layout.size)
        self._penalise(penalty.ridges.precision)

    def with_family(self, family: Family) -> Self:
        return super().with_family(cast(JointFamily, family).on(self.rows.likelihood))

    def _require_comparisons(self, hessian: Array) -> None:
        """A penalty settles a knot that no event bears on."""

    def hessians(self, weights: Array) -> list[BlockedMatrix]:
        layout = self.layout
        matrix = layout.from_gradient(layout.from_gradient(self.summed_hessian(weights)).T)
        dense, across = matrix[np.ix_(layout.dense, layout.dense)], np.empty((0, layout.size))
        return [BlockedMatrix(matrix.diagonal().copy(), layout.dense, dense, layout.levels, across)]
