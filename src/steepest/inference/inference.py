"""Works out the standard errors of a fit, and the figures and notes that go with them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from steepest.arguments import is_flag, is_number, is_word, require
from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.threads import computing
from steepest.errors import counted, listing
from steepest.families.base import Goodness
from steepest.inference.covariance import (
    ROBUST_KINDS,
    Covariance,
    covariance_of,
    why_no_errors,
)
from steepest.inference.limit import Limit, limit_of
from steepest.inference.summary import Summary, describe_classes
from steepest.inference.weights import Weighting
from steepest.model.outcome import Fit
from steepest.model.prediction import Predictor
from steepest.notes import Note


def _summed_loss(predictor: Predictor, block: Block) -> float:
    block = block.counted()
    if not len(block):
        return 0.0
    return float(block.weights @ predictor.family.values(predictor.scores(block), block.y))


class Inference:
    """The covariance of a fit's coefficients, if there is one, and all that goes with it."""

    @computing()
    def __init__(
        self,
        design: Design,
        fit: Fit,
        classes: list[str] | None,
        robust: bool | str = False,
        weight_kind: str | None = None,
        class_weights: Array | None = None,
    ) -> None:
        known = is_flag(robust) or is_word(robust, *ROBUST_KINDS)
        require(known, "robust", robust, f"True, False or one of {list(ROBUST_KINDS)}")
        self.design = design = design.at_degree(fit.features.degree, fit.features.origin)
        self.objective, self.fit, self.classes = fit.recipe.objective_on(design), fit, classes
        self.family, self.weighting = (
            self.objective.family,
            Weighting.of(design, weight_kind, class_weights),
        )
        self.loss = math.nan  # it stays so for several models, one against the rest
        if len(fit.weights) == self.family.n_scores:
            summed = design.total(partial(_summed_loss, fit.predictor), design.inputs)
            self.loss = summed / design.targets.weight
        self.freedom = math.nan if self.family.estimates_dispersion else math.inf
        self.robust = self._robust_kind(robust)
        self.limit: Limit | None = None
        self.covariance: Covariance | None = None
        self.errors: Array | None = None  # this and the next two are shaped like the weights
        self.is_infinite = self.is_lone = np.zeros(fit.weights.shape, bool)
        self.why_no_errors = why_no_errors(fit) or self._find_covariance()

    def _robust_kind(self, robust: bool | str) -> str | None:
        if isinstance(robust, str):
            return robust
        if not (robust or self.weighting.needs_sandwich):
            return None
        is_scaled = self.family.estimates_dispersion or self.weighting.kind == "sampling"
        return "HC1" if is_scaled else "HC0"

    def _find_covariance(self) -> str | None:
        """Return the reason, if there is none."""
        objective, weighting, fit = self.objective.with_moments(), self.weighting, self.fit
        if self.family.estimates_dispersion:
            rank = objective.geometry.basis.shape[1] + objective.fit_intercept
            self.freedom = weighting.observations - rank
        if self.freedom <= 0:
            return "Standard errors need more observations than coefficients."
        if fit.outcome.status == "separated":
            self.limit = limit_of(objective, fit.weights)
            if not self.limit:
                return "Standard errors do not exist, because every row is separated."
        self.dispersion = self.family.dispersion(self.loss, weighting.information, self.freedom)
        self.covariance = found = covariance_of(
            objective, fit.weights, weighting, self.dispersion, self.robust, self.limit
        )
        # How far each weight moves when every direction of the geometry moves by 1.
        whitened = objective.geometry.with_intercepts(len(fit.weights))
        usual = (
            found.sizes(whitened, fit.features)
            if self.limit or found.lone is not None
            else self.is_lone
        )
        self.is_infinite = found.moved_by(found.infinite, fit.features, usual)
        self.is_lone = found.moved_by(found.lone, fit.features, usual) & ~self.is_infinite
        is_undefined = self.is_infinite | (self.is_lone & (self.robust in ("HC2", "HC3")))
        self.errors = np.where(is_undefined, np.nan, found.standard_errors(fit.features))
        return None

    # In the user's terms.

    def _intercept_first(self, values: Array) -> Array:
        values = np.roll(values, 1, axis=1) if self.fit.recipe.fit_intercept else values[:, :-1]
        return values[0] if len(values) == 1 else values

    @property
    def terms(self) -> list[str]:
        names = self.design.at_degree(self.fit.features.degree).names
        return ["intercept", *names] if self.fit.recipe.fit_intercept else list(names)

    def _named(self, chosen: Array) -> list[str]:
        """Those terms, each with its class if the model has several scores."""
        terms, chosen = self.terms, np.atleast_2d(self._intercept_first(chosen))
        prefixes = [f"{name}: " for name in self.classes or ()] if len(chosen) > 1 else [""]
        return [prefixes[k] + terms[j] for k, j in np.argwhere(chosen)]

    @property
    def infinite_terms(self) -> list[str]:
        return self._named(self.is_infinite)

    def notes(self, place: Callable[[Sequence[int]], str]) -> Iterator[Note]:
        """`place` words the positions of some rows."""
        if self.why_no_errors or not self.covariance:
            yield Note(self.why_no_errors or "")
            return
        if self.robust:
            yield Note(f"Standard errors are robust to unequal variance ({self.robust}).")
        if not self.covariance.known[:-1].all():
            yield Note("Constant and dependent terms have no standard error of their own.")
        yield from self.weighting.notes()
        if self.limit and self.limit.rows:
            terms = np.array(self.terms)[
                np.atleast_2d(self._intercept_first(self.is_infinite)).any(axis=0)
            ]
            rest = "The other terms are" if len(terms) < len(self.terms) else "No term is"
            more = ", and others" if self.limit.rows > 5 else ""
            yield Note(
                f"Separation affects {counted(self.limit.rows, 'row')} "
                f"({place(self.limit.positions[:5])}{more}), and leaves {listing(terms)} without a "
                f"finite value. {rest} determined by the remaining rows.",
                columns=tuple(terms),
                topic="separation",
            )
        if lone := self._named(self.is_lone):
            effect = "is undefined" if self.robust in ("HC2", "HC3") else "is too small"
            yield Note(
                f"A single row with leverage 1 settles {listing(lone)}. Its residual is always 0, "
                f"so the robust standard error {effect}.",
                "Leave out that row, or use the ordinary errors.",
                topic="leverage",
            )

    def figures(self) -> dict[str, float]:
        weighting, goodness = self.weighting, Goodness()
        count = (
            weighting.observations if self.family.estimates_dispersion else weighting.information
        )
        if not math.isnan(self.loss):
            goodness = self.family.goodness(
                self.loss, self.objective.null_value, count, self.design
            )
        figures = {name: value for name, value in goodness._asdict().items() if value is not None}
        if weighting.kind == "sampling":  # there is no likelihood of a weighted sample
            figures.pop("log_likelihood", None)
        elif weighting.kind == "precision" and self.family.is_quadratic and figures:
            figures["log_likelihood"] += weighting.log_sum / 2  # each row has its own variance
        if self.covariance and "log_likelihood" in figures:
            figures["aic"] = 2 * self.covariance.rank - 2 * figures["log_likelihood"]
        if self.covariance and self.family.is_quadratic:
            total_freedom = weighting.observations - self.objective.fit_intercept
            figures["adjusted_r2"] = 1 - (1 - figures["r2"]) * total_freedom / self.freedom
            figures["residual_sd"] = math.sqrt(self.dispersion)
        return {name: float(value) for name, value in figures.items()}

    @computing()
    def summary(self, level: float) -> Summary:
        require(is_number(level, 0, 1) and 0 < level < 1, "level", level, "between 0 and 1")
        fit, family, covariance = self.fit, self.family, self.covariance
        coefficients = self._intercept_first(fit.plain_weights)
        figures: dict[str, Any] = self.figures()
        if family.ratio and len(fit.weights) == 1:
            figures[f"{family.ratio}_ratios"] = np.exp(coefficients)
        notes = [] if fit.outcome.status == "converged" else [fit.outcome.message]
        notes += [note.worded() for note in self.notes(_counting_from_zero)]
        if self.classes:
            notes.append(describe_classes(self.classes, family))
        return Summary(
            family.title,
            self.terms,
            self.classes if len(fit.weights) > 1 else None,
            coefficients,
            None if self.errors is None else self._intercept_first(self.errors),
            float(level),
            self.freedom,
            self.weighting.observations,
            notes=notes,
            infinite_terms=tuple(self.infinite_terms),
            separated_rows=tuple(map(int, self.limit.positions)) if self.limit else (),
            _regression=(fit.predictor, covariance)
            if covariance and fit.recipe.is_least_squares
            else None,
            _is_about_zero=not fit.recipe.fit_intercept,
            _columns=tuple(self.design.input_names or ()),
            **figures,
        )


def _counting_from_zero(positions: Sequence[int]) -> str:
    return f"{', '.join(map(str, positions))}, counting from 0"
