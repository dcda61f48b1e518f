"""Looks for columns that give the target away exactly."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from steepest.data.block import Block, joined
from steepest.data.design import Design
from steepest.errors import DataWarning, listing
from steepest.fitting.fit import fit_settled
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.checkpoint import Checkpoints
from steepest.notes import Note
from steepest.table.dataset import Dataset
from steepest.table.trained import Trained

_WIDEST_LEAK = 600  # terms


def leak(dataset: Dataset, trained: Trained, checkpoints: Checkpoints) -> Iterator[Note]:
    """Say so if least squares can work the target out from the terms with no error at all."""
    design, fit = trained.design, trained.fit
    encoder, target = trained.encoder, dataset.target.name
    if encoder.effects:  # the same columns are tried as straight lines, if the fit is near perfect
        if trained.reml and trained.reml.summed_loss > 0.1 * trained.reml.null_loss:
            return
        encoder = dataset.plain_encoder(trained.rows)
        if not encoder.terms:
            return
        design = dataset.design(encoder, trained.rows)
    elif trained.absorbed:  # its design has lost what the effects explain of each column
        if fit.recipe.is_least_squares and not fit.recipe.alpha and _has_errors(trained):
            return
        design = dataset.design(encoder, trained.rows)
    if not 0 < design.width <= _WIDEST_LEAK or design.targets.rows < design.width + 3:
        return
    variance = design.targets.variance
    is_penalised = fit.recipe.alpha or trained.freedoms
    could_separate = fit.recipe.family.gives_probabilities and not is_penalised
    if could_separate and fit.outcome.status == "converged":
        return  # a leak would have separated the classes
    plain = Design(design.inputs.map(_without_offset), names=encoder.names)
    plain = plain.with_moments(design.measure_moments())
    linear = Recipe("linear", standardize=True)
    exact = fit_settled(plain, linear, checkpoints=checkpoints.within("leak"))
    if not variance or 2 * exact.trace.loss[-1] > 1e-13 * variance:
        return
    matters = exact.weights[0, :-1] ** 2 * plain.spread()[1] > 1e-10 * variance
    names = tuple(name for name, terms in encoder.groups.items() if matters[terms].any())
    # Many columns can match any classes, or any few distinct rows, without one being the answer.
    if len(names) > 1 and (design.n_classes or _is_saturated(plain, int(matters.sum()))):
        return
    yield Note(
        f"Likely leak: {target!r} is exactly determined by {listing(names)}.",
        "Unless that will be known when you predict, leave it out with --drop.",
        severity=DataWarning,
        columns=names,
        topic="leak",
    )


def _has_errors(trained: Trained) -> bool:
    return bool(2 * trained.fit.trace.loss[-1] > 1e-6 * trained.design.targets.variance)


def _is_saturated(design: Design, terms: int) -> bool:
    rows = joined(design.sample(5000).inputs.total(lambda block: [block]))
    return len(np.unique(rows.X.dense(), axis=0)) < terms + 4


def _without_offset(block: Block) -> Block:
    return replace(block, offset=None)
