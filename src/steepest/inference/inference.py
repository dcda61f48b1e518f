"""Works out the standard errors of a fit, and the figures and notes that go with them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from scipy import special

from steepest.arguments import is_flag, is_number, is_word, require
from steepest.data.block import Array, Block
from steepest.data.design import NARROW, Design
from steepest.data.storages.base import Form
from steepest.data.storages.dense import Dense
from steepest.data.threads import computing
from steepest.errors import InputError, counted, listing
from steepest.families.base import Goodness
from steepest.fitting.absorbed import Absorbed
from steepest.fitting.outcome import Fit
from steepest.fitting.prediction import Predictor
from steepest.inference import many_levels
from steepest.inference.covariance import (
    Covariance,
    covariance_of,
    rank_of,
    why_no_errors,
)
from steepest.inference.hypotheses import Test, term_tests
from steepest.inference.influence import Influence, Influential, most_influential
from steepest.inference.limit import Limit, limit_of
from steepest.inference.margins import Margin, margin_of, summed_predictions
from steepest.inference.sandwich import (
    MAX_LAGS,
    ROBUST_KINDS,
    Clustered,
    NeweyWest,
    Sandwich,
    Unequal,
)
from steepest.inference.summary import Summary, describe_classes
from steepest.inference.weights import Weighting
from steepest.notes import Note
from steepest.sums import merged

_MOST_FOR_LEVERAGE = 50_000_000  # entries of the root of the fixed effects' covariance


@dataclass(frozen=True)
class ErrorOptions:
    robust: bool | str = False
    weight_kind: str | None = None
    hac: int | None = None
    clusters: Sequence[str] = ()  # the names of the columns of `Block.cluster`
    class_weights: Array | None = None

    def __post_init__(self) -> None:
        robust, hac = self.robust, self.hac
        require(
            is_flag(robust) or is_word(robust, *ROBUST_KINDS),
            "robust",
            robust,
            f"True, False or one of {list(ROBUST_KINDS)}",
        )
        usable = hac is None or (isinstance(hac, Integral) and is_number(hac, 0, MAX_LAGS))
        require(usable, "hac", hac, f"a whole number of lags from 0 to {MAX_LAGS:,}")
        if len(self.clusters) > 2 or (self.clusters and hac is not None):
            raise InputError(
                "Errors can be clustered one way or two, or be Newey and West's. Choose one of "
                "those."
            )

    @property
    def is_sandwich(self) -> bool:
        return bool(
            self.robust or self.clusters or self.hac is not None or self.weight_kind == "sampling"
        )


def _summed_loss(predictor: Predictor, block: Block) -> float:
    block = block.counted()
    return (
        float(block.weights @ predictor.family.values(predictor.scores(block), block.y))
        if len(block)
        else 0.0
    )


class Inference:
    """The covariance of a fit's coefficients, if there is one, and all that goes with it."""

    @computing()
    def __init__(
        self,
        design: Design,
        fit: Fit,
        classes: list[str] | None,
        options: ErrorOptions,
        absorbed: Absorbed | None = None,
    ) -> None:
        self.design = design = design.at_degree(fit.features.degree, fit.features.origin)
        self.objective = fit.recipe.objective_on(design)
        self.fit = fit
        self.classes = classes
        self.family, self.absorbed = self.objective.family, absorbed
        self.weighting = Weighting.of(
            design, options.weight_kind or self.family.default_weight_kind, options.class_weights
        )
        self.fitted = design.scored(fit.predictor.scores) if len(fit.weights) == 1 else None
        self.loss = math.nan  # it stays so for several models, one against the rest
        if self.fitted:
            self.loss = self.fitted.average(self.family.loss.value)
        elif len(fit.weights) == self.family.n_scores:
            self.loss = (
                design.total(partial(_summed_loss, fit.predictor), design.inputs)
                / design.targets.weight
            )
        # The degrees of freedom of the t statistics.
        self.freedom = math.nan if self.family.estimates_dispersion else math.inf
        self.dispersion = self.residual_df = self.rank = math.nan
        self.measured = design  # with its moments, once they are known
        self.sandwich = self._sandwich(options)
        self.limit: Limit | None = None
        self.covariance: Covariance | None = None
        self.errors: Array | None = None  # this and the next two are shaped like the weights
        self.is_infinite = self.is_lone = np.zeros(fit.weights.shape, bool)
        self.why_no_errors = self._find_covariance()

    def _sandwich(self, options: ErrorOptions) -> Sandwich | None:
        absorbed = self.absorbed.rank if self.absorbed else 0
        self.uses_leverage = options.robust in ("HC2", "HC3")
        if options.clusters:
            return Clustered(options.clusters, self.absorbed.levels.sizes if self.absorbed else ())
        if options.hac is not None:
            return NeweyWest(int(options.hac), absorbed)
        if self.absorbed and self.uses_leverage:
            if self.absorbed.shared_levels * self.absorbed.levels.count > _MOST_FOR_LEVERAGE:
                raise InputError(
                    "HC2 and HC3 need each row's leverage. For that, the number of all levels "
                    "times the number outside the largest fixed effect can be at most "
                    f"{_MOST_FOR_LEVERAGE:,}. Use HC1."
                )
            return Unequal(str(options.robust), absorbed, self.absorbed.variances)
        if isinstance(options.robust, str):
            return Unequal(options.robust, absorbed)
        if not (options.robust or self.weighting.needs_sandwich):
            return None
        is_scaled = (
            self.family.estimates_dispersion or self.weighting.kind == "sampling" or absorbed
        )
        return Unequal("HC1" if is_scaled else "HC0", absorbed)

    def _find_covariance(self) -> str | None:
        """Work out the covariance and the errors, or return the reason why there are none."""
        if why := why_no_errors(self.fit):
            return why
        if self.fit.weights.size > NARROW:
            return self._find_covariance_of_levels()
        objective = self.objective.with_moments()
        weighting = self.weighting
        fit = self.fit
        self.measured = objective.design
        self.rank = rank_of(objective) + (self.absorbed.rank if self.absorbed else 0)
        self.residual_df = weighting.observations - self.rank
        if self.family.estimates_dispersion:
            self.freedom = self.residual_df
        if self.freedom <= 0:
            return "Standard errors need more observations than coefficients."
        if fit.outcome.status == "separated" and not self.absorbed:
            self.limit = limit_of(objective, fit.weights)
            if not self.limit:
                return "Standard errors do not exist, because every row is separated."
        self.dispersion = self.family.dispersion(
            self.fitted or self.design, weighting.information, self.freedom
        )
        objective.family = self.family.for_errors(self.sandwich is not None)
        self.covariance = covariance = covariance_of(
            objective, fit.weights, weighting, self.dispersion, self.sandwich, self.limit
        )
        self.freedom = self.sandwich.freedom(self.freedom) if self.sandwich else self.freedom
        errors = covariance.standard_errors(fit.features)
        if fit.outcome.status == "separated" or covariance.lone is not None:
            # How far each weight moves when every direction of the geometry moves by 1.
            usual = covariance.sizes(
                objective.geometry.with_intercepts(len(fit.weights)), fit.features
            )
            is_blamed = np.append(np.isin(self.design.names, fit.verdict.columns), False)
            # A term that depends on others moves with them, though it may have no part in this.
            self.is_infinite = covariance.moved_by(covariance.infinite, fit.features, usual) & (
                is_blamed | ~np.isnan(errors)
            )
            self.is_infinite |= is_blamed & bool(self.absorbed)
            self.is_lone = (
                covariance.moved_by(covariance.lone, fit.features, usual) & ~self.is_infinite
            )
        self.errors = np.where(
            self.is_infinite | (self.is_lone & self.uses_leverage), np.nan, errors
        )
        return None

    def _find_covariance_of_levels(self) -> str | None:
        fit, weighting, sandwich = self.fit, self.weighting, self.sandwich
        span = many_levels.largest_label(self.design) if self.fitted else None
        if not (span and self.fitted):
            return (
                f"Standard errors are not worked out for more than {NARROW:,} coefficients, unless "
                "there is one score and most of them are the levels of one column."
            )
        if sandwich and not sandwich.is_plain:
            return (
                f"With more than {NARROW:,} coefficients, errors can be classical, HC0 or HC1. For "
                "others, absorb the largest column of labels, as in 'y ~ x | column'."
            )
        objective = self.objective.uncentred()
        objective.family = self.family.for_errors(sandwich is not None)
        eliminated = many_levels.Eliminated(objective, fit.weights, span)
        self.rank, self.residual_df = eliminated.rank, weighting.observations - eliminated.rank
        if self.residual_df <= 0:
            return "Standard errors need more observations than coefficients."
        if self.family.estimates_dispersion:
            self.freedom = self.residual_df
        self.dispersion = self.family.dispersion(self.fitted, weighting.information, self.freedom)
        if sandwich:
            self.covariance = eliminated.robust(
                weighting, sandwich.correction(weighting.observations, eliminated.rank)
            )
        else:
            self.covariance = eliminated.classical(
                self.dispersion * self.design.targets.weight / weighting.information
            )
        if fit.outcome.status == "separated":
            self.is_infinite = eliminated.separated()
        self.errors = np.where(
            self.is_infinite, np.nan, self.covariance.standard_errors(fit.features)
        )
        return None

    # What follows from the covariance.

    def tests(
        self, groups: Mapping[str, Array], members: Mapping[str, frozenset[str]]
    ) -> dict[str, Test]:
        if self.covariance is None or self.errors is None:
            return {}
        roots = self.covariance.reported(self.covariance.root, self.fit.features)
        return term_tests(
            self.fit.plain_weights,
            roots,
            ~np.isnan(self.errors),
            groups,
            members,
            self.freedom,
            self.covariance.own_test,
        )

    @property
    def influence(self) -> Influence | None:
        """Return the measure of each row's influence, which works on blocks of `design.source`."""
        covariance, weight = self.covariance, self.design.targets.weight
        if (
            not covariance
            or covariance.bread is None
            or len(self.fit.weights) > 1
            or self.absorbed
            or not self.loss > self.objective.floor
        ):
            return None
        scale = self.dispersion * covariance.rank * weight / self.weighting.information
        family = self.family.for_errors(self.sandwich is not None)
        return Influence(
            family,
            self.fit.weights,
            Form(covariance.centre, covariance.bread / weight**0.5),
            self.weighting,
            scale,
        )

    def influential(self) -> list[Influential]:
        influence = self.influence
        return most_influential(self.design.total(influence.largest)) if influence else []

    def _overdispersion(self) -> Iterator[Note]:
        cure = self.fitted and self.family.overdispersion_cure(self.fitted)
        if not (self.fitted and cure) or self.sandwich or not self.residual_df > 0:
            return
        total = self.fitted.average(self.family.pearson) * self.weighting.information
        ratio = total / self.residual_df
        if ratio > 1.25 and special.chdtrc(self.residual_df, total) < 1e-3:
            cause = (
                f"The counts are overdispersed: they vary {ratio:.3g} times as much as this model "
                f"allows, so its standard errors are about {ratio**0.5:.2g} times too small."
            )
            yield replace(cure, cause=cause, topic="overdispersion")

    # In the user's terms.

    def _intercept_first(self, values: Array) -> Array:
        values = np.roll(values, 1, axis=1) if self.fit.recipe.fit_intercept else values[:, :-1]
        return values[0] if len(values) == 1 else values

    @property
    def terms(self) -> list[str]:
        names = self.design.at_degree(self.fit.features.degree).names
        return ["intercept", *names] if self.fit.recipe.fit_intercept else list(names)

    def _named(self, chosen: Array) -> list[str]:
        """Name the terms marked in `chosen`, each with its class if there are several scores."""
        terms = self.terms
        chosen = np.atleast_2d(self._intercept_first(chosen))
        prefixes = [f"{name}: " for name in self.classes or ()] if len(chosen) > 1 else [""]
        return [prefixes[k] + terms[j] for k, j in np.argwhere(chosen)]

    @property
    def infinite_terms(self) -> list[str]:
        return self._named(self.is_infinite)

    def notes(self, place: Callable[[Sequence[int]], str]) -> Iterator[Note]:
        """Yield the notes on the errors. `place` puts the positions of some rows into words."""
        if self.why_no_errors or not self.covariance:
            yield Note(self.why_no_errors or "")
            return
        if self.sandwich:
            yield from self.sandwich.notes()
        yield from self._overdispersion()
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
            effect = "is undefined" if self.uses_leverage else "is too small"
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
            size = self.rank + self.family.extra_parameters
            figures["aic"] = 2 * size - 2 * figures["log_likelihood"]
            figures["bic"] = math.log(weighting.observations) * size - 2 * figures["log_likelihood"]
        if self.covariance:
            figures["deviance"] = 2 * self.loss * weighting.information
            figures |= {"dispersion": self.dispersion, "residual_df": self.residual_df}
        if self.covariance and self.family.is_quadratic:
            total_freedom = weighting.observations - self.objective.fit_intercept
            figures["adjusted_r2"] = 1 - (1 - figures["r2"]) * total_freedom / self.residual_df
            figures["residual_sd"] = math.sqrt(self.dispersion)
        return {name: float(value) for name, value in figures.items()}

    @computing()
    def summary(self, level: float, with_margins: bool = False) -> Summary:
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
            influence=tuple(self.influential()),
            margins=self._margins() if with_margins else None,
            _root=self._reported_root(covariance)
            if covariance and covariance.is_complete
            else None,
            _columns=tuple(self.design.input_names or ()),
            **figures,
        )

    def _reported_root(self, covariance: Covariance) -> Array:
        directions = covariance.reported(covariance.root, self.fit.features)
        return np.array([self._intercept_first(direction).ravel() for direction in directions]).T

    def _margins(self) -> dict[str, Margin]:
        """Return the mean slope of the prediction in each column of X."""
        if len(self.fit.weights) > 1:
            raise InputError("Marginal effects are for a regression, or for two classes.")
        plain = self.design.at_degree(1)
        spreads = np.sqrt(plain.spread()[1])
        sums = plain.total(
            partial(_slopes, self.fit.predictor, np.where(spreads > 0, spreads, 1.0))
        )
        return {
            name: margin_of(column_sums / plain.targets.weight, self.covariance)
            for name, column_sums in zip(plain.names, sums)
        }


def _slopes(predictor: Predictor, spreads: Array, block: Block) -> Array | None:
    def along(chunk: Block, j: int, sign: int) -> Array:
        X = chunk.X.dense().copy()
        X[:, j] += sign * 1e-5 * spreads[j]
        return summed_predictions(
            predictor, replace(chunk, X=Dense(X)), sign * chunk.weights / (2e-5 * spreads[j])
        )

    sums: Array | None = merged(
        np.array([along(chunk, j, 1) + along(chunk, j, -1) for j in range(len(spreads))])
        for chunk in block.counted().dense_chunks()
    )
    return sums


def _counting_from_zero(positions: Sequence[int]) -> str:
    return f"{', '.join(map(str, positions))}, counting from 0"
