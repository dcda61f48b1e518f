"""Chooses, among the weights that separate the classes completely, some with a wide margin.

All such weights fit the training rows equally well, but they do not predict equally well. The
solvers give every column the same spread, so they lean on rare columns, such as a word that one
document has. Descent from zero in a plain metric tends instead to the widest margin in that metric
(Soudry and others).
"""

from __future__ import annotations

import itertools

from steepest.data.block import Array
from steepest.fitting.objective import Objective
from steepest.fitting.solvers.history import Run
from steepest.fitting.solvers.lbfgs import Lbfgs, descend
from steepest.fitting.solvers.preconditioners import Diagonal
from steepest.fitting.solvers.state import State

_MOST_STEPS = 100
_SHARP = 1e-3  # the share of the null model's loss at which the descent stops
_NEARLY = 0.05  # the same share, below which a separation is nearly complete
_SHARES = (0.0, 1 / 64, 1 / 16, 1 / 4, 1 / 2)  # of the solver's own weights, to mend mistakes


class _ByTypicalSize(Diagonal):
    """Measures each column by the size of its values where it has any, however rare they are."""

    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        filled = objective.design.columns.filled
        self.inverse[:-1] *= filled
        # A long first step could separate the rows at once, and leave the margin no time to widen.
        self.inverse /= 1 + filled[self.inverse[:-1] > 0].sum()


def with_wide_margin(run: Run, weights: Array, max_iter: int) -> Array:
    """Return the user's weights for a run that ended in separation at `weights`.

    They are unchanged unless the separation is complete, and the result makes no mistake either.
    In wide data such as text, a few rows that contradict each other are let pass.
    """
    end, null_value = run.state, run.objective.null_value
    is_nearly_complete = not run.objective.is_narrow and end.value < _NEARLY * null_value
    if not (end.mistakes == 0 or is_nearly_complete) or not run.objective.family.takes_any_score:
        return weights
    enough = _SHARP * null_value + (end.value if end.mistakes else 0.0)

    def fits_as_well(value: float, mistakes: float) -> bool:
        return value < enough if end.mistakes else mistakes == 0

    objective = Lbfgs().prepare(run.objective.uncentred())
    states = descend(objective, _ByTypicalSize(objective), State(objective.null_weights()))
    for state in itertools.islice(states, 1 + min(max_iter, _MOST_STEPS)):
        if state.value < enough and fits_as_well(state.value, state.mistakes):
            break
    wide, narrow = state.weights, objective.from_user(weights)
    for share in _SHARES:
        mixed = wide + share * (narrow - wide)
        measured = objective.measure(mixed)
        if fits_as_well(measured.value, measured.mistakes):
            return objective.to_user(mixed)
    return weights
