"""Chooses the kind of model for a table, and refuses options that cannot go together."""

from __future__ import annotations

from dataclasses import replace

from steepest.data.source import Source
from steepest.errors import InputError
from steepest.fitting.recipe import Recipe
from steepest.formula.terms import CALLED
from steepest.formula.terms.base import Column
from steepest.notes import Note
from steepest.table.loading.planning import Loaded
from steepest.table.options import FitOptions


def choose_recipe(
    loaded: Loaded, options: FitOptions, columns: list[Column], source: Source
) -> tuple[Recipe, list[Note]]:
    roles, targets, notes = loaded.roles, loaded.counts.targets, []
    is_few = loaded.parser.roles["target"].holds_labels or len(targets) <= 2
    kind = options.model or ("logistic" if is_few or options.needs_classes else "linear")
    if "trials" in roles.special or (
        kind == "logistic" and not is_few and _has_proportions(source)
    ):
        kind = "binomial"
        if not {"trials", "weight"} & roles.special.keys():
            cause = "The target is fitted as proportions, as if each came from a single trial."
            notes.append(
                Note(cause, "Give the trials with --trials, or use --robust.", topic="weights")
            )
    recipe = options.recipe(kind)
    if options.loss is not None and kind != "logistic":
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
    if _has_penalised_terms(columns):
        _require_additive(recipe, loaded, options, columns)
    if roles.absorbed and recipe.firth:
        raise InputError(
            "Firth's penalty is on every coefficient together, so it cannot leave fixed effects "
            "out. List them before the |, or leave out --firth."
        )
    if roles.formula and not (roles.formula.has_intercept or roles.absorbed):
        recipe = replace(recipe, fit_intercept=False)
    return recipe, notes


def refused_options(loaded: Loaded, options: FitOptions, columns: list[Column]) -> set[str]:
    """Return the options that notes like to suggest, but that cannot be added to this model."""
    refused = {"degree", "select"} if loaded.roles.formula or options.auto else set()
    if _has_penalised_terms(columns):
        refused.add("alpha")
    return refused


def _has_penalised_terms(columns: list[Column]) -> bool:
    return any(column.call and CALLED[column.call.function].is_penalised for column in columns)


def _require_additive(
    recipe: Recipe, loaded: Loaded, options: FitOptions, columns: list[Column]
) -> None:
    family, what = recipe.family, "--auto, s(), re() and text()"
    if not (family.is_smooth and family.is_convex and family.default_solver == "auto"):
        raise InputError(f"{what} need a regression, or logistic regression with its usual loss.")
    if loaded.roles.absorbed and (options.auto or any(c.reader.holds_text for c in columns)):
        raise InputError(
            "--auto and text() weigh too many columns to take fixed effects out of each. Write "
            "re(g) in place of | g."
        )
    if (
        recipe.searches
        or recipe.alpha
        or recipe.solver != "auto"
        or recipe.firth
        or options.checkpoint
    ):
        raise InputError(
            f"{what} choose their own penalties and solver. Leave out --alpha, --firth, "
            "--checkpoint and the solver's flags."
        )


def _has_counts(source: Source) -> bool:
    return not source.total(lambda block: int(((block.y < 0) | (block.y % 1 > 0)).sum()))


def _has_proportions(source: Source) -> bool:
    lows, highs = source.total(lambda block: ([block.y.min()], [block.y.max()]))
    return bool(min(lows) >= 0 and max(highs) <= 1)
