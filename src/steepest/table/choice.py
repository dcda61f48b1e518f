"""Chooses the kind of model for a table, and refuses options that cannot go together."""

from __future__ import annotations

from dataclasses import replace

from steepest.data.source import Source
from steepest.errors import InputError
from steepest.fitting.recipe import Recipe
from steepest.formula.terms import CALLED
from steepest.formula.terms.base import Column
from steepest.notes import Note
from steepest.table.clashes import (
    FIXED_EFFECTS,
    INSTRUMENTS,
    JOINT,
    MATCHED_SETS,
    PENALISED_TERMS,
    RANDOM_EFFECTS,
    TEXT,
    require_no_clash,
)
from steepest.table.loading.planning import Loaded
from steepest.table.options import FitOptions


def choose_recipe(
    loaded: Loaded, options: FitOptions, columns: list[Column], source: Source
) -> tuple[Recipe, list[Note]]:
    """Return the family, penalty and solver that the options and the target call for."""
    roles, targets, notes = loaded.roles, loaded.counts.targets, []
    is_few = loaded.parser.roles["target"].holds_labels or len(targets) <= 2
    is_few &= not roles.has_instruments  # whose model of a yes or a no is of its probability
    kind = options.model or ("logistic" if is_few or options.needs_classes else "linear")
    if roles.model:
        kind = roles.model
    elif "trials" in roles.special or (
        kind == "logistic" and not is_few and _has_proportions(source)
    ):
        kind = "binomial"
        if not {"trials", "weight"} & roles.special.keys():
            cause = "The target is fitted as proportions, each of equal weight."
            notes.append(
                Note(cause, "If their numbers of trials differ, give those with --trials.")
            )
    recipe = options.recipe(kind)
    if roles.has_instruments and not recipe.is_least_squares:
        raise InputError(
            "Instruments are for linear regression, since two stages are not consistent with any "
            "other loss. Leave out --model and --link."
        )
    takes_loss = kind == "logistic" or (kind, options.loss) == ("clogit", "log")
    if options.loss is not None and not takes_loss:
        raise InputError(
            f"--loss is for logistic regression of classes, and --model {kind} has no use for it. "
            "Leave it out."
        )
    # A formula that is pasted from R's `glm` leaves its family behind.
    is_default = not options.model and recipe.is_least_squares
    if is_default and "offset" in roles.special and _has_counts(source):
        raise InputError(
            "The target looks like counts and the formula has an offset, as in a model of rates. "
            "Pass --model poisson for that, or --model linear for least squares."
        )
    traits = traits_of(loaded, options, columns)
    if PENALISED_TERMS in traits and not recipe.family.suits_newton:
        raise InputError(
            "Random effects, --auto, s(), re() and text() need a regression of the mean, or "
            "logistic regression with its usual loss. For a curve, write ns(x, 4)."
        )
    require_no_clash(traits)
    if roles.formula and not (roles.formula.has_intercept or roles.absorbed):
        recipe = replace(recipe, fit_intercept=False)
    return recipe, notes


def traits_of(loaded: Loaded, options: FitOptions, columns: list[Column]) -> set[str]:
    """Return the options that were given and the kinds of term, as `clashes` names them."""
    calls = [CALLED[column.call.function] for column in columns if column.call]
    has = {
        JOINT: bool(loaded.roles.model),
        MATCHED_SETS: loaded.roles.model == "clogit",
        "trials": "trials" in loaded.roles.special,
        INSTRUMENTS: loaded.roles.has_instruments,
        FIXED_EFFECTS: bool(loaded.roles.absorbed),
        PENALISED_TERMS: any(kind.is_penalised for kind in calls),
        RANDOM_EFFECTS: any(kind.is_grouping for kind in calls),
        TEXT: any(column.reader.holds_text for column in columns),
    }
    traits = options.given | {trait for trait, is_there in has.items() if is_there}
    return traits - {"solver"} if options.solver == "newton" else traits


def _has_counts(source: Source) -> bool:
    return not source.total(lambda block: int(((block.y < 0) | (block.y % 1 > 0)).sum()))


def _has_proportions(source: Source) -> bool:
    lows, highs = source.total(lambda block: ([block.y.min()], [block.y.max()]))
    return bool(min(lows) >= 0 and max(highs) <= 1)
