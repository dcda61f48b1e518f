"""A learner's own way of writing the loss, which differs from the engine's only by a factor."""

from __future__ import annotations

from dataclasses import dataclass, replace

from steepest.arguments import is_number, is_word, require
from steepest.data.design import Design
from steepest.errors import InputError
from steepest.families.base import Formulas
from steepest.fitting.recipe import Recipe


@dataclass(frozen=True)
class Conventions:
    factor: int
    reduction: str

    def __post_init__(self) -> None:
        require(is_number(self.factor) and self.factor in (1, 2), "factor", self.factor, "1 or 2")
        require(
            is_word(self.reduction, "mean", "sum"), "reduction", self.reduction, '"mean" or "sum"'
        )

    def scale(self, rows: int) -> int:
        """Return the learner's loss on a batch of so many rows, as a multiple of the engine's."""
        return self.factor * (rows if self.reduction == "sum" else 1)

    def translated(self, recipe: Recipe, design: Design, step: int) -> tuple[Recipe, float]:
        """Return a recipe that makes the engine take the same steps, and the ratio of losses."""
        descent, rows = recipe.descent, design.targets.rows
        size = min(rows, (descent and descent.batch_size) or rows)
        scale = self.scale(size)
        if scale == 1:
            return recipe, 1
        if self.reduction == "sum" and rows % size and step > rows // size:
            raise InputError(
                "A sum cannot be followed past a short batch. Use a batch size that divides "
                f"{rows:,}."
            )
        if descent and isinstance(descent.learning_rate, str):
            raise InputError("To follow your own conventions, give your learning rate as a number.")
        solver = (
            replace(descent, learning_rate=float(descent.learning_rate) * scale)
            if descent
            else recipe.solver
        )
        return replace(recipe, solver=solver, alpha=recipe.alpha / scale), scale

    def formulas(self, own: Formulas) -> Formulas:
        if self.factor == 1:
            return own
        loss = own.loss.removesuffix("/2") if own.loss.endswith("²/2") else f"2 × ({own.loss})"
        return own._replace(loss=loss, outer=f"2·({own.outer})")
