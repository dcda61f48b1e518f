"""Works out the standard errors of a fit, and the figures and notes that go with them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import NARROW, Design
from steepest.data.storages.base import Form
from steepest.data.threads import computing
from steepest.errors import counted, listing
from steepest.families.base import Family, Goodness
from steepest.fitting.effects.absorbed import Absorbed
from steepest.fitting.outcome import Fit
from steepest.fitting.prediction import Predictor
from steepest.fitting.reml import Reml
from steepest.inference.clusters import Clustered
from steepest.inference.coefficients import Profiled
from steepest.inference.covariance import Covariance
from steepest.inference.density import DensityInformation
from steepest.inference.errors import ErrorOptions, best_robust
from steepest.inference.hypotheses import Test, term_tests
from steepest.inference.influence import Influence, Influential, most_influential
from steepest.inference.information import DenseInformation, Information, NoErrors
from steepest.inference.likelihood_ratio import LikelihoodRatios
from steepest.inference.limit import Limit, limit_of
from steepest.inference.many_levels import LevelInformation
from steepest.inference.penalised import BlockInformation
from steepest.inference.residuals import MATTERS, Residuals, overdispersion
from steepest.inference.sandwich import Meat, Sandwich, Untrusted
from steepest.inference.satterthwaite import Satterthwaite
from steepest.inference.weights import UNKNOWN_WEIGHTS, Weighting, own_weights, plain_kind
from steepest.notes import Note, Option, decision

_SELECTED = Note(
    "the terms were chosen for how well they fit these very rows, so any test would flatter them.",
    "Fit the chosen terms to new rows. {} ignores the choice.",
    (Option("classical"),),
)


def why_no_errors(fit: Fit) -> str | None:
    recipe = fit.recipe
    if recipe.alpha:
        return (
            "Classical standard errors do not apply to a penalised fit, whose coefficients are "
            "shrunk on purpose. Judge it by cross-validation."
        )
    if recipe.positive:
        return "Standard errors do not apply to coefficients that are kept from going below zero."
    if recipe.family.why_no_errors:
        return recipe.family.why_no_errors
    if recipe.is_one_against_rest(len(fit.weights)):
        return "Standard errors are not given for classes fitted one against the rest."
    return None


def _summed_loss(predictor: Predictor, block: Block) -> float:
    block = block.counted()
    return (
        float(block.weights @ predictor.family.values(predictor.scores(block), block.y))
        if len(block)
        else 0.0
    )


class Inference:
    """The covariance of a fit's coefficients, if there is one, and all that goes with it."""

    information: Information

    @computing()
    def __init__(
        self,
        design: Design,
        fit: Fit,
        classes: list[str] | None,
        options: ErrorOptions,
        absorbed: Absorbed | None = None,
        reml: Reml | None = None,
    ) -> None:
        self.fit, self.classes, self.options, self.reml = fit, classes, options, reml
        self.absorbed = absorbed
        self.design = design.at_degree(fit.features.degree, fit.features.origin)
        self._take_out_effects(options.names_a_sandwich)
        self.objective = fit.recipe.objective_on(self.design)
        self.family, design = self.objective.family, self.design
        self.measured = design  # with its moments, once they are known

        own_rows = design.inputs.map(partial(own_weights, options.class_weights))
        kind = options.weight_kind or plain_kind(own_rows, self.family, "", options.classical)
        self.weighting = Weighting.of(design, kind, options.class_weights)
        self._measure_loss()

        # These are the degrees of freedom of the t statistics.
        self.freedom = math.nan if self.family.estimates_dispersion else math.inf
        self.dispersion = self.residual_df = self.rank = math.nan
        self.limit: Limit | None = None
        self.covariance: Covariance | None = None
        self.sandwich: Sandwich | None = None
        self.meat: Meat | None = None
        self.reason = ""  # for the kind of error, or for there being none
        self.untrusted: list[Untrusted] = []
        self.errors: Array | None = None  # this and the next are shaped like the weights
        self.is_infinite = np.zeros(fit.weights.shape, bool)
        try:
            self._measure_information(options.names_a_sandwich)
            self._choose_errors()
            self._finish_errors()
        except NoErrors as why:
            self.covariance, self.reason = None, str(why)

    def _measure_loss(self) -> None:
        design, fit = self.design, self.fit
        self.fitted = design.scored(fit.predictor.scores) if len(fit.weights) == 1 else None
        self.loss = math.nan  # it stays so for several models, one against the rest
        if self.fitted:
            self.loss = self.fitted.average(self.family.loss.value)
        elif len(fit.weights) == self.family.n_scores:
            loss = design.total(partial(_summed_loss, fit.predictor), design.inputs)
            self.loss = loss / design.targets.weight

    def _take_out_effects(self, is_sandwich: bool) -> None:
        if self.absorbed:
            self.absorbed = self.absorbed.for_errors(is_sandwich)
            self.design = self.absorbed.design

    def _measure_information(self, is_sandwich: bool) -> None:
        """Factor the Hessian, and count what the fit has used up."""
        fit, weighting, family = self.fit, self.weighting, self.family.for_errors(is_sandwich)
        if why := why_no_errors(fit):
            raise NoErrors(why)
        if self.fitted and (why := self.family.why_no_result(self.fitted)):
            raise NoErrors(f"There are no standard errors. {why}")

        objective = self.objective.uncentred(self.design)
        if self.reml:
            self.information = self._block_information(self.reml, family)
        elif family.is_piecewise_linear:
            objective = objective.with_moments()
            self.measured, objective.family = objective.design, family
            self.information = DensityInformation(objective, fit, weighting)
        elif fit.weights.size > NARROW:
            objective.family = family
            self.information = LevelInformation(objective, fit.weights, weighting)
        else:
            objective = objective.with_moments()
            self.measured = objective.design
            if fit.outcome.status == "separated" and not self.absorbed:
                self.limit = limit_of(objective, fit.weights)
                if not self.limit:
                    raise NoErrors("Standard errors do not exist, because every row is separated.")
            objective.family = family
            self.information = DenseInformation(objective, fit, weighting, self.limit)

        self.rank = self.information.rank + (self.absorbed.rank if self.absorbed else 0)
        self.residual_df = weighting.observations - self.rank
        if self.family.estimates_dispersion:
            self.freedom = self.residual_df
        if self.freedom <= 0:
            raise NoErrors("Standard errors need more observations than coefficients.")
        usual = self.family.dispersion(
            self.fitted or self.design, weighting.information, self.freedom
        )
        self.dispersion = self.information.dispersion(usual)

    def _block_information(self, reml: Reml, family: Family) -> Information:
        return BlockInformation(reml, self.design, family, self.fit, self.weighting)

    def _choose_errors(self) -> None:
        """Use the errors that were asked for, or else those that the rows call for."""
        options, weighting = self.options, self.weighting
        is_scaled = self.family.estimates_dispersion or weighting.kind == "sampling"
        if options.names_a_sandwich:
            self._use(options.sandwich(self.absorbed, is_scaled), "they were asked for")
            return
        self.covariance = self.information.classical(self.dispersion)
        if options.classical:
            self.reason = "they were asked for"
            return

        self.reason = "the rows do not contradict them"
        residuals = None
        if self.residual_df > 0 and self.loss > self.objective.floor and self._has_slopes:
            residuals = self._residuals()
            if residuals and self._allow_for_dependence(residuals):
                return

        if weighting.kind == "sampling" or weighting.class_weights is not None:
            self._use(options.sandwich(self.absorbed, is_scaled), weighting.why_no_likelihood or "")
        elif reason := weighting.why_no_likelihood or self._why_unequal(residuals):
            has_leverages = self.information.has_leverages and bool(self.fitted)
            self._take_out_effects(True)
            self._use(best_robust(self.absorbed, has_leverages, weighting.rows), reason)

    def _residuals(self) -> Residuals | None:
        family = self.family.for_errors(False)
        weights = self.limit.weights if self.limit else self.fit.weights
        return Residuals(self.design, weights, family, self.weighting, self.information)

    @property
    def _has_slopes(self) -> bool:
        """Say whether any error is reported that rests on the rows being independent and alike."""
        return len(self.information.reported) > bool(self.reml and self.fit.recipe.fit_intercept)

    def _allow_for_dependence(self, residuals: Residuals) -> bool:
        """Use the first sandwich that the rows call for and that matters, if there is one."""
        assert self.covariance
        options, features = self.options, self.fit.features
        usual = self.covariance, self.reason, self.freedom
        levels = self.absorbed.levels.sizes if self.absorbed else ()
        is_slope = np.ones(self.fit.weights.shape, bool)  # as against a group's own effect
        is_slope[:, [-1, *(j for grouping in options.groupings for j in grouping.columns)]] = False
        findings = residuals.dependent_rows(
            options.groupings, options.time, levels, options.is_ordered
        )
        for finding in findings:
            classical = self.covariance.standard_errors(features)
            self._use(finding.sandwich, finding.reason)
            self.untrusted += filter(None, [finding.untrusted])
            errors, is_untrusted = self.covariance.standard_errors(features), self.is_untrusted
            differs = (errors > MATTERS * classical) | (MATTERS * errors < classical)
            if finding.untrusted or np.where(is_untrusted, is_slope, differs).any():
                return True
            self.covariance, self.reason, self.freedom = usual
            self.sandwich, self.meat, self.untrusted = None, None, []
        return False

    def _why_unequal(self, residuals: Residuals | None) -> str | None:
        fitted, family = self.fitted, self.family
        if not fitted or family.classifies or self.residual_df <= 0:
            return None
        reason = family.why_no_scale(fitted)
        reason = reason or overdispersion(family, fitted, self.weighting, self.residual_df)
        is_binary = family.predicts_probability and not family.can_be_overdispersed(fitted)
        is_allowed_for = self.options.names_variances or self.information.allows_unequal_variance
        if reason or is_binary or not residuals or is_allowed_for:
            return reason
        return residuals.unequal_variance()

    def _use(self, sandwich: Sandwich, reason: str) -> None:
        information = self.information
        if not (self.family.has_one_information or self.options.names_a_sandwich):
            self._take_out_effects(True)
            self._measure_information(True)
            information, self.information = self.information, information
        self.covariance, self.meat = information.robust(sandwich, self.dispersion)
        self.sandwich, self.reason = sandwich, reason
        self.freedom = self.meat.freedom or self.freedom
        self.untrusted = list(filter(None, [self.meat.untrusted]))

    @property
    def is_untrusted(self) -> Array:
        marks = np.zeros(self.fit.weights.size, bool)
        for untrusted in self.untrusted:
            marks |= untrusted.marks
        return marks.reshape(self.fit.weights.shape)

    @property
    def is_beyond_wald(self) -> Array:
        """Mark the weights on which no test or interval may rest, if it goes by their errors."""
        return self.is_untrusted

    def first_stage(self) -> dict[str, dict[str, float]]:
        return {}

    def overidentification(self) -> Test | None:
        return None

    def _finish_errors(self) -> None:
        """Work out each weight's error, and withhold those that cannot be trusted."""
        assert self.covariance
        options, everything = self.options, np.ones(self.fit.weights.size, bool)
        if not (options.classical or options.names_a_sandwich):
            if options.is_selected:
                self.untrusted = [Untrusted(everything, _SELECTED)]
            elif self.weighting.kind == "unknown" and not isinstance(self.sandwich, Clustered):
                self.untrusted = [Untrusted(everything, UNKNOWN_WEIGHTS)]
        if self.fit.outcome.status == "separated":
            self.is_infinite = self.information.infinite()
        errors = self.covariance.standard_errors(self.fit.features)
        self._has_error = ~(np.isnan(errors) | self.is_infinite)
        if self.untrusted:
            self.covariance = replace(self.covariance, untrusted=self.is_untrusted)
        self.errors = np.where(self._has_error & ~self.is_untrusted, errors, np.nan)

    # What follows from the covariance.

    @property
    def kind(self) -> str | None:
        """Return "classical", "robust", "clustered" or "serial", or None if there are no errors."""
        if self.errors is None or (self.untrusted and np.isnan(self.errors).all()):
            return None
        return self.sandwich.kind if self.sandwich else "classical"

    @property
    def explanation(self) -> str:
        """Return the reason for the `kind`, as a sentence."""
        if self.errors is None:
            return self.reason
        reason = f"{self.reason}." if self.kind else self.untrusted[0].note.cause
        return reason[0].upper() + reason[1:]

    @property
    def own_freedoms(self) -> dict[int, float]:
        """Return the degrees of freedom of each weight that has its own, by its place."""
        if not self.meat or self.meat.freedoms is None or self.errors is None:
            return {}
        places = np.flatnonzero(~np.isnan(self.errors))
        return dict(zip(places.tolist(), self.meat.freedoms[places].tolist()))

    @property
    def satterthwaite(self) -> Satterthwaite | None:
        """Return what gives any estimate its degrees of freedom, if those rest on variances."""
        return None

    def test_freedoms(
        self, groups: Mapping[str, Array], members: Mapping[str, frozenset[str]]
    ) -> dict[str, float]:
        """Return the denominator's degrees of freedom, for each of `tests` that has its own."""
        return {}

    @property
    def random_effects(self) -> list[tuple[Array, Array | None]]:
        """Return each random term's covariance, and that of each group's effects if known."""
        return []

    @cached_property
    def _likelihood_ratios(self) -> LikelihoodRatios:
        return LikelihoodRatios(self.measured, self.fit, self.loss, self.weighting.information)

    @cached_property
    def _where_wald_fails(self) -> list[int]:
        family, fit = self.family, self.fit
        is_plain = isinstance(getattr(self, "information", None), DenseInformation)
        is_plain &= not (self.absorbed or self.options.classical or fit.features.origin)
        is_likelihood = family.can_separate and family.takes_any_score and self.kind == "classical"
        if not (is_plain and is_likelihood and self.fitted and fit.outcome.status == "converged"):
            return []
        if family.estimates_dispersion or family.estimates_shape:
            return []
        assert self.errors is not None
        return self._likelihood_ratios.where_wald_fails(self.errors[0])

    def profiled(self, level: float = 0.95) -> dict[int, Profiled]:
        """Return the test and interval of each weight for which Wald's fail, by its place."""
        errors = self.errors
        return {
            j: self._likelihood_ratios.profiled(j, errors[0, j], level)
            for j in self._where_wald_fails
            if errors is not None
        }

    def tests(
        self, groups: Mapping[str, Array], members: Mapping[str, frozenset[str]]
    ) -> dict[str, Test]:
        if self.covariance is None or self.errors is None:
            return {}
        if self.reml:
            groups = {name: own for name, own in groups.items() if name not in self.reml.by_term()}
        roots = self.covariance.reported(self.covariance.root, self.fit.features)
        weights, is_known = self.fit.plain_weights, ~np.isnan(self.errors)
        own_test = self.covariance.own_test
        tests = term_tests(weights, roots, is_known, groups, members, self.freedom, own_test)
        own_freedoms = self.own_freedoms
        for name, columns in groups.items():
            statistic, df, _ = tests[name]
            if any(members[name] < members[other] for other in groups) or math.isnan(statistic):
                continue
            if np.isin(columns, self._where_wald_fails).any():
                chi_squared = self._likelihood_ratios.chi_squared(columns.tolist())
                tests[name] = Test.of(chi_squared, df, math.inf)
            elif own := [own_freedoms[j] for j in columns if j in own_freedoms]:
                is_f = math.isfinite(self.freedom)
                p = Test.of(statistic * df if is_f else statistic, df, min(own)).p
                tests[name] = Test(statistic, df, p)
        return tests

    def assumption_tests(self, groups: Mapping[str, Array]) -> dict[str, Test]:
        """Return each term's test of the family's `assumption`, if it has one."""
        return {}

    @property
    def threshold_root(self) -> Array | None:
        """Return a root of any thresholds' covariance, with the columns of the weights' root."""
        return None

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

    # In the user's terms.

    @property
    def has_intercept(self) -> bool:
        return self.fit.recipe.fit_intercept and not self.family.is_joint

    def intercept_first(self, values: Array) -> Array:
        values = np.roll(values, 1, axis=1) if self.has_intercept else values[:, :-1]
        return values[0] if len(values) == 1 else values

    @property
    def terms(self) -> list[str]:
        names = self.design.at_degree(self.fit.features.degree).names
        return ["intercept", *names] if self.has_intercept else list(names)

    def _named(self, chosen: Array) -> list[str]:
        """Name the terms marked in `chosen`, each with its class if there are several scores."""
        terms = self.terms
        chosen = np.atleast_2d(self.intercept_first(chosen))
        prefixes = [f"{name}: " for name in self.classes or ()] if len(chosen) > 1 else [""]
        return [prefixes[k] + terms[j] for k, j in np.argwhere(chosen)]

    @property
    def infinite_terms(self) -> list[str]:
        return self._named(self.is_infinite)

    def notes(self, place: Callable[[Sequence[int]], str]) -> Iterator[Note]:
        """Yield the notes on the errors. `place` puts the positions of some rows into words."""
        if not self.covariance:
            yield Note(self.reason)
            return
        yield from self._notes_on_kind()
        if not self.covariance.known[self.information.reported[:-1]].all():
            yield Note("Constant and dependent terms have no standard error of their own.")
        if self.options.weight_kind is None or self.options.is_weight_kind_ours:
            yield from self.weighting.notes()
        if self.limit and self.limit.rows:
            terms = np.array(self.terms)[
                np.atleast_2d(self.intercept_first(self.is_infinite)).any(axis=0)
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

    def _notes_on_kind(self) -> Iterator[Note]:
        if self.meat and self.kind:
            if self.options.names_a_sandwich or self.weighting.kind == "sampling":
                yield Note(f"Standard errors are {self.meat.title}.")
            else:
                cause = f"Standard errors are {self.meat.title}, because {self.reason}."
                yield decision(cause, "{} gives the textbook's.", Option("classical"))
            yield from self.meat.notes
        for marks, note in self.untrusted:
            marks = marks.reshape(self._has_error.shape) & self._has_error
            if names := self._named(marks):
                which = "any term" if (marks == self._has_error).all() else listing(names)
                cause = f"There is no standard error for {which}: {note.cause}"
                yield replace(note, cause=cause, topic="withheld")
        if failing := [self.design.names[j] for j in self._where_wald_fails]:
            yield decision(
                f"The p-value and interval of {listing(failing)} come from the likelihood ratio, "
                "because Wald's test fails for so strong an effect.",
                "{} gives Wald's.",
                Option("classical"),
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
            figures["residual_df"] = self.residual_df
        if self.covariance and self.family.is_smooth:
            figures["deviance"] = 2 * self.loss * weighting.information
            figures["dispersion"] = self.dispersion
        if self.covariance and self.family.is_quadratic:
            total_freedom = weighting.observations - self.objective.fit_intercept
            figures["adjusted_r2"] = 1 - (1 - figures["r2"]) * total_freedom / self.residual_df
            figures["residual_sd"] = math.sqrt(self.dispersion)
        return {name: float(value) for name, value in figures.items()}
