"""The figures that go with a table's coefficients: tests, margins, influence and importance."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.folds import mixed
from steepest.data.keys import bits_of
from steepest.errors import InputError
from steepest.families.metrics import finite_or_none
from steepest.inference.inference import Inference
from steepest.inference.margins import margin_of
from steepest.reading.table import LINE_BITS, line_number
from steepest.table.dataset import Dataset
from steepest.table.scenarios import Scenarios
from steepest.table.scorer import parts_of
from steepest.table.trained import Trained

_FIGURES = ("log_likelihood", "aic", "bic", "deviance", "residual_df", "dispersion", "adjusted_r2")
_MOST_CONTRASTS = 200  # levels


def statistics_of(dataset: Dataset, trained: Trained, inference: Inference) -> dict[str, Any]:
    """Return the figures that go with the coefficients, as fields of `schema.Training`."""
    encoder = trained.encoder
    recipe = trained.fit.recipe
    figures = inference.figures()
    if trained.absorbed and "adjusted_r2" in figures:
        figures.pop("adjusted_r2")
        figures["within_r2"] = figures["r2"]
    fit = {name: finite_or_none(figures.get(name, np.nan)) for name in _FIGURES}
    fit |= {"within_r2": finite_or_none(figures["within_r2"])} if "within_r2" in figures else {}
    fit |= (
        {recipe.family.shape_name: recipe.shape}
        if recipe.family.shape_name and recipe.shape
        else {}
    )
    members = {
        name: frozenset(term.title for term in terms) for name, terms in encoder.members.items()
    }
    tests = inference.tests(encoder.groups, members) if members and recipe.degree == 1 else {}
    parts = dataset.loaded.table.parts
    return {
        "fit": fit,
        "tests": {
            name: {"statistic": finite_or_none(t.statistic), "df": t.df, "p": finite_or_none(t.p)}
            for name, t in tests.items()
        },
        "margins": _margins(dataset, trained, inference) if dataset.options.margins else None,
        "influence": [
            row._replace(line=line_number(row.line))._asdict()
            | ({"file": parts[row.line >> LINE_BITS].name} if len(parts) > 1 else {})
            for row in inference.influential()
        ],
        "importance": _importance(dataset, trained, inference),
        "penalised_terms": _penalised(dataset, trained),
        "errors": inference.meat.title if inference.meat and inference.kind else "",
        "error_kind": inference.kind,
        "error_reason": inference.explanation,
        "digest": f"{trained.rows.total(_digest) % 2**64:016x}",
    }


def _penalised(dataset: Dataset, trained: Trained) -> dict[str, dict[str, float | str]]:
    summaries: dict[str, dict[str, float | str]] = {}
    freedoms = trained.freedoms
    for title, effect in trained.encoder.effects.items():
        weights = trained.fit.weights[:, trained.encoder.groups[title]]
        k = int(np.ptp(weights, axis=1).argmax())
        shape = effect.shape(weights[k]) if weights[k].any() else "no effect"
        if title in trained.aliased:
            shape = "cannot be told from the fixed effects"
        whose = (
            f"for {(dataset.classes or ())[k]!r}: " if len(weights) > 1 and weights.any() else ""
        )
        key = ":".join(dict.fromkeys(term.name for term in trained.encoder.members[title]))
        summaries[title] = {"columns": key, "df": freedoms[title], "shape": whose + shape}
    return summaries


def _digest(block: Block) -> int:
    assert block.line is not None
    hashes = mixed(mixed(bits_of(block.y) ^ block.line.view(np.uint64)) + bits_of(block.weights))
    return int(hashes.sum(where=block.weights > 0))


def scenarios_of(dataset: Dataset, trained: Trained) -> Scenarios:
    return Scenarios(trained.scorer, dataset.loaded.parser.features, dataset.loaded.parser.computed)


def _margins(
    dataset: Dataset, trained: Trained, inference: Inference
) -> dict[str, dict[str, float | None]]:
    """Return the mean slope for each number, and mean change from the baseline for each level.

    A column of 0 and 1 has no values between them, so it gets the change from 0 to 1.
    """
    fit = trained.fit
    scenarios = scenarios_of(dataset, trained)
    weight = trained.design.targets.weight
    if len(fit.weights) > 1 or not fit.recipe.family.is_smooth or not trained.encoder.terms:
        raise InputError(
            "--margins is for a regression, or two classes, on a table with named columns."
        )
    if trained.absorbed and not fit.recipe.is_least_squares:
        raise InputError(
            "--margins would need the uncertainty of every fixed effect. Read the ratios instead, "
            "or list the effects before the |."
        )
    rows, sums = trained.rows.map(Block.counted), {}
    for variable in scenarios.variables():
        name = variable.reader.name
        column = dataset.profile.column(variable.place)
        if not variable.levels and column.is_binary and (column.low, column.high) == (0, 1):
            off, on = (rows.total(partial(scenarios.total_at, variable, end)) for end in (0.0, 1.0))
            sums[name] = on - off
        elif not variable.levels:
            sums[name] = rows.total(
                partial(scenarios.total_slope, variable, (column.high - column.low) / 10 or 1.0)
            )
        elif len(variable.levels) <= _MOST_CONTRASTS:
            first, *others = (
                rows.total(partial(scenarios.total_at, variable, variable.reader.code(level)))
                for level in variable.levels
            )
            sums |= {
                f"{name}={level}": total - first
                for level, total in zip(variable.levels[1:], others)
            }
    margins = {
        name: margin_of(total / weight, inference.covariance) for name, total in sums.items()
    }
    return {
        name: dict(zip(margin._fields, map(finite_or_none, margin)))
        for name, margin in margins.items()
    }


def _importance(dataset: Dataset, trained: Trained, inference: Inference) -> dict[str, float]:
    """Return the standard deviation of each column's whole part of the score, largest first."""
    encoder = trained.encoder
    fit = trained.fit
    scenarios = scenarios_of(dataset, trained)
    design = inference.measured
    weights = np.where(inference.is_infinite, 0.0, fit.weights)[:, :-1]
    members = encoder.members
    owners: list[list[str]] = [[] for _ in encoder.names]
    for title, columns in encoder.groups.items():
        names = [name for term in members.get(title, ()) for name in scenarios.columns_of(term)]
        for j in columns:
            owners[j] = names or [title]
    groups: dict[frozenset[str], tuple[str, list[int]]] = {}
    for k, factors in enumerate(fit.features.factors()):
        names = list(dict.fromkeys(name for j in factors for name in owners[j]))
        groups.setdefault(frozenset(names), (":".join(names), []))[1].append(k)
    variances = _variances(design, weights, [np.array(columns) for _, columns in groups.values()])
    deviations = zip(
        (title for title, _ in groups.values()),
        np.sqrt(np.maximum(variances, 0) / len(weights)).tolist(),
    )
    return dict(sorted(deviations, key=lambda pair: -pair[1]))


def _variances(design: Design, weights: Array, groups: list[Array]) -> Array:
    if moments := design.moments:
        parts = (
            (weights[:, columns], moments.scatter[np.ix_(columns, columns)]) for columns in groups
        )
        return (
            np.array(
                [np.vdot(coefficients @ scatter, coefficients) for coefficients, scatter in parts]
            )
            / moments.weight
        )
    several = [k for k, columns in enumerate(groups) if len(columns) > 1]
    variances = np.zeros(len(groups))
    if len(several) < len(groups):
        by_column = (weights**2).sum(axis=0) * design.spread()[1]
        variances = np.array([by_column[columns[0]] for columns in groups])
    if several:
        work = partial(_summed_parts, weights, [groups[k] for k in several])
        sums, squares = design.total(work) / design.targets.weight
        variances[several] = (squares - sums**2).sum(axis=0)
    return variances


def _summed_parts(weights: Array, groups: list[Array], block: Block) -> Array:
    parts = [parts_of(block.X, coefficients, groups) for coefficients in weights]
    return np.array([[block.weights @ part**power for part in parts] for power in (1, 2)])
