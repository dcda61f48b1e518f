"""The rows that a model is fitted to, with the facts about them that are worth keeping."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from steepest.data.block import Array, Block, densified, joined, shifted
from steepest.data.features import Monomials
from steepest.data.moments import Moments, moments_of
from steepest.data.source import MemorySource, Source
from steepest.errors import InputError

NARROW = 2500  # the most weights for which a square matrix of them is cheap
_FAR = 1e6  # mean² / variance, past which implicit centring loses too many digits


@dataclass(frozen=True)
class Targets:
    rows: int  # those with a weight above zero
    weight: float
    mean: float
    variance: float
    class_rows: Array
    class_weights: Array

    def resembles(self, other: Targets) -> bool:
        mine, theirs = ((each.weight, each.variance, each.mean) for each in (self, other))
        return np.allclose(mine, theirs, 1e-6, (0, 0, 1e-6 * self.variance**0.5))


@dataclass(frozen=True)
class Columns:
    mean: Array
    variance: Array
    filled: Array  # the share of the weight that is on non-zero values


class Design:
    """Each fact costs a pass, taken when it is first asked for."""

    def __init__(
        self,
        inputs: Source,
        n_classes: int = 0,
        degree: int = 1,
        names: Sequence[str] | None = None,
        origin: tuple[float, ...] = (),
    ) -> None:
        self.inputs, self.n_classes, self.input_names = inputs, n_classes, names
        self.features = Monomials(inputs.n_columns, degree, origin)
        self.source = self.features.applied_to(inputs)
        self.width = self.source.n_columns
        self.passes = 0
        self.last_read: Any = None  # see `Objective.evaluate`
        self.last_curved: Any = None  # see `Sampled`
        self.stride = 1  # of a sample: the most rows that one of its rows stands for
        self._samples: dict[tuple[int, bool], Design] = {}

    def over(self, inputs: Source, n_classes: int | None = None) -> Design:
        """The same terms, on other rows."""
        n_classes = self.n_classes if n_classes is None else n_classes
        return Design(inputs, n_classes, self.features.degree, self.input_names, self.origin)

    def at_degree(self, degree: int, origin: tuple[float, ...] = ()) -> Design:
        """Other terms, on the same rows."""
        if (degree, origin) == (self.features.degree, self.origin):
            return self
        return Design(self.inputs, self.n_classes, degree, self.input_names, origin)

    @property
    def origin(self) -> tuple[float, ...]:
        return self.features.origin

    @cached_property
    def names(self) -> list[str]:
        return self.features.names(column_names(self.input_names, self.inputs.n_columns))

    def total(self, function: Callable[[Block], Any], source: Source | None = None) -> Any:
        self.passes += 1
        return (source or self.source).total(function)

    @cached_property
    def targets(self) -> Targets:
        rows, weight, parts, class_rows, class_weights = self.inputs.total(
            partial(_tally_targets, self.n_classes)
        )
        if not rows:
            raise InputError("Every row has weight zero. Give at least one a weight above zero.")
        weights, means, scatters = np.array(parts).T
        mean = means[0] + weights @ (means - means[0]) / weight
        variance = (scatters.sum() + weights @ (means - mean) ** 2) / weight
        if not np.isfinite(variance):
            raise InputError("The target is too large to square. Rescale it to below 1e150.")
        return Targets(rows, weight, mean, variance, class_rows, class_weights)

    @cached_property
    def moments(self) -> Moments:
        return self.adopt(self.total(moments_of))

    def adopt(self, moments: Moments) -> Moments:
        """Take these as the rows' moments, which spares a pass if they are already known."""
        self.require_finite(moments.scatter.diagonal())
        self._require_visible(moments.mean[:-1], moments.scatter.diagonal()[:-1] / moments.weight)
        self.moments = moments
        return moments

    @property
    def has_moments(self) -> bool:
        return "moments" in vars(self)

    @cached_property
    def columns(self) -> Columns:
        mean, squares, filled = self.total(_column_sums) / self.targets.weight
        self.require_finite(squares)
        variance = squares - mean**2
        far = far_from_zero(mean, variance)
        if far.any():
            shift = np.where(far, mean, 0.0)
            step, squares, _ = self.total(_column_sums, self.shifted_by(shift))
            step /= self.targets.weight
            mean, variance = shift + step, squares / self.targets.weight - step**2
        self._require_visible(mean, variance)
        return Columns(mean, np.maximum(variance, 0), filled)

    def spread(self) -> tuple[Array, Array]:
        """Each term's mean and variance. A spread that is only rounding counts as none."""
        if self.has_moments and "columns" not in vars(self):
            mean = self.moments.mean[:-1]
            variance = self.moments.scatter.diagonal()[:-1] / self.moments.weight
        else:
            mean, variance = self.columns.mean, self.columns.variance
        return mean, np.where(variance > (4e-16 * mean) ** 2, variance, 0.0)

    def shifted_by(self, shift: Array) -> Source:
        return self.source.map(partial(_shift, shift)) if shift.any() else self.source

    def sample(self, size: int, by_class: bool = False) -> Design:
        """About `size` evenly spaced rows in memory, each weighted to stand for those skipped.

        `by_class` takes as many from each class as it can, so that a rare one is well seen.
        """
        if (size, by_class) not in self._samples:
            self._samples[size, by_class] = self._draw(size, by_class)
        return self._samples[size, by_class]

    def _draw(self, size: int, by_class: bool) -> Design:
        counts = self.targets.class_rows if by_class else np.array([self.targets.rows])
        strides = np.maximum(1, counts * len(counts) // size)
        if strides.max() < 4 * strides.min():
            strides = np.array([max(1, self.targets.rows // size)])
        block = joined(self.inputs.total(partial(_every, strides)))
        sample = self.over(MemorySource(block, getattr(self.inputs, "n_jobs", None)))
        sample.stride = int(strides.max())
        return sample

    @cached_property
    def input_precision(self) -> float:
        """The relative rounding error that the terms arrive with."""
        single = isinstance(self.source, MemorySource) and self.source.block.X.dtype == np.float32
        # Text files carry 15 digits, and a column computed from others has a few roundings.
        precision = 1e-7 if single and self.features.degree == 1 else 4e-15
        # Taking the origin from a column leaves its rounding as large as it was.
        pairs = zip(self.origin, self.spread()[1] if self.origin else ())
        return precision * max(
            [1.0, *(abs(at) / variance**0.5 for at, variance in pairs if variance)]
        )

    def require_finite(self, result: Any) -> None:
        """Bad values spoil every sum, so X is searched for them only when one is spoilt."""
        if not np.isfinite(result).all():
            self.require_clean()
            raise InputError(
                "Some values are too large to square. Rescale the columns and the target to "
                "below 1e150" + (", or lower the degree." if self.features.degree > 1 else ".")
            )

    def require_clean(self) -> None:
        names = column_names(self.input_names, self.inputs.n_columns)
        self.inputs.total(lambda block: require_finite_values(block.X, names))

    def _require_visible(self, mean: Array, variance: Array) -> None:
        faint = np.flatnonzero((mean != 0) & (np.abs(mean) < 1e-145) & (variance < 1e-290))
        if len(faint):
            raise InputError(
                f"The values of {self.names[faint[0]]!r} are too small to square. "
                "Rescale it to above 1e-140."
            )


def far_from_zero(centre: Any, variance: Any) -> Any:
    return centre**2 > _FAR * variance


def column_names(names: Sequence[str] | None, count: int) -> Sequence[str]:
    return [f"x{j}" for j in range(count)] if names is None else names


def require_finite_values(X: Any, names: Sequence[str] | None) -> None:
    values = X if isinstance(X, np.ndarray) else X.data
    if np.isfinite(values).all():
        return
    place = tuple(np.argwhere(~np.isfinite(values))[0])
    column = place[1] if values is X else X.indices[place[0]]
    name = column_names(names, X.shape[1])[column]
    raise InputError(
        f"X has {'NaN' if np.isnan(values[place]) else 'infinity'} in column {column} ({name!r}). "
        "Drop or fill in those values, or use fit_table, which handles missing ones."
    )


def _tally_targets(n_classes: int, block: Block) -> Any:
    y, weights = block.y, block.weights
    used = y if block.weight is None else y[weights > 0]
    if not len(used):
        return 0, 0.0, [], None, None
    weight = weights.sum()
    if n_classes == 2:
        counts = np.array([len(used) - used.sum(), used.sum()])
        sums = counts if block.weight is None else np.array([weights @ (1 - y), weights @ y])
        parts = [(weight, sums[1] / weight, sums[0] * (sums[1] / weight))]
        return len(used), weight, parts, counts.astype(np.intp), sums
    mean = used[0] + weights @ (y - used[0]) / weight
    parts = [(weight, mean, weights @ (y - mean) ** 2)]
    if not n_classes:
        return len(used), weight, parts, np.empty(0), np.empty(0)
    counts = np.bincount(used.astype(np.intp), minlength=n_classes)
    return len(used), weight, parts, counts, np.bincount(y.astype(np.intp), weights, n_classes)


def _column_sums(block: Block) -> Array:
    from steepest.kernels.passes import column_sums

    return column_sums(block.X, block.weights)


def _shift(shift: Array, block: Block) -> Block:
    return replace(block, X=shifted(block.X, shift))


def _every(strides: Array, block: Block) -> list[Block]:
    used = np.arange(len(block)) if block.weight is None else np.flatnonzero(block.weight)
    if len(strides) == 1:
        groups = [used[:: strides[0]]]
    else:
        groups = [used[block.y[used] == k][::stride] for k, stride in enumerate(strides)]
    chosen = block[np.concatenate(groups)]
    stands_for = np.repeat(strides, [len(group) for group in groups])
    return [replace(chosen, weight=chosen.weights * stands_for)]


def median_row(design: Design) -> tuple[Array, Array]:
    """A middle value of each term, and a squared spread about it that outliers do not sway."""
    source = design.source
    if not (isinstance(source, MemorySource) and source.n_rows <= 256):
        source = design.sample(64).source
    block = joined(source.total(lambda block: [block.counted()]))
    values = np.sort(densified(block.X), axis=0).astype(np.float64)
    low, middle, high = (values[len(values) * k // 10] for k in (1, 5, 9))
    return middle, (high - low) ** 2 / 4
