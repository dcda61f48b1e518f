"""Loss + penalty + source: the one owner of the intercept, of scaling and of normalisation."""

from steepest.objective.objective import Evaluation, Objective, Penalty

__all__ = ["Evaluation", "Objective", "Penalty"]
