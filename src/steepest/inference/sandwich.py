"""The middle of a sandwich covariance, for rows that vary unequally, in clusters, or in time."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block
from steepest.data.folds import mixed
from steepest.data.keys import KeyedSums, bits_of, combined, numbered
from steepest.data.storages.base import Form
from steepest.errors import InputError, counted
from steepest.families.base import Family
from steepest.fitting.objective.products import CentredProducts
from steepest.fitting.projection import LevelVariances
from steepest.inference.weights import Weighting
from steepest.notes import Note
from steepest.sums import merged

ROBUST_KINDS = ("HC0", "HC1", "HC2", "HC3")
MAX_LAGS = 10_000
_FEW_CLUSTERS = 30
Total = Callable[[Callable[[Block], Any]], Any]
Meat = tuple[Array, list[Array]]  # The list has the rows whose leverage is 1.


@dataclass(frozen=True)
class Gradients:
    """The gradients of each row's loss, in a basis where the summed Hessian is the identity."""

    family: Family
    weights: Array
    centre: Array
    root: Array
    weighting: Weighting
    hessian_root: Array | None = None  # of the inverse Hessian, if `root` is another basis

    @cached_property
    def form(self) -> Form:
        return Form(self.centre, self.root if self.hessian_root is None else self.hessian_root)

    def variance(self, chunk: Block, along: Array) -> Array:
        """Return xᵀH⁻¹x for each row of one of the `chunks`, or zero with several scores."""
        if len(along) > 1:
            return np.zeros(len(chunk))
        if self.hessian_root is None:
            return np.asarray((along[0] ** 2).sum(axis=1))
        return chunk.X.squared_lengths(self.form)

    def keeps_zeros_out(self, block: Block) -> bool:
        """Say whether to sum the sparse rows first, and only then change their basis."""
        return block.X.is_sparse and len(self.weights) == 1 and len(block) > 4 * len(self.root)

    def slopes(self, block: Block) -> Array:
        return self.family.slopes(block.scores(self.weights), block.y)[:, 0]

    def chunks(self, block: Block) -> Iterator[tuple[Block, Array, Array]]:
        """Yield each chunk, its rows in the basis of `root`, and their unweighted gradients."""
        roots = self.root.reshape(*self.weights.shape, self.root.shape[1])
        for chunk in block.counted().dense_chunks(self.root.shape[1]):
            along = (chunk.X.dense() - self.centre) @ roots[:, :-1] + roots[:, -1:]
            slopes = self.family.slopes(chunk.scores(self.weights), chunk.y)
            yield chunk, along, np.einsum("nk,knr->nr", slopes, along)

    def weighted(self, block: Block) -> Array:
        """Return the weighted gradients, with a row for each row of `block.counted()`."""
        parts = [gradients * chunk.weights[:, None] for chunk, _, gradients in self.chunks(block)]
        return np.concatenate([np.empty((0, self.root.shape[1])), *parts])


class Sandwich(Protocol):
    @property
    def title(self) -> str:
        """Return the words that complete "Standard errors are ..."."""

    def meat(self, gradients: Gradients, total: Total, rank: int) -> Meat: ...

    @property
    def is_plain(self) -> bool:
        """Say whether the meat is just the rows' squared gradients, times the `correction`."""
        return False

    def correction(self, count: float, rank: int) -> float:
        return 1.0

    def freedom(self, usual: float) -> float:
        """Return the degrees of freedom of the t statistics.

        This and `notes` are asked for after `meat`.
        """
        return usual

    def notes(self) -> Iterator[Note]:
        yield Note(f"Standard errors are {self.title}.")


