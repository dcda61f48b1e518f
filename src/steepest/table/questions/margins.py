"""The average effect of every column, for `--margins`."""

from __future__ import annotations

import numpy as np

from steepest.errors import InputError
from steepest.families.metrics import finite_or_none
from steepest.table.questions.comparing import Comparer, Total
from steepest.table.stored.schema import Figures

_MOST_LEVELS = 200


def margins(comparer: Comparer, total: Total) -> dict[str, Figures]:
    """Return the mean slope for each number, and mean change from the baseline for each level.

    A column of 0 and 1 has no values between them, so it gets the change from 0 to 1.
    """
    saved, scenarios = comparer.saved, comparer.scenarios
    if comparer.outcome.is_score or not saved.features:
        raise InputError(
            "--margins is for a model of a mean or a probability, on a table with named columns."
        )
    prefixes = [f"{name}: " for name in saved.target.classes or ()]
    prefixes = prefixes if saved.n_outcomes > 1 else [""]
    switches = {term.name for term in saved.features if term.is_switch}
    by_name = {}
    for variable in scenarios.variables():
        names, level = [variable.name], saved.training.level
        if len(variable.levels) > _MOST_LEVELS:
            continue
        if variable.levels:
            names = [f"{variable.name}={name}" for name in variable.levels[1:]]
        if variable.levels or variable.name in switches:
            values = variable.codes if variable.levels else np.array([0.0, 1.0])
            results = comparer.differences(total, variable, values, None, level)
        else:
            results = comparer.slope(total, variable, None, level)
        is_settled = not comparer.absorbed_term(variable)
        for (k, place), effect in np.ndenumerate(results.estimate[0]):
            by_name[prefixes[place] + names[k]] = {
                "effect": finite_or_none(effect) if is_settled else None,
                "standard_error": finite_or_none(results.std_error[0, k, place])
                if is_settled
                else None,
            }
    return by_name
