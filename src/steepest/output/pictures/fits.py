"""A model drawn over its rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.typing import ArrayLike
from scipy import sparse

from steepest.data.block import Array
from steepest.data.design import column_names
from steepest.errors import InputError
from steepest.output.pictures.common import (
    COLOURS,
    GREY,
    MARKERS,
    MOST_ROWS,
    axes,
    colour,
    legend,
    literal,
)

Predict = Callable[[Array], Array]


@dataclass(frozen=True)
class Points:
    X: Array
    y: Array
    names: list[str]
    target: str

    @classmethod
    def of(cls, X: Any, y: ArrayLike) -> Points:
        names = getattr(X, "columns", None)
        target = getattr(y, "name", None) or "y"
        X = X.tocsr() if sparse.issparse(X) else np.asarray(X)
        y = np.ravel(y)
        X = X[:, None] if X.ndim == 1 else X
        if X.shape[0] != len(y):
            raise InputError(
                f"X has {X.shape[0]:,} rows but y has {len(y):,}. Give one target for each."
            )
        count = min(len(y), MOST_ROWS, max(50, 5_000_000 // X.shape[1]))
        rows = np.sort(np.random.default_rng(0).choice(len(y), count, replace=False))
        shown = [literal(name) for name in column_names(names, X.shape[1])]
        chosen = X[rows].toarray() if sparse.issparse(X) else X[rows]
        return cls(chosen.astype(np.float64), y[rows], shown, literal(target))


def _predict_of(model: Any, X: Any, y: ArrayLike, method: str = "predict") -> tuple[Any, Predict]:
    model = model() if isinstance(model, type) else model
    if hasattr(model, "_problem") and not hasattr(model, "coef_"):
        from sklearn.base import clone

        model = clone(model).fit(X, y)

    def predict(rows: Array) -> Array:
        named = hasattr(X, "columns") and hasattr(model, "feature_names_in_")
        predicted = getattr(model, method)(type(X)(dict(zip(X.columns, rows.T))) if named else rows)
        return np.reshape(predicted, (len(rows), -1))[:, -1]

    return model, predict


def fitted_curve(model: Any, X: Any, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw a regression's line or curve.

    With several columns, draw the target against its prediction.
    """
    points, method = Points.of(X, y), "predict"
    if hasattr(model, "predict_proba") and len(classes := np.unique(y)) == 2:
        target = f"probability of {literal(classes[1])}"
        method = "predict_proba"
        points = replace(points, y=(points.y == classes[1]) * 1.0, target=target)
    ax = scatter_targets(points, _predict_of(model, X, y, method)[1], ax)[0]
    legend(ax)
    return ax


def scatter_targets(
    points: Points, predict: Predict, ax: Axes | None
) -> tuple[Axes, Callable[[Predict], None]]:
    """Draw the rows and the fit. Return the axes, and a way to redraw them for another model."""
    if points.y.dtype.kind not in "fiub":
        raise InputError("The target is labels. Use decision_regions.")
    single = points.X.shape[1] == 1
    size = 18 if len(points.y) < 400 else 6
    ax = axes(
        ax, points.names[0] if single else f"predicted {points.target}", points.target, "The fit"
    )
    x = points.X[:, 0] if single else predict(points.X)
    dots = ax.scatter(x, points.y, size, COLOURS[0], alpha=0.6, linewidths=0, label="rows")
    if not single:
        ax.axline(
            (points.y.mean(),) * 2, slope=1, color=GREY, linestyle="--", label="a perfect fit"
        )
        return ax, lambda other: dots.set_offsets(np.column_stack([other(points.X), points.y]))
    low, high = ax.get_ylim()
    grid = np.linspace(x.min(), x.max(), 400)[:, None]
    (line,) = ax.plot(grid, predict(grid), color=COLOURS[1], linewidth=2, label="model")
    room = (high - low) / 5  # a wild curve should leave the picture, not flatten it
    ax.set_ylim(*np.clip(ax.get_ylim(), low - room, high + room))
    return ax, lambda other: line.set_ydata(other(grid))