@dataclass
class Unequal(Sandwich):
    kind: str  # one of ROBUST_KINDS
    absorbed: int = 0  # parameters
    levels: LevelVariances | None = None  # for the part of the leverage that fixed effects have

    @property
    def title(self) -> str:
        return f"robust to unequal variance ({self.kind})"

    def meat(self, gradients: Gradients, total: Total, rank: int) -> Meat:
        meat, alone = total(partial(_squares, self, gradients))
        return meat * self.correction(gradients.weighting.observations, rank + self.absorbed), alone

    @property
    def is_plain(self) -> bool:
        return self.kind in ("HC0", "HC1")

    def correction(self, count: float, rank: int) -> float:
        return count / (count - rank) if self.kind == "HC1" and count > rank else 1.0

    @property
    def power(self) -> int:
        """Return the power of one less the leverage that divides each row's squared gradient."""
        return {"HC2": 1, "HC3": 2}.get(self.kind, 0)

    def row_factors(
        self, gradients: Gradients, block: Block, variance: Array
    ) -> tuple[Array, Array]:
        """Return what each row's squared gradient is multiplied by, and the row's leverage.

        `variance` is xᵀH⁻¹x for each row of a model with one score, and otherwise zero.
        """
        leverage = copies = gradients.weighting.of_one_observation(block)
        if self.levels and block.absorbed is not None:
            variance = variance + self.levels.of(block.absorbed)
        if len(gradients.weights) == 1:
            leverage = (
                copies * gradients.family.curvatures(block.scores(gradients.weights), block.y)[:, 0]
            )
        leverage = leverage * variance
        return copies / np.maximum(1 - leverage, 1e-8) ** self.power, leverage


def _squares(sandwich: Unequal, gradients: Gradients, block: Block) -> Meat:
    if gradients.keeps_zeros_out(block):
        return _sparse_squares(sandwich, gradients, block.counted())
    meat = np.zeros((gradients.root.shape[1],) * 2)
    alone = list[Array]()
    for chunk, along, row_gradients in gradients.chunks(block):
        factors, leverage = sandwich.row_factors(gradients, chunk, gradients.variance(chunk, along))
        alone += list(along[0][leverage > 1 - 1e-8])
        meat += row_gradients.T @ (row_gradients * (chunk.weights * factors)[:, None])
    return meat, alone


def _sparse_squares(sandwich: Unequal, gradients: Gradients, block: Block) -> Meat:
    root, variance = gradients.root, block.X.squared_lengths(gradients.form)
    factors, leverage = sandwich.row_factors(gradients, block, variance)
    squares = factors * gradients.slopes(block) ** 2
    products = CentredProducts(block.X, block.weights, gradients.centre).weighted_by(squares)
    alone = block.X.rows(np.flatnonzero(leverage > 1 - 1e-8)).dense() - gradients.centre
    return root.T @ products @ root, list(alone @ root[:-1] + root[-1])


@dataclass
class Clustered(Sandwich):
    """Clustered errors, with fixest's factors for a small sample, and its degrees of freedom."""

    names: Sequence[str]
    levels: Sequence[int] = ()  # of each fixed effect
    counts: list[int] = field(default_factory=list)  # of the clusters, each way

    @property
    def title(self) -> str:
        return "clustered by " + " and ".join(
            f"{name} ({counted(count, 'cluster')})" for name, count in zip(self.names, self.counts)
        )

    def meat(self, gradients: Gradients, total: Total, rank: int) -> Meat:
        ways: list[tuple[int, ...]] = [
            way
            for size in range(len(self.names))
            for way in itertools.combinations(range(len(self.names)), size + 1)
        ]
        sums = total(partial(_by_cluster, ways, gradients))
        self.counts = [len(by_cluster.keys) for by_cluster in sums[: len(self.names)]]
        if (fewest := min(self.counts)) < 2:
            raise InputError(
                f"{self.names[self.counts.index(fewest)]!r} has only one value. Cluster by another "
                "column."
            )
        meat = sum(
            (-1) ** (len(way) + 1) * by_cluster.sums.T @ by_cluster.sums
            for way, by_cluster in zip(ways, sums)
        )
        count = gradients.weighting.observations
        rank = rank + self._absorbed(total)
        return np.asarray(meat * fewest / (fewest - 1) * (count - 1) / max(count - rank, 1)), []

    def _absorbed(self, total: Total) -> int:
        """Return how many degrees of freedom the fixed effects cost.

        An effect whose levels each lie within one cluster costs no degrees of freedom.
        """
        if not self.levels:
            return 0
        sizes = []
        for size, by_level in zip(self.levels, total(_clusters_by_level)):
            rows = by_level.sums[:, :1]
            sums, squares = np.hsplit(by_level.sums[:, 1:], 2)
            if not (squares * rows == sums**2).all(axis=0).any():
                sizes.append(size)
        return 1 + sum(sizes) - len(sizes)

    def freedom(self, usual: float) -> float:
        return usual if np.isinf(usual) else min(self.counts) - 1

    def notes(self) -> Iterator[Note]:
        yield from super().notes()
        if (fewest := min(self.counts)) < _FEW_CLUSTERS:
            yield Note(
                f"There are only {fewest} clusters of {self.names[self.counts.index(fewest)]!r}. "
                f"With fewer than {_FEW_CLUSTERS}, clustered standard errors tend to be too small.",
                "Take borderline results as unproven.",
                topic="clusters",
            )


