"""Means and effects of one column, averaged over some rows and perhaps within groups of them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from steepest.data.block import Array, Block
from steepest.data.keys import KeyedSums, numbered
from steepest.errors import InputError
from steepest.inference.covariance import Covariance
from steepest.inference.delta import Estimates, Outcome
from steepest.sums import merged
from steepest.table.questions.averages import Averages
from steepest.table.questions.figures import Figures, Judge
from steepest.table.scenarios import Scenarios, Variable
from steepest.table.stored.schema import Saved

Total = Callable[[Callable[[Block], Any]], Any]  # adds up a function of each block of rows
_MOST_NUMBERS = 50_000_000  # in the gradients of one question


@dataclass(frozen=True)
class Groups:
    """These split the rows by a column's values or, if `is_set`, set it to each in every row."""

    variable: Variable
    values: Array
    is_set: bool


class Results(NamedTuple):
    """Each array has an axis for the groups, one for the levels or pairs, and one for classes."""

    estimate: Array
    std_error: Array
    low: Array
    high: Array
    p: Array | None = None


class Comparer:
    def __init__(self, saved: Saved, scenarios: Scenarios, fresh: Covariance | None = None) -> None:
        self.saved, self.scenarios = saved, scenarios
        is_undone = saved.in_own_units(np.zeros(1))[0] != saved.target.name
        undo = partial(_in_own_units, saved) if is_undone else None
        self.outcome = Outcome(saved.predictor.family, undo)
        self.averages = Averages(scenarios, self.outcome)
        self.judge = Judge(saved, self.averages, fresh)

    @property
    def outcome_name(self) -> str:
        saved = self.saved
        classes = saved.target.classes
        if self.outcome.is_score:
            return "score"
        if classes:
            return "probability" + (f" of {classes[1]!r}" if saved.n_outcomes == 1 else "")
        if self.outcome.family.prediction_name:
            return self.outcome.family.prediction_name
        name = saved.in_own_units(np.zeros(1))[0]
        name, family = saved.titles.get(name, name), self.outcome.family
        if family.is_piecewise_linear:
            return f"{family.baseline_name.removeprefix('the ')} of {name}"
        return "proportion" if saved.trials else name

    def means(
        self, total: Total, variable: Variable, values: Array, by: Groups | None, level: float
    ) -> Results:
        """Return the mean outcome if every row had each of the values."""
        self._require_room(by, len(values))
        means = _averaged(
            self.averages, total, partial(self.averages.at_values, variable, values), by
        )
        estimates = Estimates.of(means.reshape(-1, means.shape[-1]))
        figures = self.judge.figures(estimates, None, self._names_groups(variable, by))
        ends = self._possible_ends(figures.values, figures.reach(level))
        parts = (figures.values, figures.errors, *ends)
        return Results(*(part.reshape(means.shape[:-1]) for part in parts))

    def _possible_ends(self, means: Array, reach: Array) -> tuple[Array, Array]:
        """Take the interval on a scale on which it stays a probability, or stays above zero."""
        family = self.outcome.family
        with np.errstate(all="ignore"):
            if family.predicts_probability and ((means > 0) & (means < 1) | np.isnan(means)).all():
                logits, reach = special.logit(means), reach / means / (1 - means)
                return special.expit(logits - reach), special.expit(logits + reach)
            if (family.takes_exposure or family.is_relative or self.outcome.undo) and not (
                means <= 0
            ).any():
                return means * np.exp(-reach / means), means * np.exp(reach / means)
        return means - reach, means + reach

    def differences(
        self,
        total: Total,
        variable: Variable,
        values: Array,
        by: Groups | None,
        level: float,
        ratio: bool = False,
        pairs: bool = False,
    ) -> Results:
        """Compare the mean at each value with that at the first, or compare all `pairs`."""
        compared = pairs_of(len(values), pairs)
        self._require_room(by, len(compared) + 1)
        means = _averaged(
            self.averages, total, partial(self.averages.at_values, variable, values), by
        )
        return self._compared(
            variable, by, means, compared, level, ratio, len(values) if pairs else 2
        )

    def slope(
        self, total: Total, variable: Variable, by: Groups | None, level: float, ratio: bool = False
    ) -> Results:
        """Return the mean slope in a number, or the ratio of the means when it rises by 1."""
        self._require_room(by, 2)
        work = self.averages.one_apart if ratio else self.averages.either_side
        means = _averaged(self.averages, total, partial(work, variable), by)
        return self._compared(variable, by, means, [(0, 1)], level, ratio, 2)

    def _compared(
        self,
        variable: Variable,
        by: Groups | None,
        means: Array,
        compared: Sequence[tuple[int, int]],
        level: float,
        ratio: bool,
        family_size: int,
    ) -> Results:
        if ratio and (means[..., 0] <= 0).any():
            raise InputError(
                f"A ratio needs means above zero, but one is {np.nanmin(means[..., 0]):.4g}. Leave "
                "out --ratio, for differences."
            )
        firsts, seconds = (
            Estimates.of(means[:, places].reshape(-1, means.shape[-1]))
            for places in np.transpose(compared)
        )
        changes = seconds.logs() - firsts.logs() if ratio else seconds - firsts
        own, names_groups = self._coefficients_of(variable), self._names_groups(variable, by)
        figures: Figures = self.judge.figures(changes, own, names_groups)
        figures = replace(figures, family_size=family_size)
        values, errors, reach = figures.values, figures.errors, figures.reach(level)
        parts = [values, errors, values - reach, values + reach]
        if ratio:
            with np.errstate(over="ignore"):
                parts = [np.exp(values), np.exp(values) * errors, *np.exp(parts[2:])]
        shape = (len(means), len(compared), means.shape[2])
        return Results(*(part.reshape(shape) for part in (*parts, figures.p_values())))

    def _names_groups(self, variable: Variable, by: Groups | None) -> bool:
        named = {variable.name, by.variable.name if by else None}
        return not named.isdisjoint(self.scenarios.groupings)

    def absorbed_term(self, variable: Variable) -> str | None:
        """Return a term of the variable that the fixed effects determine, if there is one."""
        saved, own = self.saved, self.scenarios.terms_of(variable.name)
        whole = saved.encoder.with_omitted()
        explained = {place for flat in saved.flat_directions for place in flat.places}
        absorbed = list(set(saved.encoder.omitted) - explained)
        for title, terms in whole.members.items() if saved.absorbed or saved.comparisons else ():
            if any(term in own for term in terms) and np.isin(whole.groups[title], absorbed).any():
                return title
        return None

    def _coefficients_of(self, variable: Variable) -> Array:
        saved, own = self.saved, self.scenarios.terms_of(variable.name)
        is_own = np.zeros(len(saved.encoder.names), bool)
        for title, terms in saved.encoder.members.items():
            is_own[saved.encoder.groups[title]] = any(term in own for term in terms)
        if saved.degree == 1:
            return is_own
        return np.array([is_own[list(factors)].any() for factors in saved.monomials.factors()])

    def _require_room(self, by: Groups | None, count: int) -> None:
        count *= (len(by.values) if by else 1) * self.averages.n_outcomes
        if count * self.averages.size > _MOST_NUMBERS:
            raise InputError(
                f"That is {count:,} answers from {self.averages.size:,} coefficients, and their "
                f"product can be at most {_MOST_NUMBERS:,}. Leave out --by or --pairs."
            )


