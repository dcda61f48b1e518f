"""Loss against the epoch."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from steepest.data.block import Array
from steepest.data.threads import computing
from steepest.errors import DivergenceError, InputError
from steepest.families.base import Family
from steepest.fitting.fit import binary_problems, fit_settled
from steepest.fitting.objective.stability import stable_rate
from steepest.fitting.solvers.descent import GradientDescent
from steepest.output.pictures.common import (
    COLOURS,
    GREY,
    axes,
    colour,
    labelled,
    legend,
    log_if_wide,
    sampled,
)

_LOSSES = (
    "losses_",
    "loss",
    "losses",
    "loss_",
    "cost_",
    "costs_",
    "costs",
    "loss_history",
    "cost_history",
)


def _is_record(values: Any) -> bool:
    """Say whether this is a number for each epoch, and not a model or a list of models."""
    if not isinstance(values, list | tuple | np.ndarray) or not len(values):
        return False
    return np.size(values[0]) == 1 and np.asarray(values[0]).dtype.kind in "fiu"


def _losses_of(trace: Any) -> Any:
    for values in trace, *(getattr(trace, name, None) for name in _LOSSES):
        if _is_record(values):
            return np.asarray(values).ravel()
    raise InputError(
        "loss_curves needs fitted models. Call fit first. For your own code, pass its list of "
        "losses, or keep that list in losses_."
    )


def loss_curves(models: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the training loss of fitted models, with any validation loss dashed.

    `models` is one, a list, or a dict by label. Each may be an estimator, a trace, anything
    with `losses_` or `cost_`, or the losses themselves. A perceptron shows its mistakes, since
    its loss says little.
    """
    models = {"training": models} if _is_record(models) else models
    traces = {label: getattr(m, "trace_", m) for label, m in labelled(models).items()}
    counts = [getattr(t, "errors_", getattr(t, "mistakes", None)) for t in traces.values()]
    by_mistakes = all(map(_is_record, counts))
    drawn = list[float]()
    ax = axes(ax, "epoch", "mistakes in the epoch" if by_mistakes else "loss", "Training")
    for k, (label, trace) in enumerate(traces.items()):
        values: Any = counts[k] if by_mistakes else _losses_of(trace)
        epochs = np.arange(len(values)) + int(by_mistakes)
        marker = "." if len(values) < 40 else ""
        ax.plot(
            epochs,
            values,
            color=colour(k),
            marker=marker,
            label=label if len(traces) > 1 else "training",
        )
        drawn += list(values)
        if not by_mistakes and (held := getattr(trace, "validation_loss", None)) is not None:
            ax.plot(
                held,
                "--",
                color=colour(k),
                label=f"{label}, validation" if len(traces) > 1 else "validation",
            )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    log_if_wide(ax, drawn)
    if len(ax.lines) > 1:
        legend(ax)
    return ax


class Limit(NamedTuple):
    rate: float
    name: str

    def rates_around(self) -> Array:
        """Only an exact limit is sure to be passed soon, so the rates go further beyond a bound."""
        beyond = np.geomspace(1.03, 3 if self.name == "stable limit" else 100, 9)
        return self.rate * np.append(np.geomspace(1e-3, 0.97, 24), beyond)


def require_rate_to_tune(family: Family) -> None:
    if not family.is_smooth:
        raise InputError(
            "A perceptron has no rate to tune: from a zero start, the rate only scales its "
            "weights. Sweep Adaline instead."
        )


@computing()
def rate_sweep(
    model: object,
    X: object,
    y: ArrayLike,
    *,
    rates: ArrayLike | None = None,
    epochs: int = 30,
    ax: Axes | None = None,
) -> Axes:
    """Draw the loss that each constant rate reaches in `epochs`, with the stable limit marked."""
    design, recipe, _ = sampled(model, X, y)
    require_rate_to_tune(recipe.family)
    design = binary_problems(design, recipe)[0]
    options = recipe.descent or GradientDescent()
    objective = recipe.objective_on(design)
    bound = stable_rate(objective, options.batch_size)
    if objective.family.is_quadratic and options.batch_size is None:
        limit = Limit(bound * (1 + options.momentum), "stable limit")
    elif np.isfinite(objective.family.loss.bound):
        limit = Limit(bound, "safe bound")
    else:
        limit = Limit(bound, "estimated limit")
    if rates is None:
        rates = limit.rates_around()
    rates, ends, start = np.sort(np.ravel(rates)), [], np.nan
    for rate in rates.tolist():
        tried = replace(
            recipe, solver=replace(options, learning_rate=rate), max_iter=epochs, tol=None
        )
        try:
            start, *_, end = fit_settled(design, tried).trace.loss
        except DivergenceError:
            end = np.nan
        ends.append(end)
    return draw_sweep(rates, ends, start, limit, epochs, ax)


def draw_sweep(
    rates: Array, ends: list[float], start: float, limit: Limit | None, epochs: int, ax: Axes | None
) -> Axes:
    """Draw the loss at the end of each run, which is NaN if it diverged."""
    ax = axes(
        ax, "learning rate", f"loss after {epochs} epochs", "Too small crawls; too large blows up"
    )
    ax.semilogx(rates, ends, "o-", color=COLOURS[0], markersize=4)
    ax.axhline(start, color=GREY, linestyle=":", label="loss at the start")
    if limit:
        label = f"{limit.name}, {limit.rate:.3g}"
        ax.axvline(limit.rate, color=COLOURS[1], linestyle="--", label=label)
    if (lost := np.isnan(ends)).any():
        top = np.full(lost.sum(), 0.97)
        ax.plot(
            rates[lost],
            top,
            "^",
            color=COLOURS[1],
            transform=ax.get_xaxis_transform(),
            label="diverged",
        )
    log_if_wide(ax, [start, *np.array(ends)[~lost]])
    legend(ax)
    return ax