def _by_cluster(
    ways: list[tuple[int, ...]], gradients: Gradients, block: Block
) -> tuple[KeyedSums, ...]:
    assert block.cluster is not None
    keys = [combined([block.cluster[block.weights > 0, k] for k in way]) for way in ways]
    if not gradients.keeps_zeros_out(block):
        row_gradients = gradients.weighted(block)
        return tuple(KeyedSums.of(way_keys, row_gradients) for way_keys in keys)
    block, root, cluster_sums = block.counted(), gradients.root, []
    slopes = gradients.slopes(block) * block.weights
    for distinct, places in map(numbered, keys):
        adding = sparse.csr_array(
            (slopes, (places, np.arange(len(block)))), (len(distinct), len(block))
        )
        constant = np.outer(adding.sum(axis=1), root[-1] - gradients.centre @ root[:-1])
        cluster_sums.append(KeyedSums(distinct, adding @ block.X.csr() @ root[:-1] + constant))
    return tuple(cluster_sums)


def _clusters_by_level(block: Block) -> tuple[KeyedSums, ...]:
    """Sum a small hash of the cluster by level. It has no variance within a nested level."""
    assert block.cluster is not None and block.absorbed is not None
    used = block.weights > 0
    bits = bits_of(block.cluster[used])
    hashed = (mixed(bits ^ bits >> np.uint64(32)) >> np.uint64(54)).astype(np.float64)
    values = np.column_stack([np.ones(len(hashed)), hashed, hashed**2])
    return tuple(
        KeyedSums.of(levels.astype(np.float64), values) for levels in block.absorbed[used].T
    )


@dataclass
class NeweyWest(Sandwich):
    lags: int
    absorbed: int = 0

    @property
    def title(self) -> str:
        return f"Newey and West's, with {counted(self.lags, 'lag')} in the order of the rows"

    def meat(self, gradients: Gradients, total: Total, rank: int) -> Meat:
        count = gradients.weighting.observations
        run = total(lambda block: _Run.of(self.lags, gradients.weighted(block)))
        return run.meat * count / max(count - rank - self.absorbed, 1), []


@dataclass(frozen=True)
class _Run:
    """A run of consecutive rows. The first and last few are kept, to pair with the neighbours'."""

    lags: int
    meat: Array
    head: Array
    tail: Array

    @classmethod
    def of(cls, lags: int, rows: Array) -> _Run:
        # Bartlett's weights are the overlaps of windows of lags + 1 rows.
        sums = np.pad(rows, [(lags + 1, lags), (0, 0)]).cumsum(axis=0)
        windows = sums[lags + 1 :] - sums[: -lags - 1]
        return cls(
            lags,
            windows.T @ windows / (lags + 1),
            rows[:lags].copy(),
            rows[len(rows) - min(lags, len(rows)) :].copy(),
        )

    def __add__(self, later: _Run) -> _Run:
        parts = np.vstack([self.tail, later.head]), self.tail, later.head
        both, before, after = (_Run.of(self.lags, rows).meat for rows in parts)
        head = np.vstack([self.head, later.head])
        tail = np.vstack([self.tail, later.tail])
        meat = merged([self.meat, later.meat, both - before - after])
        return _Run(
            self.lags, meat, head[: self.lags], tail[len(tail) - min(self.lags, len(tail)) :]
        )
