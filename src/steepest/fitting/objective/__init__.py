"""Family + penalty + rows. This layer alone deals with the intercept, centring and scaling."""

from steepest.data.design import Design
from steepest.families.base import Family
from steepest.fitting.objective.joint import JointObjective, JointTermObjective
from steepest.fitting.objective.objective import Evaluation, Objective, Penalty
from steepest.fitting.objective.quadratic import QuadraticObjective
from steepest.fitting.objective.terms import TermObjective

__all__ = ["Evaluation", "Objective", "Penalty", "objective_for", "term_objective_for"]


def objective_for(
    design: Design, family: Family, penalty: Penalty | None = None, fit_intercept: bool = True
) -> Objective:
    kind: type[Objective] = QuadraticObjective if family.is_quadratic else Objective
    kind = JointObjective if family.is_joint else kind
    return kind(design, family, penalty or Penalty(), fit_intercept)


def term_objective_for(
    design: Design, family: Family, penalty: Penalty, fit_intercept: bool
) -> TermObjective:
    kind = JointTermObjective if family.is_joint else TermObjective
    return kind(design, family, penalty, fit_intercept)