def decision_regions(model: Any, X: Any, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw where a classifier predicts each class. Any fitted object with `predict` will do.

    With more than two columns, it is the plane through the rows' mean that the weights point
    along, onto which the rows are projected.
    """
    model, predict = _predict_of(model, X, y)
    return scatter_classes(Points.of(X, y), predict, getattr(model, "coef_", None), ax)[0]


def _view(points: Points, coef: Any) -> tuple[Array, Callable[[Array], Array], list[str]]:
    """Return the rows on a plane, the way back from it, and the names of its axes."""
    X, width = points.X, points.X.shape[1]
    if width == 2:
        return X, lambda grid: grid, points.names
    if width == 1:
        heights = np.random.default_rng(0).random((len(X), 1))
        return (
            np.hstack([X, heights]),
            lambda grid: grid[:, :1],
            [points.names[0], "(spread out at random)"],
        )
    mean = X.mean(axis=0)
    spread = np.where(X.std(axis=0) > 0, X.std(axis=0), 1.0)
    scaled = (X - mean) / spread
    pair = np.empty((0, width))
    names = []
    if coef is not None and np.shape(coef)[-1] == width:
        weights = np.atleast_2d(coef) * spread
        if len(weights) > 1:  # only the differences between classes matter
            weights = weights - weights.mean(axis=0)
        pair = np.linalg.svd(weights, full_matrices=False)[2][: min(2, len(weights))]
        pair *= np.where(pair @ weights[-1] < 0, -1, 1)[:, None]
        names = ["along the weights", "second direction of the weights"][: len(pair)]
    rest = np.linalg.svd(scaled - scaled @ pair.T @ pair, full_matrices=False)[2]
    pair = np.vstack([pair, rest])[:2]
    names += (
        ["widest other direction"] if names else ["widest direction", "second widest direction"]
    )
    return (
        scaled @ pair.T,
        lambda grid: mean + grid @ pair * spread,
        [f"{n} (s.d.)" for n in names[:2]],
    )


def scatter_classes(
    points: Points, predict: Predict, coef: Any, ax: Axes | None
) -> tuple[Axes, Callable[[Predict], None]]:
    classes = np.unique(points.y)
    flat, back, names = _view(points, coef)
    if len(classes) > 50:
        raise InputError("The target has too many values to be classes. Use fitted_curve.")
    margin = 0.12 * np.where(np.ptp(flat, axis=0) > 0, np.ptp(flat, axis=0), 1.0)
    side = int(np.clip(np.sqrt(2e7 / points.X.shape[1]), 20, 320))
    across, up = np.linspace(flat.min(axis=0) - margin, flat.max(axis=0) + margin, side).T
    grid = back(np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2))

    def regions(model: Predict) -> Array:
        return np.searchsorted(classes, model(grid)).reshape(side, side)

    ax = axes(ax, *names, "Decision regions")  # type: ignore[call-arg]
    shades = ListedColormap([colour(k) for k in range(len(classes))])
    image = ax.imshow(
        regions(predict),
        shades,
        vmin=-0.5,
        vmax=len(classes) - 0.5,
        alpha=0.17,
        origin="lower",
        extent=(across[0], across[-1], up[0], up[-1]),
        aspect="auto",
        interpolation_stage="rgba",
    )
    size = 60 if len(flat) < 50 else 22 if len(flat) < 500 else 8
    for k, label in enumerate(classes):
        x, y = flat[points.y == label].T
        ax.scatter(
            x,
            y,
            size,
            colour(k),
            marker=MARKERS[k % 8],
            label=literal(label),
            edgecolors="white",
            linewidths=0.3,
        )
    legend(ax)
    return ax, lambda other: image.set_data(regions(other))
