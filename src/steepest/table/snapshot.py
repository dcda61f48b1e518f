"""Puts a trained model into the form in which it is saved."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.families.base import Family
from steepest.families.metrics import finite_or_none
from steepest.formula.interactions import FormulaEncoder
from steepest.inference.effects import joint_root
from steepest.inference.inference import Inference
from steepest.notes import as_flag
from steepest.reading.columns import Reader
from steepest.reading.expressions import literal, sought_labels
from steepest.reading.formats.part import distinct
from steepest.reading.label_reader import LabelReader
from steepest.reading.labellings import Numbers
from steepest.reading.spellings import usual_spellings
from steepest.reading.syntax import quoted
from steepest.table.dataset import Dataset
from steepest.table.statistics import statistics_of
from steepest.table.stored import schema
from steepest.table.stored.migrations import VERSION
from steepest.table.trained import Trained

MOST_WITH_INTERVALS = 1500  # coefficients, whose covariance then takes 24 MB of the file


def saved_form(
    dataset: Dataset, trained: Trained, inference: Inference, baseline: Array
) -> schema.Saved:
    """Return a trained model as it is saved, with its metrics and notes still empty."""
    fit, encoder, target, table = trained.fit, trained.encoder, dataset.target, dataset.loaded.table
    recipe, outcome, origin = fit.recipe, fit.outcome, fit.features.origin
    parser = dataset.loaded.parser
    roles = {role: reader.name for role, reader in parser.roles.items()}
    inputs, absorbed = list(_inputs(dataset)), list(_absorbed(dataset, trained))
    readers = [term.reader() for term in encoder.terms] + [column.reader() for column in inputs]
    readers += [reader for effect in absorbed for reader in effect.readers()]
    return schema.Saved(
        format=schema.FORMAT,
        version=VERSION,
        model=recipe.kind,
        loss=recipe.loss,
        degree=int(recipe.degree),
        target=schema.Target.of(target, classes=dataset.classes, baseline=baseline.tolist()),
        weight=roles.get("weight"),
        exposure=roles.get("exposure"),
        columns=table.names,
        na_values=list(table.options.na_values),
        features=list(encoder.terms),  # type: ignore[arg-type]
        shape=recipe.shape,
        link=recipe.link,
        products=schema.Products(
            [list(factors) for factors in encoder.products], list(encoder.omitted)
        )
        if isinstance(encoder, FormulaEncoder)
        else None,
        computed={name: str(node) for name, node in parser.computed.items()},
        inputs=inputs,
        offset=roles.get("offset"),
        trials=roles.get("trials"),
        absorbed=absorbed,
        uncertainty=_uncertainty(dataset, trained, inference),
        spellings=_spellings(dataset, readers),
        missing_codes=dataset.missing_codes,
        stored_names=dict(table.parts[0].stored_names),
        indices=encoder.indices,
        scores=list(_scores(trained, inference)),
        centred=schema.Centred(list(origin), fit.weights.tolist()) if origin else None,
        training=schema.Training(
            source=table.name,
            rows=int(trained.design.targets.rows),
            solver=outcome.solver,
            alpha=float(recipe.alpha),
            l1_ratio=float(recipe.l1_ratio),
            status=outcome.status,
            gap=finite_or_none(outcome.gap),
            message=fit.verdict.worded(as_flag),
            folds=len(dataset.folds.numbers),
            degrees_of_freedom=finite_or_none(inference.freedom),
            metrics={},
            notes=[],
            warnings=[],
            routine=[],
            cautions=[],
            split=dataset.folds.source.split.description,
            infinite_terms=inference.infinite_terms,
            formula=_formula(dataset, trained),
            **statistics_of(dataset, trained, inference),
        ),
    )


def _scores(trained: Trained, inference: Inference) -> Iterator[schema.Score]:
    fit = trained.fit
    names = distinct(replace(fit.features, origin=()).names(trained.encoder.names))
    terms = [*names, "intercept"]
    for k, weights in enumerate(fit.plain_weights.tolist()):
        errors = None
        if inference.errors is not None:
            row = np.roll(inference.errors[k], 1).tolist()
            errors = dict(zip(["intercept", *names], map(finite_or_none, row)))
        yield schema.Score(
            trained.absorbed.intercept if trained.absorbed else weights[-1],
            dict(zip(names, weights)),
            errors,
            {terms[j]: value for j, value in inference.own_freedoms.items()},
            {terms[j]: value for j, value in inference.profiled().items()},
        )


def _inputs(dataset: Dataset) -> Iterator[schema.Input]:
    """Yield how to read each column that an expression uses.

    Of a column that is only tested, nothing is kept but the labels that it is tested for.
    """
    parser = dataset.loaded.parser
    nodes = parser.computed.values()
    used = {name for node in nodes for name in node.columns}
    for reader in (reader for reader in parser.inputs if reader.name in used):
        if not isinstance(reader, LabelReader):
            yield schema.Input.of(reader)
            continue
        sought = (pair for node in nodes for pair in sought_labels(node))
        codes = {reader.code(literal(value)) for name, value in sought if name == reader.name}
        usual = usual_spellings(dataset.counts.spellings.get(reader.name, {}))
        labelling = reader.labelling
        if isinstance(labelling, Numbers) and reader.name in dataset.loaded.roles.only_tested:
            names = tuple(pair for pair in labelling.names if pair[1] in codes)
            labelling = msgspec.structs.replace(labelling, names=names)
        levels = sorted(usual[code] for code in codes & usual.keys())
        yield schema.Input.of(reader, labelling=labelling, levels=levels)


def _spellings(dataset: Dataset, readers: Iterable[Reader]) -> dict[str, list[str]]:
    """List the other cells that stood for a level which the model knows."""
    cells: dict[str, set[str]] = {}
    for reader in readers:
        if isinstance(reader, LabelReader) and reader.labelling.is_text:
            codes = set(map(reader.code, reader.levels))
            for name, spelling in dataset.counts.spellings.get(reader.name, {}).items():
                if spelling.code in codes:
                    cells.setdefault(reader.name, set()).update(spelling.untidy, [name])
            cells.get(reader.name, set()).difference_update(reader.levels)
    return {name: sorted(spellings) for name, spellings in cells.items() if spellings}


def _absorbed(dataset: Dataset, trained: Trained) -> Iterator[schema.FixedEffect]:
    effects, loaded = trained.scorer.effects, dataset.loaded
    for k, readers in enumerate(loaded.parser.keys["absorbed"] if effects else ()):
        assert effects
        columns = [reader.name for reader in readers]
        labellings = [reader.labelling for reader in readers if isinstance(reader, LabelReader)]
        keys = loaded.numbering.keys_of("absorbed", k, effects.keys[k]).tolist()
        labels = None
        if len(columns) == 1 and columns[0] not in dataset.counts.too_many_levels:
            spelt = usual_spellings(dataset.counts.spellings.get(columns[0], {}))
            labels = [spelt.get(key, "") for key in keys] if spelt else []
        yield schema.FixedEffect(columns, labellings, keys, effects.values[k].tolist(), labels)


def _uncertainty(
    dataset: Dataset, trained: Trained, inference: Inference
) -> schema.Uncertainty | None:
    covariance, weights, absorbed = inference.covariance, trained.fit.weights, inference.absorbed
    if (
        not covariance
        or not covariance.is_complete
        or len(weights) > 1
        or covariance.root.shape[1] > MOST_WITH_INTERVALS
    ):
        return None
    kept, is_exact = covariance.for_intervals()
    joint = joint_root(inference, absorbed, kept) if absorbed else (kept.centre, kept.root, [])
    if not joint:
        return None
    uncertainty = schema.Uncertainty.of(*joint, float(inference.dispersion), is_exact)
    return msgspec.structs.replace(
        uncertainty, unit_weight=_unit_weight(dataset, trained, inference)
    )


def _unit_weight(dataset: Dataset, trained: Trained, inference: Inference) -> float | None:
    """Return the weight to which the dispersion refers, if a row's variance goes by its weight."""
    weighting, family = inference.weighting, inference.family
    if "weight" not in dataset.loaded.parser.roles or family.predicts_probability:
        return None
    if weighting.kind == "precision":
        return 1.0
    if weighting.kind in ("count", "sampling") or not family.takes_precision:
        return None
    # Weights of no stated kind are precisions if the residuals are likelier so than all alike.
    assert inference.fitted
    weighted = inference.fitted.average(family.pearson)
    plain = inference.fitted.inputs.total(partial(_summed_pearson, family)) / weighting.rows
    if not weighted > 0 or math.log(weighted / plain) > weighting.log_sum / weighting.rows:
        return None
    return float(Design(trained.rows).targets.weight / weighting.rows)


