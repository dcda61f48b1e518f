"""Judges a fit on rows that it never saw. Each fold repeats every step that learns anything."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import NARROW, Design
from steepest.data.folds import TEST, outer_fold
from steepest.data.moments import Moments, moments_of
from steepest.data.source import merged
from steepest.errors import DivergenceError, InputError, listing
from steepest.model.fitting import fit_settled
from steepest.model.metrics import Judge, Tally
from steepest.model.outcome import Fit
from steepest.model.prediction import Predictor
from steepest.model.recipe import Recipe
from steepest.model.selection import fit_model
from steepest.model.subsets import select
from steepest.progress import announce
from steepest.tables.encoding import Encoding
from steepest.tables.preparing import Prepared

_WIDEST_LEAK = 600


@dataclass(frozen=True)
class Trained:
    encoding: Encoding
    design: Design
    fit: Fit


def train(
    prepared: Prepared, encoding: Encoding, held: tuple[int, ...], moments: Moments | None
) -> Trained:
    recipe, method = prepared.options.recipe(prepared.kind), prepared.options.select
    design = prepared.design(encoding, held)
    if np.count_nonzero(design.targets.class_rows) == 1:
        raise InputError("The rows to train on are all of one class. Give more of the others.")
    if moments:
        design.adopt(moments)
    if method:
        kept = select(
            design, recipe, encoding.groups, method if isinstance(method, str) else "auto"
        )
        encoding = encoding.only(kept)
        design = prepared.design(encoding, held)
    return Trained(encoding, design, fit_model(design, recipe, classes=prepared.classes))


def shared_moments(prepared: Prepared, encoding: Encoding) -> list[Moments | None]:
    """Each fold's own, where one pass can serve the whole fit and all of its folds."""
    plain = prepared.is_complete and not prepared.labels and not prepared.source.is_sparse
    if not (
        plain and prepared.kind == "linear" and prepared.folds and len(encoding.terms) < NARROW
    ):
        return []
    work = partial(_fold_moments, prepared.folds)
    return list(encoding.applied_to(prepared.source).total(work))


def _fold_moments(folds: int, block: Block) -> tuple[Moments | None, ...]:
    tickets = outer_fold(block)
    return tuple(moments_of(block[tickets == k]) for k in range(folds))


def cross_fit(prepared: Prepared, moments: list[Moments | None], notes: list[str]) -> list[Scorer]:
    scorers, unfinished = [], 0
    if prepared.folds and prepared.whole.rows < 3:
        notes.append("There are too few rows to cross-validate.")
        return []
    for k in range(prepared.folds):
        announce("folds", f"Cross-validating: fold {k + 1} of {prepared.folds}", k / prepared.folds)
        try:
            others = merged(moments[:k] + moments[k + 1 :])
            encoding = prepared.encoding((k,))[0]
            same = others and len(others.mean) == len(encoding.terms) + 1
            trained = train(prepared, encoding, (k,), others if same else None)
        except (DivergenceError, InputError) as error:
            notes.append(
                f"There is no cross-validation, because one fold could not be fitted: {error}"
            )
            return []
        unfinished += trained.fit.outcome.status == "max_iter" and prepared.options.tol is not None
        scorers.append(Scorer(trained.encoding, trained.fit.predictor))
    if unfinished:
        notes.append(
            f"{unfinished} of the {prepared.folds} folds ran out of epochs before converging."
        )
    return scorers


@dataclass(frozen=True)
class Scorer:
    encoding: Encoding
    predictor: Predictor

    def scores(self, block: Block) -> Array:
        return self.predictor.scores(self.encoding(block).X)

    def tally(self, judge: Judge, block: Block) -> Tally | None:
        block = block.counted()
        return judge.tally(self.predictor, self.scores(block), block.y, block.weights)


def tallies(
    prepared: Prepared, judge: Judge, whole: Scorer, folds: list[Scorer]
) -> tuple[dict[str, Tally], list[float]]:
    """On the training rows, on each as held out, and on the test share; and each fold's figure."""
    *found, sums = prepared.source.total(partial(_tally, judge, whole, folds, bool(prepared.test)))
    means = np.empty(0) if sums is None else sums[0] / sums[1]
    by_fold = means if prepared.classes else np.sqrt(means)
    return {
        name: each for name, each in zip(("train", "cv", "test"), found) if each
    }, by_fold.tolist()


def _tally(
    judge: Judge, whole: Scorer, folds: list[Scorer], has_test: bool, block: Block
) -> tuple[Any, ...]:
    block, test, predictor = block.counted(), None, whole.predictor
    if has_test:
        held = outer_fold(block) == TEST
        block, test = block[~held], whole.tally(judge, block[held])
    if not folds:
        return whole.tally(judge, block), None, test, None
    tickets, y, weights = outer_fold(block), block.y, block.weights
    trained, unseen = _scores(whole, folds, block, tickets)
    each = (unseen[:, 0] - y) ** 2 if predictor.kind == "linear" else predictor.classes(unseen) == y
    sums = np.array([np.bincount(tickets, part, len(folds)) for part in (weights * each, weights)])
    return *(judge.tally(predictor, part, y, weights) for part in (trained, unseen)), test, sums


def _scores(
    whole: Scorer, folds: list[Scorer], block: Block, tickets: Array
) -> tuple[Array, Array]:
    """Each row's from the whole fit, and from the fold that held it out."""
    first = whole.predictor
    terms = whole.encoding, first.degree, first.origin
    if all((f.encoding, f.predictor.degree, f.predictor.origin) == terms for f in folds):
        stacked = np.vstack([each.predictor.weights for each in (whole, *folds)])
        scores = Scorer(whole.encoding, replace(first, weights=stacked)).scores(block)
        scores = scores.reshape(len(block), len(folds) + 1, len(first.weights))
        return scores[:, 0], scores[np.arange(len(block)), tickets + 1]
    trained = whole.scores(block)
    unseen = np.empty_like(trained)
    for k, scorer in enumerate(folds):
        unseen[tickets == k] = scorer.scores(block[tickets == k])
    return trained, unseen


def leak(trained: Trained, target: str) -> str | None:
    """Says so if least squares can work the target out from the terms with no error at all."""
    design, encoding = trained.design, trained.encoding
    if design.width > _WIDEST_LEAK or design.targets.rows < design.width + 3:
        return None
    if (
        design.n_classes
        and trained.fit.outcome.status == "converged"
        and trained.fit.recipe.kind == "logistic"
        and not trained.fit.recipe.alpha
    ):
        return None  # a leak would have separated the classes
    plain = Design(design.inputs, names=encoding.terms)
    plain.adopt(design.moments)
    plain.targets = design.targets
    fit, variance = fit_settled(plain, Recipe("linear", standardize=True)), design.targets.variance
    if not variance or 2 * fit.trace.loss[-1] > 1e-13 * variance:
        return None
    effects = fit.weights[0, :-1] ** 2 * plain.spread()[1] > 1e-10 * variance
    names = [feature.name for feature in encoding.features] or encoding.terms
    culprits = [name for name, terms in zip(names, encoding.groups) if effects[terms].any()]
    return (
        f"Likely leak: {target!r} is exactly determined by {listing(culprits)}. Unless that will "
        "be known when you predict, leave it out with --drop."
    )
