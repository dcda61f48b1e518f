"""Loss against the epoch."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from steepest.data.threads import computing
from steepest.errors import DivergenceError, InputError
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


def loss_curves(models: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the training loss of fitted models, with any validation loss dashed.

    `models` is one, a list, or a dict by label. Each may be an estimator, a trace, or anything
    with `losses_`. A perceptron shows its mistakes, since its loss says little.
    """
    traces = {label: getattr(m, "trace_", m) for label, m in labelled(models).items()}
    counts = [getattr(t, "errors_", getattr(t, "mistakes", None)) for t in traces.values()]
    by_mistakes = all(mistakes is not None for mistakes in counts)
    drawn = list[float]()
    ax = axes(ax, "epoch", "mistakes in the epoch" if by_mistakes else "loss", "Training")
    for k, (label, trace) in enumerate(traces.items()):
        values = (
            counts[k] if by_mistakes else getattr(trace, "losses_", getattr(trace, "loss", None))
        )
        if values is None or isinstance(values, str):
            raise InputError("loss_curves needs fitted models. Call fit first.")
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
    if not recipe.family.is_smooth:
        raise InputError(
            "A perceptron has no rate to tune: from a zero start, the rate only scales its "
            "weights. Sweep Adaline instead."
        )
    design = binary_problems(design, recipe)[0]
    options = recipe.descent or GradientDescent()
    objective = recipe.objective_on(design)
    limit = stable_rate(objective, options.batch_size)
    exact = objective.family.is_quadratic and options.batch_size is None
    if exact:
        limit *= 1 + options.momentum
    name = "safe bound" if np.isfinite(objective.family.loss.bound) else "estimated limit"
    if rates is None:
        rates = limit * np.append(
            np.geomspace(1e-3, 0.97, 24), np.geomspace(1.03, 3 if exact else 100, 9)
        )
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
    ax = axes(
        ax, "learning rate", f"loss after {epochs} epochs", "Too small crawls; too large blows up"
    )
    ax.semilogx(rates, ends, "o-", color=COLOURS[0], markersize=4)
    ax.axhline(start, color=GREY, linestyle=":", label="loss at the start")
    ax.axvline(
        limit,
        color=COLOURS[1],
        linestyle="--",
        label=f"{'stable limit' if exact else name}, {limit:.3g}",
    )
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
