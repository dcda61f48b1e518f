"""`partial_fit`: a fit that goes on as more rows arrive."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

from numpy.typing import ArrayLike

from steepest.api.estimators.base import LinearModel
from steepest.api.estimators.rows import Given
from steepest.arguments import is_word
from steepest.data.design import NARROW, Design
from steepest.data.moments import Moments
from steepest.errors import CollinearityWarning, InputError
from steepest.fitting import incremental, online
from steepest.fitting.origin import expanded, may_move_origin
from steepest.fitting.outcome import Fit
from steepest.fitting.recipe import Recipe


class IncrementalModel(LinearModel):
    def _partial_fit(self, X: Any, given: Given, classes: ArrayLike | None = None) -> Self:
        earlier: Fit | None = getattr(self, "_fit", None)
        recipe = self._recipe_for_chunks(earlier)
        draft = self._draft()
        if earlier and getattr(X, "shape", ())[:1] == (0,):
            return self
        if earlier:
            draft.__dict__.update(vars(self))
            design = draft._design(X, given, recipe, classes=classes)
            design = design.at_degree(recipe.degree, earlier.features.origin)
        else:
            design = draft._design(X, given, recipe, learn=True, classes=classes, more_to_come=True)
            design = expanded(design, recipe, more_to_come=True)
        met = draft._seen if isinstance(draft._seen, online.Met) else None
        is_online = met is not None if earlier else design.inputs.is_sparse
        if is_online and online.can_learn_online(design, recipe):
            fit, draft._seen = online.extend_online(design, recipe, earlier, met)
            return self._adopt(draft, fit)
        if not recipe.descent and recipe.is_least_squares and design.width < NARROW:
            return self._adopt(draft, draft._extended_exactly(design, recipe, earlier))
        if not recipe.descent:
            if recipe.solver != "auto":
                raise InputError(
                    f"solver={self.solver!r} needs all the rows at once. For partial_fit, use "
                    '"auto" or gradient descent.'
                )
            recipe = replace(recipe, solver="sgd")
        names = draft._labels.names or []
        fit, draft._seen = incremental.extend_by_epoch(design, recipe, earlier, draft._seen, names)
        return self._adopt(draft, fit)

    def _recipe_for_chunks(self, earlier: Fit | None) -> Recipe:
        recipe = self._recipe()
        if recipe.searches and earlier:
            recipe = recipe.settled_as(earlier.recipe)
        if recipe.searches:
            raise InputError(
                "partial_fit cannot cross-validate. Give alpha and degree as numbers, or call fit "
                "first to choose them."
            )
        if recipe.positive:
            raise InputError("positive=True needs all the rows at once. Use fit.")
        if is_word(self.class_weight, "balanced"):
            raise InputError('partial_fit cannot count the classes for "balanced". Give a dict.')
        if not earlier:
            return recipe
        needs_plain_powers = earlier.features.origin and not may_move_origin(recipe)
        if recipe.degree != earlier.recipe.degree or needs_plain_powers:
            raise InputError("The model has changed since the last call. Use fit instead.")
        return replace(recipe, seed=earlier.recipe.seed)

    def _extended_exactly(self, design: Design, recipe: Recipe, earlier: Fit | None) -> Fit:
        kept = self._seen if isinstance(self._seen, incremental.Digest | Moments) else None
        if earlier and kept is None:
            raise InputError("The earlier fit kept too little to go on exactly. Use fit.")
        fit, self._seen = incremental.extend_exactly(design, recipe, kept)
        if len(self._seen.root) > design.width + 1:
            return fit
        # The first few rows are always dependent, so that is not worth a warning.
        others = (note for note in fit.warnings if note.severity is not CollinearityWarning)
        return replace(fit, warnings=tuple(others))
