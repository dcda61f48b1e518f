"""The pictures that train a learner's own code again and again, with one setting changed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from steepest.data.threads import computing
from steepest.errors import InputError
from steepest.fitting.objective.stability import stable_rate
from steepest.fitting.outcome import Curve
from steepest.learning.own_code.run import Run
from steepest.learning.own_code.tracing import Array
from steepest.learning.own_code.trainer import Trainer
from steepest.output.pictures.common import GREY
from steepest.output.pictures.curves import Limit, draw_sweep, require_rate_to_tune
from steepest.output.pictures.errors import draw_coefficients, draw_curve

_FOLDS = 5
_PENALTIES = np.geomspace(1e-4, 10, 11)
_DIVERGED = 1000  # A loss has diverged if it is this many times that of the start.
Trial = Callable[[Any], tuple[Trainer, Any]]  # For a value, it gives the code and its X.


def _scores(X: Any, weights: Array) -> Array:
    return np.asarray(X, float).reshape(len(X), -1) @ weights[:-1] + weights[-1]


def _trained(run: Run, trainer: Trainer, X: Any, y: Any) -> Array:
    """Return the last weights. Plain Python raises an error where NumPy would give infinity."""
    try:
        return run.trained(trainer, X, y)
    except InputError as error:
        if isinstance(error.__cause__, OverflowError):
            return np.full(np.size(X) // len(X) + 1, np.nan)
        raise


def _loss(run: Run, X: Any, weights: Array) -> float:
    with np.errstate(all="ignore"):
        return float(run.rule.losses(_scores(X, weights), np.arange(len(X))).mean())


def _has_diverged(run: Run, X: Any, weights: Array) -> bool:
    if not run.rule.family.has_bounded_slope:
        return not _loss(run, X, weights) <= _DIVERGED * _loss(run, X, np.zeros_like(weights))
    return not np.isfinite(weights).all()


def _limit(run: Run) -> Limit | None:
    """Return the stable limit in the units of the code's own rate, if its steps are plain."""
    own_rate, steady_rate = run.trainer.setting("rate"), run.steady_rate
    if not own_rate or not steady_rate or steady_rate < 0:
        return None
    design, recipe = run.problem()
    rows = len(run.first_matches[0].rows)
    is_batch = rows == len(run.X)
    with computing():
        rate = stable_rate(recipe.objective_on(design), None if is_batch else rows)
    is_exact = is_batch and recipe.family.is_quadratic
    return Limit(rate * own_rate / steady_rate, "stable limit" if is_exact else "safe bound")


def rate_sweep(
    model: Any,
    X: Any,
    y: ArrayLike,
    *,
    rates: ArrayLike | None = None,
    epochs: int = 30,
    ax: Axes | None = None,
) -> Axes:
    run = Run.of(model, X, y)
    require_rate_to_tune(run.rule.family)
    trainer, limit = run.trainer.with_setting("epochs", epochs), _limit(run)
    if rates is None and limit:
        rates = limit.rates_around()
    elif rates is None:
        rates = (trainer.setting("rate") or 0.01) * np.geomspace(1e-2, 1e2, 25)
    rates, ends = np.sort(np.ravel(rates)), []
    for rate in rates.tolist():
        weights = _trained(run, trainer.with_setting("rate", rate), X, y)
        ends.append(np.nan if _has_diverged(run, X, weights) else _loss(run, X, weights))
    return draw_sweep(rates, ends, _loss(run, X, run.path(0)[0]), limit, epochs, ax)


def _rows_of(table: Any, rows: Array) -> Any:
    """Return some rows, in the form that the learner's code was given."""
    if hasattr(table, "iloc"):
        return table.iloc[rows].reset_index(drop=True)
    return [table[row] for row in rows] if isinstance(table, list) else np.asarray(table)[rows]