def _in_own_units(saved: Saved, predictions: Array) -> Array:
    return saved.in_own_units(predictions)[1]


def pairs_of(count: int, are_all: bool) -> list[tuple[int, int]]:
    """Return the places of the values to compare. The second is measured against the first."""
    if are_all:
        return list(itertools.combinations(range(count), 2))
    return [(0, place) for place in range(1, count)]


def _averaged(
    averages: Averages, total: Total, work: Callable[[Block], Array], by: Groups | None
) -> Array:
    """Return the weighted mean of `work` in each group."""
    sums: KeyedSums | None = total(partial(_summed, averages, work, by))
    if sums is None:
        raise InputError("There is no row to average over. Give rows that have every column.")
    means = np.full((len(by.values) if by else 1, sums.sums.shape[1] - 1), np.nan)
    means[sums.keys] = sums.sums[:, 1:] / sums.sums[:, :1]
    return means.reshape(len(means), -1, averages.n_outcomes, 1 + averages.size)


def _summed(
    averages: Averages, work: Callable[[Block], Array], by: Groups | None, block: Block
) -> KeyedSums | None:
    block = block.counted()
    if by is None or not len(block):
        groups: Any = [(0, block)]
    elif by.is_set:
        changed = partial(averages.scenarios.changed, block, by.variable)
        groups = enumerate(map(changed, by.values))
    else:
        order = np.argsort(by.values)
        values = by.variable.values_in(block)
        present, places = numbered(order[np.searchsorted(by.values[order], values)])
        rows = np.split(np.argsort(places, kind="stable"), np.bincount(places).cumsum()[:-1])
        groups = ((key, block[own]) for key, own in zip(present, rows))

    keys, sums = [], []
    for key, group in groups:
        if len(group):
            keys.append(key)
            runs = averages.runs(group)
            sums.append(np.append(group.weights.sum(), merged(map(work, runs))))
    return KeyedSums(np.array(keys), np.array(sums)) if keys else None
