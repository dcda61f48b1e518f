"""The rows that a model is fitted to, with the facts about them that are worth keeping."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from steepest.data.block import Array, Block, joined
from steepest.data.features import Monomials, Sources
from steepest.data.median import weighted_quantile
from steepest.data.moments import Moments, moments_of
from steepest.data.source import MemorySource, Source
from steepest.data.storages.base import DOUBLE_PRECISION, Storage
from steepest.data.storages.dense import Dense
from steepest.errors import InputError
from steepest.families.targets import Targets

NARROW = 2500  # the most weights for which a square matrix of them is cheap
_FAR = 1e6  # mean² / variance, past which implicit centring loses too many digits
Result = TypeVar("Result")


@dataclass(frozen=True)
class Columns:
    mean: Array
    variance: Array
    filled: Array  # the share of the weight that is on non-zero values


@dataclass
class PassCounter:
    count: int = 0


class Design:
    """A design is the rows to fit, with facts about them.

    A fact that costs a pass is worked out when it is first asked for, and then kept.

    `moments` is None, unless the design came from `with_moments`. A design that has them answers
    from them where it can, and reads its rows less often.
    """

    def __init__(
        self,
        inputs: Source,
        n_classes: int = 0,
        degree: int = 1,
        names: Sequence[str] | None = None,
        origin: tuple[float, ...] = (),
        sources: Sources = (),
    ) -> None:
        inputs = inputs.for_classes(n_classes)
        self.inputs, self.n_classes, self.input_names = inputs, n_classes, names
        self.features = Monomials(inputs.n_columns, degree, origin, sources)
        self.source = self.features.applied_to(inputs)
        self.width = self.source.n_columns
        self.passes = PassCounter()
        self.moments: Moments | None = None
        self.stride = 1  # of a sample: the most rows that one of its rows stands for
        self._given_spread: tuple[Array, Array] | None = None
        self._samples: dict[tuple[int, bool], Design] = {}

    def over(self, inputs: Source, n_classes: int | None = None) -> Design:
        """Return a design with the same terms, on other rows."""
        n_classes = self.n_classes if n_classes is None else n_classes
        degree, sources = self.features.degree, self.features.sources
        return Design(inputs, n_classes, degree, self.input_names, self.origin, sources)

    def computed(self) -> Design:
        """Return the same design, on rows that are worked out once and kept if there is room."""
        return self.over(self.inputs.computed())

    def named(self, names: Sequence[str]) -> Design:
        other = copy.copy(self)
        other.input_names = other.names = list(names)
        return other

    def at_degree(self, degree: int, origin: tuple[float, ...] = ()) -> Design:
        """Return a design with other terms, on the same rows."""
        if (degree, origin) == (self.features.degree, self.origin):
            return self
        sources = self.features.sources
        return Design(self.inputs, self.n_classes, degree, self.input_names, origin, sources)

    def with_moments(self, known: Moments | None = None) -> Design:
        """Return the same design with its moments. They cost a pass, unless they are `known`."""
        if self.moments is not None:
            return self
        return self._with_measured_moments if known is None else self._with(known)

    @cached_property
    def _with_measured_moments(self) -> Design:
        source = self.source.coarser() if self.width > 400 else self.source
        if "targets" in vars(self):
            return self._with(self.total(moments_of, source))
        work = partial(_targets_and_moments, self.n_classes)
        sums: tuple[Any, Any] = self.total(work, source)
        self.targets = _targets_from(*sums[0])  # which refuses rows with no weight
        return self._with(sums[1])

    def _with(self, moments: Moments) -> Design:
        self.require_finite(moments.scatter.diagonal())
        spread = moments.mean[:-1], moments.variance[:-1]
        self._require_visible(*spread)
        other = copy.copy(self)
        other.moments, other._given_spread = moments, self._given_spread or spread
        return other

    def with_columns(self, columns: Columns) -> Design:
        """Return the same rows, to be centred and scaled as the larger set `columns` describes."""
        other = self.over(self.inputs)
        other.columns, other._given_spread = columns, (columns.mean, columns.variance)
        return other

    def measure_moments(self) -> Moments:
        moments = self.with_moments().moments
        assert moments is not None
        return moments

    @property
    def origin(self) -> tuple[float, ...]:
        return self.features.origin

    @cached_property
    def names(self) -> list[str]:
        return self.features.names(column_names(self.input_names, self.inputs.n_columns))

    def total(
        self, function: Callable[[Block], Result | None], source: Source | None = None
    ) -> Result:
        """Add up `function` over the blocks as `Source.total` does, and count the pass."""
        self.passes.count += 1
        result: Result = (source or self.source).total(function)
        return result

    def average(self, function: Callable[[Array, Array], Array]) -> float:
        """Return the weighted mean of function(offset, y)."""
        total, weight = self.inputs.total(partial(_sum_over_targets, function))
        return float(total / (weight or self.targets.weight))  # which refuses rows with no weight

    def sum_with_weights(self, function: Callable[[Array, Array], Array]) -> float:
        return float(
            self.inputs.total(
                lambda b: function(b.y[b.weights > 0], b.weights[b.weights > 0]).sum()
            )
        )

    def median(self, function: Callable[[Array, Array], Array], share: float = 0.5) -> float:
        return weighted_quantile(self.inputs, function, share)

    def scored(self, scores: Callable[[Block], Array]) -> Design:
        """Return the same targets and weights with no X, and with these scores as offsets."""
        source = self.inputs.map(partial(_with_scores, scores), 0, 1, False)
        return Design(source.computed(), self.n_classes)

    @cached_property
    def targets(self) -> Targets:
        return _targets_from(*self.inputs.total(partial(_offsets_and_targets, self.n_classes)))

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
        """Return each term's mean and variance. A spread that is only rounding counts as none."""
        mean, variance = self._given_spread or (self.columns.mean, self.columns.variance)
        return mean, np.where(variance > (4e-16 * mean) ** 2, variance, 0.0)

    def mean_squares(self, centred: bool) -> Array:
        """Return each term's mean square, about its mean if `centred` and else about zero."""
        mean, variance = self.spread()
        return variance if centred else variance + mean**2

    def shifted_by(self, shift: Array) -> Source:
        return self.source.map(partial(_shift, shift)) if shift.any() else self.source

    def sample(self, size: int, by_class: bool = False) -> Design:
        """Draw about `size` evenly spaced rows into memory, weighted to stand for those skipped.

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
        sample = self.over(MemorySource(block, self.inputs.n_jobs))
        sample.stride = int(strides.max())
        return sample

    def input_precision(self) -> float:
        """Return the relative rounding error that the terms arrive with."""
        precision = self.source.precision if self.features.degree == 1 else DOUBLE_PRECISION
        # Subtracting the origin makes a column smaller, but leaves its rounding error as it was.
        pairs = zip(self.origin, self.spread()[1] if self.origin else ())
        return precision * max(
            [1.0, *(abs(at) / variance**0.5 for at, variance in pairs if variance)]
        )

    def require_finite(self, result: Array | float) -> None:
        """Refuse a `result` that is not finite.

        A NaN or an infinity in X shows in any sum, so X is searched only if `result` has one.
        """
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


def far_from_zero(centre: Array | float, variance: Array | float) -> Array:
    return np.asarray(centre**2 > _FAR * variance)


def column_names(names: Sequence[str] | None, count: int) -> Sequence[str]:
    return [f"x{j}" for j in range(count)] if names is None else names


def require_finite_values(X: Storage, names: Sequence[str] | None) -> None:
    values = X.values
    if np.isfinite(values).all():
        return
    place = tuple(np.argwhere(~np.isfinite(values))[0])
    column = X.column_of(place)
    name = column_names(names, X.shape[1])[column]
    raise InputError(
        f"X has {'NaN' if np.isnan(values[place]) else 'infinity'} in column {column} ({name!r}). "
        "Drop or fill in those values, or use fit_table, which handles missing ones."
    )


def _with_scores(scores: Callable[[Block], Array], block: Block) -> Block:
    X = Dense(np.empty((len(block), 0)))
    return Block(X, block.y, block.weight, scores(block)[:, 0], block.trials)


def _sum_over_targets(function: Callable[[Array, Array], Array], block: Block) -> Array:
    offset = np.zeros(len(block)) if block.offset is None else block.offset
    values = np.broadcast_to(function(offset, block.y), len(block))
    if block.weight is not None:  # an absent row may have no finite value
        values = np.where(block.weight > 0, values, 0.0)
    return np.array([block.weights @ np.ascontiguousarray(values, np.float64), block.weights.sum()])


def _targets_from(offsets: float | None, sums: tuple[Any, ...]) -> Targets:
    rows, weight, parts, class_rows, class_weights = sums
    if not rows:
        raise InputError("Every row has weight zero. Give at least one a weight above zero.")
    weights, means, scatters = np.array(parts).T
    mean = means[0] + weights @ (means - means[0]) / weight
    variance = (scatters.sum() + weights @ (means - mean) ** 2) / weight
    if not np.isfinite(variance):
        raise InputError("The target is too large to square. Rescale it to below 1e150.")
    mean_offset = offsets and offsets / weight
    return Targets(rows, weight, mean, variance, class_rows, class_weights, mean_offset)


def _targets_and_moments(n_classes: int, block: Block) -> tuple[object, Moments | None]:
    return _offsets_and_targets(n_classes, block), moments_of(block)


def _offsets_and_targets(n_classes: int, block: Block) -> tuple[float | None, tuple[object, ...]]:
    offsets = None if block.offset is None else block.weights @ block.offset
    return offsets, _sum_targets(n_classes, block)


def _sum_targets(n_classes: int, block: Block) -> tuple[object, ...]:
    """Sum up the rows, their weight, [(weight, mean, scatter)], and rows and weight by class."""
    y, weights = block.y, block.weights
    used = y if block.weight is None or weights.all() else y[weights > 0]
    if not len(used):
        return 0, 0.0, [], None, None
    weight = weights.sum()
    if n_classes == 2:
        counts = np.array([len(used) - used.sum(), used.sum()])
        sums = counts if block.weight is None else np.array([weights @ (1 - y), weights @ y])
        parts = [(weight, sums[1] / weight, sums[0] * (sums[1] / weight))]
        return len(used), weight, parts, counts.astype(np.intp), sums
    steps = y - used[0]
    step = weights @ steps / weight
    steps -= step
    parts = [(weight, used[0] + step, weights @ np.square(steps, out=steps))]
    if not n_classes:
        return len(used), weight, parts, np.empty(0), np.empty(0)
    counts = np.bincount(used.astype(np.intp), minlength=n_classes)
    return len(used), weight, parts, counts, np.bincount(y.astype(np.intp), weights, n_classes)


def _column_sums(block: Block) -> Array:
    return block.X.column_sums(block.weights)


def _shift(shift: Array, block: Block) -> Block:
    return replace(block, X=block.X.shifted(shift))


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
    """Return each term's middle value, and a squared spread about it that outliers do not sway."""
    source = design.source if design.source.n_rows <= 256 else design.sample(64).source
    block = joined(source.total(lambda block: [block.counted()]))
    values = np.sort(block.X.dense(), axis=0).astype(np.float64)
    low, middle, high = (values[len(values) * k // 10] for k in (1, 5, 9))
    return middle, (high - low) ** 2 / 4
