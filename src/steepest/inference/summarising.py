"""Makes the summary of an estimator's fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from steepest.arguments import is_share, require
from steepest.data.block import Array, Block
from steepest.data.storages.dense import Dense
from steepest.data.threads import computing
from steepest.errors import InputError
from steepest.fitting.prediction import Predictor
from steepest.inference.coefficients import Coefficients
from steepest.inference.covariance import Covariance
from steepest.inference.delta import Outcome, centred, in_weights
from steepest.inference.inference import Inference
from steepest.inference.summary import Margin, Summary, describe_classes
from steepest.sums import merged


@computing()
def summary_of(inference: Inference, level: float, with_margins: bool = False) -> Summary:
    require(is_share(level), "level", level, "between 0 and 1")
    fit, family, covariance = inference.fit, inference.family, inference.covariance
    coefficients = inference.intercept_first(fit.plain_weights)
    figures: dict[str, Any] = inference.figures()
    if family.ratio and len(fit.weights) == 1:
        figures[f"{family.ratio}_ratios"] = np.exp(coefficients)

    notes = [] if fit.outcome.status == "converged" else [fit.outcome.message]
    notes += [note.worded() for note in inference.notes(_counting_from_zero)]
    if inference.classes:
        notes.append(describe_classes(inference.classes, family))

    errors, limit = inference.errors, inference.limit
    names = [*inference.terms[inference.has_intercept :], "intercept"]
    is_regression = covariance and fit.recipe.is_least_squares
    return Summary(
        family.title,
        inference.terms,
        inference.classes if len(fit.weights) > 1 else None,
        coefficients,
        None if errors is None else inference.intercept_first(errors),
        float(level),
        inference.freedom,
        inference.weighting.observations,
        notes=notes,
        errors={"kind": inference.kind, "reason": inference.explanation},
        infinite_terms=tuple(inference.infinite_terms),
        separated_rows=tuple(map(int, limit.positions)) if limit else (),
        influence=tuple(inference.influential()),
        margins=_margins(inference) if with_margins else None,
        _regression=(fit.predictor, covariance) if covariance and is_regression else None,
        _is_about_zero=not fit.recipe.fit_intercept,
        _root=_reported_root(inference, covariance) if covariance else None,
        _columns=tuple(inference.design.input_names or ()),
        _own_freedoms={names[j]: value for j, value in inference.own_freedoms.items()},
        _profiled={names[j]: value for j, value in inference.profiled(level).items()},
        _has_precisions=inference.weighting.kind == "precision"
        and not inference.weighting.is_uniform,
        thresholds=_thresholds(inference, level),
        **figures,
    )


def _thresholds(inference: Inference, level: float) -> Coefficients | None:
    if not inference.fit.thresholds:
        return None
    is_trusted = inference.kind and inference.fit.outcome.status != "separated"
    root = inference.threshold_root if is_trusted else None
    values, classes = inference.fit.thresholds, inference.classes or ()
    return Coefficients.of_thresholds(classes, values, root, inference.freedom, level)


def _reported_root(inference: Inference, covariance: Covariance) -> Array | None:
    if not covariance.is_complete:
        return None
    directions = covariance.reported(covariance.root, inference.fit.features)
    return np.array([inference.intercept_first(direction).ravel() for direction in directions]).T


def _margins(inference: Inference) -> dict[str, Margin]:
    """Return each column's mean slope, or for a column of 0s and 1s the change from 0 to 1."""
    fit = inference.fit
    if len(fit.weights) > 1 or fit.thresholds:
        raise InputError("Marginal effects are for a regression, or for two classes.")
    plain = inference.design.at_degree(1)
    spreads = np.sqrt(plain.spread()[1])
    is_binary = (plain.total(_not_binary) == 0) & (spreads > 0)
    steps = 1e-5 * np.where(spreads > 0, spreads, 1.0)
    means = plain.total(partial(_changes, fit.predictor, steps, is_binary)) / plain.targets.weight
    errors, covariance = np.full(len(means), np.nan), inference.covariance
    if covariance:
        errors = covariance.of(centred(means[:, 1:], covariance.centre))
    return dict(zip(plain.names, map(Margin, means[:, 0].tolist(), errors.tolist())))


def _not_binary(block: Block) -> Array | None:
    chunks = (chunk.X.dense() for chunk in block.counted().dense_chunks())
    counts: Array | None = merged(((X != 0) & (X != 1)).sum(axis=0) for X in chunks)
    return counts


def _changes(predictor: Predictor, steps: Array, is_binary: Array, block: Block) -> Array | None:
    def along(chunk: Block, j: int, sign: int) -> Array:
        X = chunk.X.dense().copy()
        X[:, j] = sign > 0 if is_binary[j] else X[:, j] + sign * steps[j]
        factors = sign * chunk.weights / (1.0 if is_binary[j] else 2 * steps[j])
        terms = predictor.features(X.shape[1])(replace(chunk, X=Dense(X)))
        means, slopes = Outcome(predictor.family).at(terms.scores(predictor.weights))
        return np.append(factors @ means, in_weights(terms.X, slopes * factors[:, None, None]))

    sums: Array | None = merged(
        np.array([along(chunk, j, 1) + along(chunk, j, -1) for j in range(len(steps))])
        for chunk in block.counted().dense_chunks()
    )
    return sums


def _counting_from_zero(positions: Sequence[int]) -> str:
    return f"{', '.join(map(str, positions))}, counting from 0"
