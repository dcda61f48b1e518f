"""Trains a model on some of a dataset's rows: all of them, or those outside one fold."""

from __future__ import annotations

from steepest.arguments import is_number
from steepest.data.design import NARROW, Design
from steepest.data.source import Source
from steepest.fitting.diagnosis import aliased_columns
from steepest.fitting.effects.absorbed import FixedEffects
from steepest.fitting.outcome import Fit
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.checkpoint import Checkpoints
from steepest.fitting.solvers.state import WarmStart
from steepest.fitting.validation.search import fit_model
from steepest.fitting.validation.subsets import select
from steepest.formula.additive import AdditiveEncoder
from steepest.formula.encoder import Encoder
from steepest.formula.interactions import FormulaEncoder
from steepest.table.additive import train_additive
from steepest.table.dataset import Dataset
from steepest.table.instruments import train_with_instruments
from steepest.table.references import keeping_references
from steepest.table.trained import Trained


def train(
    dataset: Dataset,
    encoder: Encoder,
    rows: Source,
    design: Design | None,
    checkpoints: Checkpoints,
    is_fold: bool = False,
) -> Trained:
    """Train a model on these rows. `design` is of the encoded rows, if it is already made."""
    encoder, aliased = keeping_references(dataset, encoder, rows)
    if isinstance(encoder, AdditiveEncoder):
        return train_additive(dataset, encoder, rows)
    if dataset.loaded.roles.has_instruments:
        assert isinstance(encoder, FormulaEncoder)
        return train_with_instruments(dataset, encoder, rows, checkpoints)
    design = design or dataset.design(encoder, rows)
    options = dataset.options
    recipe = dataset.recipe
    formula = dataset.loaded.roles.formula
    if formula and formula.absorbed:

        def fit_terms(within: Design, recipe: Recipe, start: WarmStart | None, tunes: bool) -> Fit:
            """`tunes` is for penalised terms. A search for alpha is cheap enough to repeat."""
            return fit_model(within, recipe, start=start)

        problem = FixedEffects(design, recipe, dataset.loaded.level_numbers, is_judged=not is_fold)
        absorbed = problem.fit(fit_terms)
        aliased += [encoder.names[j] for j in problem.determined]
        encoder, rows = encoder.without(problem.determined), rows.map(absorbed.levels.only_kept)
        return Trained(encoder, absorbed.design, absorbed.fit, rows, absorbed, aliased)
    is_plain = formula and is_number(recipe.alpha, 0, 0) and design.width <= NARROW
    if is_plain and (columns := aliased_columns(recipe.objective_on(design))):
        aliased += [encoder.names[j] for j in columns]
        encoder = encoder.without(columns)
        design = dataset.design(encoder, rows)
    if options.select:
        groups = list(encoder.groups.values())
        method = options.select if isinstance(options.select, str) else "auto"
        encoder = encoder.only(select(design, recipe, groups, method, checkpoints))
        design = dataset.design(encoder, rows)
    return Trained(
        encoder,
        design,
        fit_model(design, recipe, None, dataset.classes, checkpoints),
        rows,
        None,
        aliased,
    )
