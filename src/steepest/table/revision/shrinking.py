"""Shrinks the terms at fault, when a fit that nobody wrote out is separated or clearly overfits."""

from __future__ import annotations

from dataclasses import replace

from steepest.errors import counted, listing
from steepest.notes import Option, decision
from steepest.table.dataset import Dataset
from steepest.table.decisions.record import Decisions
from steepest.table.trained import Trained

_FEWEST_ROWS = 10  # with fewer, no penalty can be chosen from them
_MANY_LEVELS = 20
# Each of these asks for the plain fit, or for figures that a shrunk one cannot give.
_PLAIN = {"select", "firth", "auto", "formula", "classical", "robust", "cluster", "hac", "margins"}
_PLAIN |= {"solver", "epochs", "tol", "l1_ratio"}


def with_shrinking(dataset: Dataset, trained: Trained, decisions: Decisions) -> Decisions:
    """Decide which terms to shrink, if the fit shows that any need it."""
    options, recipe = dataset.options, trained.fit.recipe
    is_plain = options.alpha is not None or options.given & _PLAIN or recipe.descent
    if is_plain or decisions.is_ridge or not recipe.family.suits_newton:
        return decisions
    if trained.design.targets.rows < _FEWEST_ROWS:
        return decisions

    if trained.fit.outcome.status == "separated":
        names = _separating(trained)
        columns = listing(trained.fit.verdict.columns, 3) or "the columns"
        fault = f"{columns} would predict some rows perfectly, with infinite coefficients"
        if names:
            fault = "some levels would have infinite coefficients"
    else:
        names = _crowded_labels(trained)
        fault = _overfitting(dataset, trained) or _running_off(trained)
    if not fault:
        return decisions

    undo = "{} fits it plainly.", Option("alpha", 0)
    can_be_own = recipe.degree == 1 and not (options.checkpoint or dataset.recipe.searches)
    if names and can_be_own and not set(names) <= set(decisions.shrunk):
        shrunk = tuple(dict.fromkeys([*decisions.shrunk, *names]))
        cause = f"The effects of {listing(shrunk, 6)} are shrunk, because otherwise {fault}."
        return replace(decisions, shrunk=shrunk, on_shrinking=(decision(cause, *undo),))
    cause = f"Every coefficient is shrunk, by a cross-validated ridge, because otherwise {fault}."
    return replace(decisions, shrunk=(), is_ridge=True, on_shrinking=(decision(cause, *undo),))


def _separating(trained: Trained) -> list[str]:
    """Return the columns to blame for a separation, if it is all the work of levels or flags."""
    encoder, blamed = trained.encoder, set(trained.fit.verdict.columns)
    names = []
    for term in encoder.terms:
        columns = encoder.groups.get(term.title, ())
        own = {encoder.names[j]: k for k, j in enumerate(columns) if encoder.names[j] in blamed}
        if own and not (term.labels or all(term.binary_columns[k] for k in own.values())):
            return []
        names += [term.name] if own else []
    return names


def _overfitting(dataset: Dataset, trained: Trained) -> str:
    """Say how the fit is too large for its rows, or return nothing if it is not."""
    design, weights, family = trained.design, trained.fit.weights, trained.fit.predictor.family
    plain_size = weights.shape[1] * max(1, len(weights) - 1)
    size = trained.reml.freedom if trained.reml else plain_size
    rows = design.targets.weight if dataset.weight_kind == "count" else design.targets.rows
    counts = f"{counted(round(size), 'coefficient')} would"
    if size >= rows - 1:
        return f"{counts} fit the {rows:,.0f} rows exactly"
    is_crowded = (size >= 10 and rows < 3 * size) or (size >= 20 and rows <= 5 * size)
    if not (is_crowded or _crowded_labels(trained)):
        return ""

    # Each coefficient lowers the loss on its own rows by about as much as it adds on new ones.
    null_loss = trained.fit.recipe.objective_on(design).null_value
    loss = trained.reml.loss.value if trained.reml else trained.fit.trace.loss[-1]
    dispersion = 1.0 if family.classifies else 2 * loss * rows / (rows - size)
    optimism = dispersion * size / rows * (1 + size / (rows - size) / 2) / max(null_loss, 1e-300)
    skill = 1 - loss / max(null_loss, 1e-300)
    if optimism > max(0.1, skill / 2):
        return f"{counts} overfit the {rows:,.0f} rows"
    return ""


def _running_off(trained: Trained) -> str:
    """Say so if Newton's method has stalled, as it does where a separation is too fine to prove."""
    is_stalled = trained.fit.outcome.status == "max_iter" and trained.fit.recipe.family.classifies
    return "the coefficients would grow without settling" if is_stalled else ""


def _crowded_labels(trained: Trained) -> list[str]:
    """Return the columns with many levels, if between them they make most of the coefficients."""
    terms = [term for term in trained.encoder.terms if not term.is_penalised]
    labels = [term for term in terms if len(term.labels) >= _MANY_LEVELS]
    size = sum(len(term.names) for term in terms)
    is_most = 2 * sum(len(term.names) for term in labels) > size
    return [term.name for term in labels] if is_most else []