def _fold_errors(run: Run, trainer: Trainer, X: Any, y: Any) -> Array:
    """Return the training and the held-out error for each fold, or NaN where it diverges."""
    folds = np.random.default_rng(0).permutation(len(X)) % min(_FOLDS, len(X))
    errors = np.full((folds.max() + 1, 2), np.nan)
    for fold in range(len(errors)):
        kept = np.flatnonzero(folds != fold)
        weights = _trained(run, trainer, _rows_of(X, kept), _rows_of(y, kept))
        if not _has_diverged(run, X, weights):
            by_row = run.rule.family.errors(_scores(X, weights)[:, None], run.rule.y)
            errors[fold] = by_row[kept].mean(), by_row[folds == fold].mean()
    return errors


def _draw_errors(
    run: Run, option: str, values: Sequence[Any], trial: Trial, y: Any, ax: Axes | None
) -> Axes:
    errors = np.array([_fold_errors(run, *trial(value), y) for value in values])
    is_finite = np.isfinite(errors).all(axis=(1, 2))
    _require_any(run, is_finite)
    shown, (training, held) = np.array(values)[is_finite], errors[is_finite].transpose(2, 0, 1)
    spread = held.std(axis=1, ddof=1) / np.sqrt(held.shape[1])
    curve = Curve(option, shown, held.mean(axis=1), spread, shown[held.mean(axis=1).argmin()])
    ax = draw_curve(curve, run.rule.family, training.mean(axis=1), ax)
    return _noting_divergence(ax, np.array(values)[~is_finite])


def _require_any(run: Run, is_finite: Array) -> None:
    if not is_finite.any():
        raise InputError(f"{run.trainer.name} diverges every time. Give it a smaller rate.")


def _noting_divergence(ax: Axes, values: Array) -> Axes:
    if len(values):
        ax.set_title(f"diverged from {values.min():.3g}", loc="right", fontsize="small", color=GREY)
    return ax


def error_by_degree(
    model: Any, X: Any, y: ArrayLike, *, degrees: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    from sklearn.preprocessing import PolynomialFeatures

    run = Run.of(model, X, y)
    is_ones = (run.X == 1).all(axis=0)
    if degrees is None:
        degrees = range(1, {1: 9, 2: 6, 3: 4}.get(int(np.sum(~is_ones)), 3))

    def trial(degree: int) -> tuple[Trainer, Array]:
        features = PolynomialFeatures(degree, include_bias=False)
        return run.trainer, np.hstack(
            [run.X[:, is_ones], features.fit_transform(run.X[:, ~is_ones])]
        )

    return _draw_errors(run, "degree", sorted(np.ravel(degrees).tolist()), trial, y, ax)


def _penalties(alphas: ArrayLike | None) -> list[float]:
    return sorted(np.ravel(_PENALTIES if alphas is None else alphas).tolist())


def error_by_alpha(
    model: Any, X: Any, y: ArrayLike, *, alphas: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    run = Run.of(model, X, y)

    def trial(alpha: float) -> tuple[Trainer, Any]:
        return run.trainer.with_setting("penalty", alpha), X

    return _draw_errors(run, "alpha", _penalties(alphas), trial, y, ax)


def error_by_epoch(
    model: Any, X: Any, y: ArrayLike, *, epochs: int = 300, ax: Axes | None = None
) -> Axes:
    run = Run.of(model, X, y)

    def trial(count: int) -> tuple[Trainer, Any]:
        return run.trainer.with_setting("epochs", count), X

    counts = np.unique(np.geomspace(1, epochs, 14).round().astype(int)).tolist()
    return _draw_errors(run, "epochs", counts, trial, y, ax)


def coefficient_path(
    model: Any, X: Any, y: ArrayLike, *, alphas: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    run, penalties = Run.of(model, X, y), np.array(_penalties(alphas))
    trainers = [run.trainer.with_setting("penalty", alpha) for alpha in penalties.tolist()]
    weights = np.array([_trained(run, trainer, X, y) for trainer in trainers])
    is_finite = np.array([not _has_diverged(run, X, end) for end in weights])
    _require_any(run, is_finite)
    scaled = weights[is_finite, :-1] * run.X.std(axis=0)
    ax = draw_coefficients(penalties[is_finite].tolist(), scaled, run.names, "", ax)
    return _noting_divergence(ax, penalties[~is_finite])
