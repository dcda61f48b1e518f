"""Family + penalty + rows. This layer alone deals with the intercept, centring and scaling."""

from steepest.data.design import Design
from steepest.families.base import Family
from steepest.fitting.objective.objective import Evaluation, Objective, Penalty
from steepest.fitting.objective.quadratic import QuadraticObjective

__all__ = ["Evaluation", "Objective", "Penalty", "objective_for"]


def objective_for(
    design: Design, family: Family, penalty: Penalty | None = None, fit_intercept: bool = True
) -> Objective:
    kind = QuadraticObjective if family.is_quadratic else Objective
    return kind(design, family, penalty or Penalty(), fit_intercept)