def _summed_pearson(family: Family, block: Block) -> float:
    block = block.counted()
    assert block.offset is not None
    return float(family.pearson(block.offset, block.y).sum())


def _formula(dataset: Dataset, trained: Trained) -> str | None:
    """Return a formula that fits the same terms, if there is one."""
    if dataset.options.auto or dataset.decisions.shrunk:
        return _chosen_formula(dataset, trained)
    if dataset.options.formula is not None:
        return " ".join(dataset.options.formula.split())
    recipe, labels, target = trained.fit.recipe, dataset.loaded.roles.labels, dataset.target.name
    if recipe.degree != 1 or not trained.encoder.terms:
        return None
    terms = [
        f"C({quoted(t.name)})" if t.name in labels else quoted(t.name)
        for t in trained.encoder.terms
    ]
    left = target if target in dataset.loaded.roles.computed else quoted(target)
    return f"{left} ~ {' + '.join(terms)}{'' if recipe.fit_intercept else ' - 1'}"


def _chosen_formula(dataset: Dataset, trained: Trained) -> str:
    formula, encoder = dataset.loaded.roles.formula, trained.encoder
    spelt = {
        column.place: f"C({column.spelt})" if column.is_told_labels else column.spelt
        for column in dataset.columns
    }
    spelt |= {column.place: column.call.written for column in dataset.columns if column.call}
    terms = [
        title
        if title in encoder.effects
        else ":".join(spelt[encoder.places[k]] for k, _ in factors)
        for title, factors in zip(encoder.members, encoder.products)
    ]
    terms += [f"offset({offset})" for offset in (formula.offsets if formula else ())]
    left = formula.target.written if formula else quoted(dataset.loaded.roles.given_target)
    return f"{left} ~ {' + '.join(terms) or 1}{'' if trained.fit.recipe.fit_intercept else ' - 1'}"
