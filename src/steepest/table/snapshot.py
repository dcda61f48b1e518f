"""Puts a trained model into the form in which it is saved."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import msgspec
import numpy as np

from steepest.data.block import Array, Block
from steepest.families.metrics import finite_or_none
from steepest.formula.interactions import FormulaEncoder
from steepest.formula.terms.surface import Surface
from steepest.inference.inference import Inference
from steepest.notes import as_flag
from steepest.reading.columns import Reader
from steepest.reading.expressions import literal, sought_labels
from steepest.reading.formats.part import distinct
from steepest.reading.label_reader import LabelReader
from steepest.reading.labellings import Numbers, number_label
from steepest.reading.spellings import usual_spellings
from steepest.reading.syntax import quoted
from steepest.table.dataset import Dataset
from steepest.table.drift.training import summaries_of
from steepest.table.kept_baselines import stored_comparisons, stored_thresholds
from steepest.table.kept_uncertainty import (
    level_variances,
    stored_flat_directions,
    stored_satterthwaite,
    stored_spread,
    stored_uncertainty,
)
from steepest.table.statistics import statistics_of
from steepest.table.stored import schema
from steepest.table.stored.migrations import VERSION
from steepest.table.stored.random_effects import RandomEffect
from steepest.table.trained import Trained


def saved_form(
    dataset: Dataset, trained: Trained, inference: Inference, baseline: Array, sample: Block
) -> schema.Saved:
    """Return a trained model as it is saved, with its metrics and notes still empty."""
    fit, encoder, target, table = trained.fit, trained.encoder, dataset.target, dataset.loaded.table
    recipe, outcome, origin = fit.recipe, fit.outcome, fit.features.origin
    parser = dataset.loaded.parser
    roles = {role: reader.name for role, reader in parser.roles.items()}
    inputs, absorbed = list(_inputs(dataset)), list(_absorbed(dataset, trained))
    readers = [term.reader() for term in encoder.terms] + [column.reader() for column in inputs]
    readers += [reader for effect in absorbed for reader in effect.readers()]
    uncertainty, options = stored_uncertainty(dataset, trained, inference), dataset.options
    names = {target.name, *(reader.name for reader in readers)}
    return schema.Saved(
        format=schema.FORMAT,
        version=VERSION,
        model=recipe.kind,
        loss=recipe.loss,
        degree=int(recipe.degree),
        target=schema.Target.of(
            target,
            classes=dataset.classes,
            baseline=baseline.tolist(),
            as_text=_classes_as_text(dataset),
        ),
        weight=roles.get("weight"),
        exposure=roles.get("exposure"),
        columns=table.names,
        na_values=list(table.options.na_values),
        features=list(encoder.terms),  # type: ignore[arg-type]
        shape=recipe.shape,
        link=recipe.link,
        threshold=recipe.threshold,
        summaries=list(summaries_of(dataset, trained, sample, absorbed)),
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
        uncertainty=uncertainty,
        covariance=None if uncertainty and uncertainty.is_exact else stored_spread(inference),
        flat_directions=stored_flat_directions(dataset, trained, inference),
        random_effects=[RandomEffect.of(*parts) for parts in inference.random_effects],
        level_variances=level_variances(trained),
        satterthwaite=stored_satterthwaite(inference),
        titles={name: title for name, title in table.parts[0].titles.items() if name in names},
        spellings=_spellings(dataset, readers),
        missing_codes=dataset.missing_codes,
        stored_names=dict(table.parts[0].stored_names),
        thresholds=stored_thresholds(inference, bool(uncertainty)),
        comparisons=stored_comparisons(dataset, inference),
        indices=encoder.indices,
        scores=list(_scores(trained, inference, options.level)),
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
            is_formula_written=options.formula is not None and not options.auto,
            level=float(options.level),
            dropped_rows=_dropped_rows(dataset, trained),
            drops_gaps=options.rule_for_gaps == "drop",
            **statistics_of(dataset, trained, inference, sample),
        ),
    )


def _dropped_rows(dataset: Dataset, trained: Trained) -> int:
    """Count the rows that took no part, neither in the fit nor as test rows."""
    levels = trained.absorbed.levels if trained.absorbed else None
    unused = dataset.loaded.source.n_rows - dataset.profile.rows + dataset.counts.dropped.total()
    return int(unused + (levels.dropped if levels else 0))


def _scores(trained: Trained, inference: Inference, level: float) -> Iterator[schema.Score]:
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
            {terms[j]: value for j, value in inference.profiled(level).items()},
            [terms[j] for j in np.flatnonzero(inference.is_beyond_wald[k])],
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
    penalised = {
        title: effect.written if isinstance(effect, Surface) else title
        for title, effect in encoder.effects.items()
    }
    terms = [
        penalised[title]
        if title in penalised
        else ":".join(spelt[encoder.places[k]] for k, _ in factors)
        for title, factors in zip(encoder.members, encoder.products)
        if not encoder.terms[factors[0][0]].is_grouping
    ]
    terms += formula.random if formula else []
    terms += [f"offset({offset})" for offset in (formula.offsets if formula else ())]
    left = formula.target.written if formula else quoted(dataset.loaded.roles.given_target)
    return f"{left} ~ {' + '.join(terms) or 1}{'' if trained.fit.recipe.fit_intercept else ' - 1'}"


def _classes_as_text(dataset: Dataset) -> list[str]:
    target, classes = dataset.target, dataset.classes or []
    is_read_as_text = isinstance(target, LabelReader) and target.labelling.is_text
    if not classes or is_read_as_text or None in map(number_label, classes):
        return []
    spelt = {number_label(text): text for text in dataset.loaded.survey.stored_texts(target.name)}
    return [spelt.get(number_label(name), name) for name in classes] if spelt else []
