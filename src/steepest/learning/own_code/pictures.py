"""The pictures of `steepest.plot`, drawn from what a learner's own code does."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from steepest.data.threads import computing
from steepest.errors import InputError
from steepest.learning.own_code.run import Run
from steepest.learning.own_code.tracing import Array
from steepest.learning.own_code.trainer import Trainer
from steepest.output.pictures import fits
from steepest.output.pictures.animation import animate_course
from steepest.output.pictures.common import labelled
from steepest.output.pictures.surface import before_blow_up, draw_surface


def _course(run: Run, steps: int) -> Array:
    return before_blow_up(run.path(steps)[:, None, :])


def _name_the_loss(ax: Axes, run: Run) -> None:
    """The surface is that of the nearest rule, so the picture must say which that is."""
    ax.set_title(
        f"The loss of {run.rule_in_words}", loc="left", fontsize="medium", fontweight="bold"
    )


def loss_surface(
    models: Any, X: Any, y: ArrayLike, *, steps: int = 150, ax: Axes | None = None
) -> Axes:
    runs = {label: Run.of(code, X, y, steps) for label, code in labelled(models).items()}
    paths = {label: _course(run, steps) for label, run in runs.items()}
    first = next(iter(runs.values()))
    with computing():
        ax = draw_surface(*first.problem(), paths, ax)[0]
    _name_the_loss(ax, first)
    return ax


def _predictor(run: Run, weights: Array, is_classifier: bool) -> fits.Predict:
    def predict(rows: Array) -> Array:
        scores = rows @ weights.ravel()[:-1] + weights.ravel()[-1]
        if is_classifier and run.classes is not None:
            return run.classes[(scores >= run.rule.threshold) * 1]
        return run.rule.family.activation(scores)

    return predict


def animate(
    model: Any,
    X: Any,
    y: ArrayLike,
    path: str | os.PathLike[str] | None = None,
    *,
    steps: int = 200,
    frames: int = 40,
    ax: Any = None,
) -> FuncAnimation:
    run = Run.of(model, X, y, steps)
    course = _course(run, steps)
    return animate_course(
        fits.Points.of(X, y),
        lambda weights: _predictor(run, weights, is_classifier=True),
        course,
        run.problem(),
        is_classifier=run.classes is not None,
        path=path,
        frames=frames,
        ax=ax,
    )


def _predicts(predict: Callable[[Any], Any], rows: Any) -> bool:
    """Say whether a method gives one prediction for each row. An unfitted model's fails."""
    try:
        return np.size(predict(rows)) == len(rows)
    except Exception:
        return False


def _ready_to_predict(model: Any, X: Any, y: ArrayLike, is_classifier: bool) -> Any:
    """Return an object whose `predict` is the code's own, or else comes from its last weights."""
    if not hasattr(model, "predict"):
        run = Run.of(model, X, y)
        weights = run.trained(run.trainer, X, y)
        if not np.isfinite(weights).all():
            raise InputError(f"The weights of {run.trainer.name} blow up. Try a smaller rate.")
        return SimpleNamespace(predict=_predictor(run, weights, is_classifier), coef_=weights[:-1])
    if not isinstance(model, type) and (ready := _adapted(model, X, y)):
        return ready
    trainer = Trainer.of(model)
    if ready := _adapted(trainer.train(X, y), X, y):
        return ready
    raise InputError(
        f"Even after training, the predict of {trainer.name} fails on X and on a row of it. Call "
        "it yourself to see the error."
    )


def _adapted(model: Any, X: Any, y: ArrayLike) -> Any:
    """Return the model, wrapped if it wants another form than a table; or None if it fails."""
    sample = fits.Points.of(X, y).X[:7]
    if hasattr(model, "feature_names_in_") or _predicts(model.predict, sample):
        return model
    forms: Sequence[Callable[[Array], Any]] = [
        lambda rows: model.predict(type(X)(rows, columns=X.columns)),
        lambda rows: model.predict(rows.ravel()),
        lambda rows: np.array([model.predict(row) for row in rows]),
    ]
    return next((SimpleNamespace(predict=form) for form in forms if _predicts(form, sample)), None)


def fitted_curve(model: Any, X: Any, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    return fits.fitted_curve(_ready_to_predict(model, X, y, is_classifier=False), X, y, ax=ax)


def decision_regions(model: Any, X: Any, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    return fits.decision_regions(_ready_to_predict(model, X, y, is_classifier=True), X, y, ax=ax)
