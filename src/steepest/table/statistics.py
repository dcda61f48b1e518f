"""The figures that go with a table's coefficients: tests, influence and importance."""

from __future__ import annotations

from typing import Any

import numpy as np

from steepest.data.block import Block
from steepest.data.folds import mixed
from steepest.data.keys import bits_of
from steepest.families.metrics import finite_or_none
from steepest.inference.hypotheses import Test
from steepest.inference.inference import Inference
from steepest.reading.table import LINE_BITS, line_number
from steepest.table.dataset import Dataset
from steepest.table.importance import importance
from steepest.table.scenarios import Scenarios
from steepest.table.trained import Trained

_FIGURES = ("log_likelihood", "aic", "bic", "deviance", "residual_df", "dispersion", "adjusted_r2")
_OF_MIXED = ("residual_sd", "reml_criterion")


def statistics_of(
    dataset: Dataset, trained: Trained, inference: Inference, sample: Block
) -> dict[str, Any]:
    """Return the figures that go with the coefficients, as fields of `schema.Training`."""
    encoder = trained.encoder
    recipe = trained.fit.recipe
    figures = inference.figures()
    if trained.absorbed and "adjusted_r2" in figures:
        figures.pop("adjusted_r2")
        figures["within_r2"] = figures["r2"]
    fit = {name: finite_or_none(figures.get(name, np.nan)) for name in _FIGURES}
    fit |= {"within_r2": finite_or_none(figures["within_r2"])} if "within_r2" in figures else {}
    if encoder.random_terms:
        fit |= {name: finite_or_none(figures[name]) for name in _OF_MIXED if name in figures}
    fit |= (
        {recipe.family.shape_name: recipe.shape}
        if recipe.family.shape_name and recipe.shape
        else {}
    )
    members = {
        name: frozenset(term.title for term in terms) for name, terms in encoder.members.items()
    }
    tests = inference.tests(encoder.groups, members) if members and recipe.degree == 1 else {}
    freedoms = inference.test_freedoms(encoder.groups, members)
    parts = dataset.loaded.table.parts
    return {
        "fit": fit,
        "tests": {
            name: _as_figures(test) | ({"residual_df": freedoms[name]} if name in freedoms else {})
            for name, test in tests.items()
        },
        "proportionality": {
            name: _as_figures(test)
            for name, test in inference.assumption_tests(encoder.groups).items()
        },
        "first_stage": {
            name: {key: finite_or_none(value) for key, value in test.items()}
            for name, test in inference.first_stage().items()
        },
        "overidentification": _as_figures(test)
        if (test := inference.overidentification())
        else None,
        "influence": [
            row._replace(line=line_number(row.line))._asdict()
            | ({"file": parts[row.line >> LINE_BITS].name} if len(parts) > 1 else {})
            for row in inference.influential()
        ],
        "importance": importance(scenarios_of(dataset, trained), inference, sample),
        "penalised_terms": _penalised(dataset, trained),
        "errors": inference.meat.title if inference.meat and inference.kind else "",
        "error_kind": inference.kind,
        "error_reason": inference.explanation,
        "digest": f"{trained.rows.total(_digest) % 2**64:016x}",
    }


def _as_figures(test: Test) -> dict[str, float | None]:
    return {"statistic": finite_or_none(test.statistic), "df": test.df, "p": finite_or_none(test.p)}


def _penalised(dataset: Dataset, trained: Trained) -> dict[str, dict[str, float | str]]:
    summaries: dict[str, dict[str, float | str]] = {}
    freedoms = trained.freedoms
    random = {title for term in trained.encoder.random_terms for title in term.titles}
    for title, effect in trained.encoder.effects.items():
        if title in random:
            continue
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
    strata = () if block.stratum is None else block.stratum.T.astype(np.float64)
    for values in (block.start, block.stop, *strata):
        hashes = hashes if values is None else mixed(hashes + bits_of(values))
    return int(hashes.sum(where=block.weights > 0))


def scenarios_of(dataset: Dataset, trained: Trained, parts_curves: bool = True) -> Scenarios:
    parser = dataset.loaded.parser
    return Scenarios(trained.scorer, parser.features, parser.computed, parts_curves)
