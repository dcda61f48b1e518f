"""Standard errors beside random effects, and the uncertainty of each group's own effects."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.keys import KeyedSums
from steepest.fitting.factor import Factor
from steepest.fitting.mixed.model import Mixed
from steepest.fitting.objective.blocks import TermBlock
from steepest.inference.clusters import Clustered, Grouping, hashes_of
from steepest.inference.covariance import Covariance, square_root
from steepest.inference.penalised import BlockInformation, Posterior
from steepest.inference.sandwich import Meat, Sandwich

_MOST_KEPT = 10_000_000  # numbers, in the root that a model file holds


@dataclass(frozen=True)
class MixedPosterior(Posterior):
    """Its whole root has only the part of the groups' effects that moves with the other weights.

    The rest is each group's own, and is in `MixedInformation.conditional_covariances`.
    """

    def _loadings(self) -> tuple[Array, Array]:
        assert self.hessian
        layout, factor = self.hessian.objective.layout, self.hessian.factors[0]
        is_other = ~layout.is_random[layout.dense] & np.isin(layout.dense, factor.active)
        inverse = factor.inverse_parts()
        columns = np.zeros((layout.size, is_other.sum()))
        columns[layout.dense], columns[layout.levels] = (
            inverse.dense[:, is_other],
            inverse.across[:, is_other],
        )
        root = square_root(inverse.dense[np.ix_(is_other, is_other)])
        lengths = np.linalg.norm(root, axis=1)
        return columns / lengths @ np.linalg.pinv(root / lengths[:, None]).T, np.zeros(layout.size)

    def for_intervals(self) -> tuple[Covariance, bool]:
        assert self.hessian
        layout = self.hessian.objective.layout
        if len(self.root) * np.count_nonzero(~layout.is_random) > _MOST_KEPT:
            return super().for_intervals()
        root = self._whole()[0]
        # The root has spare columns, which a rotation brings together.
        lengths = np.linalg.norm(root, axis=1, keepdims=True)
        scaled = np.divide(root, lengths, out=np.zeros(root.shape), where=lengths > 0)
        values, vectors = np.linalg.eigh(scaled.T @ scaled)
        return replace(self, root=root @ vectors[:, values >= 1e-15 * values[-1]]), True


class MixedInformation(BlockInformation):
    reml: Mixed
    posterior = MixedPosterior

    def dispersion(self, usual: float) -> float:
        return self.reml.dispersion

    @cached_property
    def _free_covariance(self) -> Array:
        return self.reml.marginal.free_covariance()

    def classical(self, dispersion: float) -> Posterior:
        return self._posterior(self._free_covariance, dispersion)

    def conditional_covariances(self) -> list[Array]:
        """Return, for each random term, the covariance of each group's effects given the weights.

        Each is indexed by [effect, effect, group], as is `condVar` in lme4.
        """
        layout, hessian = self.layout, self.hessian
        precision = np.where(layout.is_random, hessian.objective.precision, np.inf)
        inverse = Factor(hessian.matrices[0], precision).inverse_parts()
        inverse = layout.turn.transposed.around(inverse)
        return [inverse.blocks_at(own.places) * self.reml.dispersion for own in self.reml.random]

    def robust(self, sandwich: Sandwich, dispersion: float) -> tuple[Posterior, Meat]:
        """Sum the gradients of the likelihood from which the random effects are integrated out.

        Clusters that hold whole groups show their variance by themselves, and their gradient in
        the groups' effects is zero. If any way of clustering cuts across the groups, the residuals
        cannot show that variance, so the model's own is added.
        """
        layout, clusters = self.layout, []
        if isinstance(sandwich, Clustered):
            clusters = [grouping._replace(is_in_model=False) for grouping in sandwich.groupings]
            sandwich = replace(sandwich, groupings=clusters)
        inverse, is_modelled = self._inverse.copy(), layout.is_random.copy()
        rank, is_held_whole = self.rank, dict[str, bool]()
        for block, start in zip(layout.blocks, layout.starts):
            if block.grouping and block.grouping not in is_held_whole:
                holds = (self._holds(own, block) for own in clusters)
                is_held_whole[block.grouping] = bool(clusters) and all(holds)
            if is_held_whole.get(block.grouping):
                inverse[block.columns], is_modelled[start : start + block.size] = 0, False
                rank -= self.reml.freedoms[layout.component[start]]

        meat = self._meat(sandwich, inverse, rank)
        wanted = np.zeros((len(self.free), layout.size))
        wanted[np.arange(len(self.free)), self.free] = 1
        moves = np.array([self.hessian.factors[0].solve(row)[is_modelled] for row in wanted])
        modelled = moves * self.hessian.ridge[is_modelled] @ moves.T * dispersion
        untrusted = meat.untrusted
        if untrusted:  # a group's own effect lies within one cluster, but has no error to withhold
            marks = untrusted.marks & np.isin(np.arange(len(untrusted.marks)), self.reported)
            untrusted = untrusted._replace(marks=marks) if marks.any() else None
        meat = meat._replace(matrix=meat.matrix + modelled, untrusted=untrusted)
        return self._posterior(meat.matrix, dispersion), meat

    def _holds(self, clusters: Grouping, effects: TermBlock) -> bool:
        """Say whether each group lies within one of the clusters."""
        objective = self.hessian.objective
        work = partial(_clusters_by_group, clusters, effects)
        rows, sums, squares = objective.design.total(work, objective.source).sums.T
        return bool((squares * rows == sums**2).all())


def groups_in(effects: TermBlock, block: Block) -> Array:
    """Return the group of each encoded row, from the column of its entry for these effects."""
    _, columns, starts = block.X.buffers()
    return np.asarray(columns[starts[:-1] + effects.slots.start] - effects.columns.start, float)


def _clusters_by_group(clusters: Grouping, effects: TermBlock, block: Block) -> KeyedSums:
    block = block.counted()
    hashed = hashes_of(clusters.keys(block)) // 16
    powers = np.column_stack([np.ones(len(block)), hashed, hashed**2])
    return KeyedSums.of(groups_in(effects, block), powers)
