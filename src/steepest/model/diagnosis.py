"""Names the cause when a fit is not all that it seems."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy.sparse import csgraph

from steepest.data.block import Array, Block, densified
from steepest.errors import (
    CollinearityWarning,
    ConvergenceWarning,
    SeparationWarning,
    SteepestWarning,
    counted,
    listing,
)
from steepest.kernels.losses import Mistake, SquaredSigmoid
from steepest.objective import Objective
from steepest.objective.curvature import effect_on_margins
from steepest.objective.stability import stable_rate
from steepest.solvers.batch import Batch
from steepest.solvers.descent import is_automatic
from steepest.solvers.loop import Rules, Run
from steepest.solvers.state import Solver


def _knows_rank(objective: Objective) -> bool:
    """A solver that never asked for the geometry proved full rank its own way, or is wide."""
    return "geometry" in vars(objective)


def dependence(objective: Objective) -> list[SteepestWarning]:
    design, found = objective.design, []
    if _knows_rank(objective):
        geometry = objective.geometry
        constant = np.flatnonzero(geometry.scale == 0)
        for group in _groups(geometry.dependencies != 0)[:5]:
            found.append(f"{listing(design.names[j] for j in group)} are linearly dependent")
    elif not objective.is_narrow:
        mean, variance = design.spread()
        constant = np.flatnonzero(variance + mean**2 * (not objective.fit_intercept) == 0)
        if design.width - len(constant) + objective.fit_intercept > design.targets.rows:
            found.append(f"there are more columns than the {design.targets.rows:,} rows can settle")
    else:
        return []
    sentences = []
    if found:
        sentences.append(
            f"The coefficients are not unique: {'; '.join(found)}. Of all those that fit equally "
            "well, these are the smallest. Drop a column from each group, or set alpha above 0."
        )
    if len(constant):
        names = listing(design.names[j] for j in constant)
        told = "is constant, so its" if len(constant) == 1 else "are constant, so each"
        sentences.append(f"{names} {told} coefficient is 0.")
    return [CollinearityWarning(" ".join(sentences))] if sentences else []


def _groups(involved: Array) -> list[Array]:
    """Columns that are linked by taking part in the same dependency."""
    members = np.flatnonzero(involved.any(axis=1))
    if not len(members):
        return []
    links = involved[members].astype(np.float32)
    count, labels = csgraph.connected_components(links @ links.T > 0, directed=False)
    return [members[labels == group] for group in range(count)]


def shortest(objective: Objective, weights: Array) -> Array:
    """The minimum-norm weights with the same scores."""
    if not _knows_rank(objective) or objective.geometry.is_full_rank:
        return weights
    short = objective.geometry.shortest(weights[:, :-1], objective.units)
    intercept = weights[:, -1] + (weights[:, :-1] - short) @ objective.geometry.centre
    return np.column_stack([short, intercept])


def separation(objective: Objective, run: Run) -> SeparationWarning | None:
    state, names = run.state, objective.design.names
    if run.status != "separated" and objective.is_narrow:
        return None
    alone = _separating_columns(objective) if objective.shape[0] == 1 else np.empty(0, np.intp)
    if run.status != "separated" and not len(alone):
        return None
    complete = state.mistakes == 0
    direction = state.weights if state.escape is None or complete else state.escape
    effects = np.abs(direction[:, :-1]).max(axis=0) * np.sqrt(objective.design.spread()[1])
    involved = np.flatnonzero(effects >= (0.05 if complete else 1e-3) * effects.max())
    if len(alone):
        involved = alone
    columns = listing(names[j] for j in involved[np.argsort(-effects[involved], kind="stable")])
    what = f"The classes are completely separated by {columns}"
    if not complete:
        what = f"The classes are partly separated by {columns}, which predicts some rows perfectly"
        flat = isinstance(objective.loss, SquaredSigmoid) and state.escape is not None
        if flat and not effect_on_margins(objective, direction).separates:
            what = f"Squared error keeps falling as the sigmoid of {columns} sharpens to a step"
    return SeparationWarning(
        f"{what}, so there is no finite optimum. The model classifies, but the size of its "
        "coefficients and the confidence of its probabilities mean nothing. Set alpha above 0 "
        "for a finite answer."
    )


def _separating_columns(objective: Objective) -> Array:
    """Columns that alone keep two classes apart, bar ties; those without ties if there are any."""
    parts = objective.design.total(partial(_class_ranges, objective.design.width))
    (low0, high0), (low1, high1) = (
        (part[:, 0].min(0), part[:, 1].max(0)) for part in np.swapaxes(parts, 0, 1)
    )
    varying = np.minimum(low0, low1) < np.maximum(high0, high1)
    if not objective.fit_intercept:
        apart = ((high0 <= 0) & (low1 >= 0)) | ((high1 <= 0) & (low0 >= 0))
        return np.flatnonzero(varying & apart)
    strictly = np.flatnonzero((high0 < low1) | (high1 < low0))
    return (
        strictly if len(strictly) else np.flatnonzero(varying & ((high0 <= low1) | (high1 <= low0)))
    )


def _class_ranges(width: int, block: Block) -> list[Array]:
    ranges = np.tile([[np.inf], [-np.inf]], (2, 1, width))
    for label in (0, 1):
        X = block.X[(block.y == label) & (block.weights > 0)]
        if X.shape[0]:
            ranges[label] = [densified(end).ravel() for end in (X.min(axis=0), X.max(axis=0))]
    return [ranges]


def verdict(
    objective: Objective, solver: Solver, rules: Rules, run: Run, status: str, gap: float
) -> tuple[str, list[SteepestWarning]]:
    """The message for a run that did not end in separation, and its warning if it needs one."""
    epochs = counted(run.state.epoch, "epoch" if isinstance(solver, Batch) else "iteration")
    if status == "early_stopped":
        return f"Stopped early: validation loss was best at epoch {run.history.best_epoch}.", []
    if rules.tol is None and status == "max_iter":
        return f"Ran the {epochs} asked for.", []
    if isinstance(objective.loss, Mistake):
        message = _perceptron_verdict(objective, rules, run, epochs)
    elif status == "converged":
        if solver.name == "exact":
            return "Solved exactly.", []
        least = "a local minimum" if isinstance(objective.loss, SquaredSigmoid) else "its minimum"
        within = max(gap, 1e-15)
        return f"Converged in {epochs}: the objective is within {within:.0e} of {least}.", []
    else:
        distance = f"may be {gap:.2g} above" if np.isfinite(gap) else "is not known to be near"
        message = (
            f"Not converged after {epochs}: the objective {distance} its minimum (relative; "
            f"tol is {rules.tol:g}). {_remedy(objective, solver, rules, run)}"
        )
    return message, [] if status == "converged" else [ConvergenceWarning(message)]


def _perceptron_verdict(objective: Objective, rules: Rules, run: Run, epochs: str) -> str:
    if run.status == "converged":
        return f"Converged in {epochs}: the last had no mistake."
    kept = "The best weights seen are kept"
    if not rules.patience:
        wrong = 100 * run.history.best_score / objective.design.targets.weight
        kept += f"; they get {wrong:.3g}% of the rows wrong"
    if run.status == "not_separable" or rules.is_hopeless():
        if not objective.fit_intercept:
            return (
                "No plane through the origin separates the classes, so no perceptron without an "
                f"intercept can fit them. {kept}. Fit an intercept."
            )
        return (
            f"The classes are not linearly separable, so no perceptron can fit them. {kept}. "
            "Raise the degree, or use logistic regression."
        )
    separable = "are linearly separable" if objective.is_narrow else "may be linearly separable"
    remedy = "lower alpha" if objective.penalty.alpha else "raise max_iter"
    return f"Not converged after {epochs}, but the classes {separable}: {remedy}. {kept}."


def _remedy(objective: Objective, solver: Solver, rules: Rules, run: Run) -> str:
    if not isinstance(solver, Batch):
        if run.state.epoch >= rules.max_iter:
            return "Raise max_iter, or alpha."
        return "Rounding stops any further progress: drop nearly dependent columns, or raise alpha."
    direct = f', or use solver="{"newton" if objective.is_narrow else "lbfgs"}"'
    if is_automatic(solver.options):
        return f"Raise max_iter{direct}."
    limit = stable_rate(objective, solver.options.batch_size)
    # Near the limit the steps bounce across the valley, and noisy ones never settle.
    remedy = "Lower the rate" if run.state.rate > 0.95 * limit else "Raise max_iter"
    return (
        f"The rate was {run.state.rate:.3g}, and rates up to {limit:.3g} are stable. "
        f'{remedy}, or leave learning_rate as "auto".'
    )
