"""What a fresh fit keeps of its rows and its training, for the report's pictures."""

from __future__ import annotations

from dataclasses import dataclass

from steepest.data.block import Block
from steepest.data.design import Design
from steepest.families.metrics import Tally
from steepest.fitting.fit import binary_problems
from steepest.fitting.objective.stability import stable_rate
from steepest.fitting.outcome import Fit
from steepest.fitting.solvers.catalogue import gradient_solver
from steepest.inference.covariance import Covariance
from steepest.inference.inference import Inference
from steepest.inference.influence import Influence
from steepest.reading.columns import Reader
from steepest.table.scenarios import Scenarios

SAMPLE = 3000  # rows


@dataclass(frozen=True)
class FitRecord:
    fit: Fit
    sample: Design
    tallies: dict[str, Tally]  # by "train", "cv" and "test"
    folds: list[float | None]  # the family's main metric on each
    stable_rate: float | None  # of gradient descent, on the columns as it saw them
    scenarios: Scenarios
    rows: Block  # some of the parsed ones
    covariance: Covariance | None
    influence: Influence | None
    time: Reader | None  # of the column that puts the rows in order

    @classmethod
    def of(
        cls,
        inference: Inference,
        scenarios: Scenarios,
        rows: Block,
        tallies: dict[str, Tally],
        folds: list[float | None],
        time: Reader | None,
    ) -> FitRecord:
        design, fit = inference.design, inference.fit
        recipe, limit = fit.recipe, None
        sample = design.sample(max(50, min(SAMPLE, int(2e6 / max(1, design.inputs.row_size)))))
        if recipe.descent and recipe.family.is_smooth:
            solver = gradient_solver(recipe.descent, recipe.seed)
            objective = solver.prepare(recipe.objective_on(binary_problems(design, recipe)[0]))
            limit = stable_rate(objective, recipe.descent.batch_size, solver.gain(objective))
        return cls(
            fit,
            sample,
            tallies,
            folds,
            limit,
            scenarios,
            rows,
            inference.covariance,
            inference.influence,
            time,
        )
