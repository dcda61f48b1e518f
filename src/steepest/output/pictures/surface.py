"""The loss as a landscape, with the paths that descent takes across it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from steepest.data.block import Array, joined
from steepest.data.design import Design
from steepest.data.threads import computing
from steepest.errors import InputError
from steepest.fitting.fit import binary_problems
from steepest.fitting.objective import Objective
from steepest.fitting.recipe import Recipe
from steepest.fitting.replay import round_rate, set_up, updates
from steepest.fitting.solvers.descent import GradientDescent, is_automatic
from steepest.fitting.solvers.history import Trace
from steepest.output.pictures.common import (
    MARKERS,
    axes,
    colour,
    labelled,
    legend,
    literal,
    sampled,
)

_GRID = 48


def loss_surface(
    models: Any, X: Any, y: ArrayLike, *, steps: int = 150, ax: Axes | None = None
) -> Axes:
    """Draw contours of the loss, and descents across it.

    Given one model, it draws the first `steps` updates of batch, mini-batch and stochastic
    descent. Given a list or dict of fitted models, it draws the epochs of each. With more than
    two weights, the picture is the plane in which the paths move most. Of your own code, it draws
    the first `steps` updates that the code makes.
    """
    with computing():
        if isinstance(models, list | tuple | Mapping):
            fitted = labelled(models)
            design, recipe, _ = sampled(next(iter(fitted.values())), X, y)
            if not all(hasattr(model, "trace_") for model in fitted.values()):
                raise InputError("loss_surface needs fitted models in a list. Call fit first.")
            paths = {label: path_of(m.trace_, recipe, design) for label, m in fitted.items()}
        else:
            design, recipe, _ = sampled(models, X, y)
            paths = _three_descents(design, recipe, steps)
        return draw_surface(design, recipe, paths, ax)[0]


def _three_descents(design: Design, recipe: Recipe, steps: int) -> dict[str, Array]:
    options, paths = recipe.descent or GradientDescent(), {}
    size = options.batch_size or 1
    size = size if size > 1 else max(2, min(16, design.targets.rows // 2))
    for label, rows in {"stochastic": 1, f"mini-batch of {size}": size, "batch": None}.items():
        solver = replace(options, batch_size=rows)
        if is_automatic(options):  # one rate for all three, or their paths could not be compared
            solver.learning_rate = round_rate(design, recipe, 1)
        paths[label] = replayed(design, replace(recipe, solver=solver), steps)
    return paths


def replayed(design: Design, recipe: Recipe, steps: int, k: int = 0) -> Array:
    """Return the weights at the start and after each update, up to any blow-up."""
    objective, solver = set_up(design, recipe, k)
    seen = updates(objective, solver, most=steps)
    visited = (seen[0].before, *(update.after for update in seen))
    return before_blow_up(np.array([objective.to_user(weights) for weights in visited]))


def before_blow_up(path: Array) -> Array:
    sizes = np.abs(path).max(axis=(1, 2))
    return path[: max(2, np.cumprod(sizes <= 1e3 * sizes[:5].max()).sum())]


def path_of(trace: Trace, recipe: Recipe, design: Design) -> Array:
    path = np.concatenate([trace.weights, trace.intercept[..., None]], axis=-1)
    path = path.reshape(len(path), -1, path.shape[-1])
    if path.shape[-1] != design.width + 1:
        raise InputError("The models must all be fitted to these columns, at one degree.")
    return path[:, :1] if recipe.is_one_against_rest(design.n_classes) else path


@dataclass(frozen=True)
class Plane:
    origin: Array
    directions: Array  # two, each shaped like the weights
    duals: Array  # multiplying a change of weights by these gives its coordinates
    labels: list[str]

    @classmethod
    def through(cls, objective: Objective, paths: list[Array], standardised: bool) -> Plane:
        shape = objective.shape
        size = int(np.prod(objective.shape))
        if shape[0] == 1 and shape[1] <= (2 if objective.fit_intercept else 3):
            pair = np.eye(size)[:2].reshape(2, *shape)
            names = [f"weight of {literal(name)}" for name in objective.design.names]
            return cls(np.zeros(shape), pair, pair, [*names, "intercept"][:2])
        mean, variance = objective.design.spread()
        if not (standardised and objective.fit_intercept):
            mean = np.zeros_like(mean)
        spread = np.append(np.sqrt(variance), 1.0)
        spread = np.where((spread > 0) & standardised, spread, 1.0)
        moves = np.concatenate([*paths, paths[-1][-1:]]) - paths[-1][-1]
        moves[..., -1] += moves[..., :-1] @ mean
        main = np.linalg.svd((moves * spread).reshape(len(moves), -1), full_matrices=False)[2]
        pair = main[:2].reshape(2, *shape)
        directions, duals = pair / spread, pair * spread
        directions[..., -1] -= directions[..., :-1] @ mean
        duals[..., :-1] += duals[..., -1:] * mean
        return cls(
            paths[-1][-1], directions, duals, ["main direction of the path", "second direction"]
        )

    def coordinates(self, path: Array) -> Array:
        return np.asarray(np.einsum("tkj,akj->ta", path - self.origin, self.duals))

    def heights(self, objective: Objective, across: Array, up: Array) -> Array:
        rows = joined(objective.design.source.total(lambda block: [block]))
        base = rows.scores(self.origin)
        first, second = map(rows.X.scores, self.directions)
        y = np.tile(rows.y, len(across))
        heights = np.empty((len(up), len(across)))
        for i, b in enumerate(up):
            scores = base + across[:, None, None] * first + b * second
            losses = objective.family.values(scores.reshape(len(y), -1), y).reshape(len(across), -1)
            heights[i] = losses @ rows.weights / rows.weights.sum()
            if objective.penalty.alpha:
                points = (
                    self.origin + a * self.directions[0] + b * self.directions[1] for a in across
                )
                heights[i] += list(map(objective.penalty_at, points))
        return heights


def draw_surface(
    design: Design,
    recipe: Recipe,
    paths: dict[str, Array],
    ax: Axes | None,
    standardised: bool = False,
) -> tuple[Axes, list[Array]]:
    """Draw the loss and the paths across it.

    Return the axes, and each path in their coordinates.
    """
    objective = recipe.objective_on(binary_problems(design, recipe)[0])
    plane = Plane.through(objective, list(paths.values()), standardised)
    tracks = [plane.coordinates(path) for path in paths.values()]
    low = np.vstack(tracks).min(axis=0)
    high = np.vstack(tracks).max(axis=0)
    margin = np.maximum(0.25 * (high - low), 0.02 * (high - low).max() or 1.0)
    across, up = np.linspace(low - margin, high + margin, _GRID).T
    heights = np.ma.masked_invalid(plane.heights(objective, across, up))  # beyond a link's range
    ax = axes(ax, *plane.labels, "The loss surface")  # type: ignore[call-arg]
    ax.ticklabel_format(scilimits=(-2, 4))  # longer labels would run together
    levels = np.unique(np.quantile(heights.compressed(), np.linspace(0, 1, 14) ** 1.6))
    if len(levels) > 2:
        greys = [str(shade) for shade in np.linspace(1, 0.78, len(levels) - 1)]
        ax.contourf(across, up, heights, levels, colors=greys)
        lines = ax.contour(across, up, heights, levels[1:-1], colors="0.6", linewidths=0.5)
        ax.clabel(lines, levels[1:-1:2], fmt="%.3g", fontsize=7, colors="0.35")
    for k, (label, track) in enumerate(zip(paths, tracks)):
        shade = len(tracks) - 1 - k
        ax.plot(
            *track.T,
            color=colour(shade),
            linewidth=0.9 + 0.6 * k,
            marker=MARKERS[shade % 8],
            markevery=[-1],
            markeredgecolor="white",
            markersize=8,
            label=label,
        )
    ax.plot(*tracks[0][0], "k*", markersize=10, label="start")
    legend(ax)
    return ax, tracks
