"""A saved model's coefficients as they are reported, with their joint covariance."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from steepest.arguments import require_level
from steepest.data.block import Array
from steepest.errors import InputError
from steepest.inference.coefficients import Coefficients
from steepest.reading.table import find
from steepest.table.stored.schema import Saved


def coefficients_of(saved: Saved) -> Coefficients:
    """Return every score's intercept and coefficients. With several, each name has its class."""
    names, values, errors = [], [], []
    for k, score in enumerate(saved.scores):
        prefix = f"{(saved.target.classes or ())[k]}: " if len(saved.scores) > 1 else ""
        for name in ["intercept", *saved.coefficient_names]:
            names.append(prefix + name)
            values.append(score.coefficients.get(name, score.intercept))
            errors.append((score.standard_errors or {}).get(name))
    first, training = saved.scores[0], saved.training
    return Coefficients(
        names,
        np.array(values),
        None if first.standard_errors is None else np.array(errors, np.float64),
        training.degrees_of_freedom or math.inf,
        training.level,
        set(training.infinite_terms),
        first.degrees_of_freedom,
        first.profiled,
    )


def thresholds_of(saved: Saved) -> Coefficients | None:
    """Return the thresholds between ordered classes."""
    if not saved.thresholds:
        return None
    training, thresholds = saved.training, saved.thresholds
    is_trusted = thresholds.root and training.error_kind and training.status != "separated"
    return Coefficients.of_thresholds(
        saved.target.classes or (),
        thresholds.values,
        np.array(thresholds.root) if is_trusted else None,
        training.degrees_of_freedom or math.inf,
        training.level,
    )


def has_intercept(saved: Saved) -> bool:
    """Say whether an intercept was fitted. Fixed effects stand in for one."""
    is_fitted = (s.intercept or (s.standard_errors or {}).get("intercept") for s in saved.scores)
    return any(is_fitted) and not (saved.absorbed or saved.predictor.family.is_joint)


def checked_level(saved: Saved, level: float | None) -> float:
    """Return the level of a question's intervals, which is the model's own by default."""
    level = saved.training.level if level is None else level
    require_level(level)
    return level


class Reported:
    def __init__(self, saved: Saved) -> None:
        self.saved, table = saved, coefficients_of(saved)
        self.width = len(saved.coefficient_names) + 1
        is_reported = (np.arange(len(table.names)) % self.width > 0) | has_intercept(saved)
        is_reported[saved.encoder.random_columns + 1] = False
        self.places = np.flatnonzero(is_reported)
        self.table = table.only(self.places)
        self.names, self.values = self.table.names, self.table.values

    @cached_property
    def with_errors(self) -> dict[str, int]:
        """Return the place of each coefficient that has a standard error."""
        errors = self.table.errors
        places = [] if errors is None else np.flatnonzero(errors > 0).tolist()
        return {self.names[place]: place for place in places}

    @cached_property
    def by_term(self) -> dict[str, list[int]]:
        """Return the places of each whole term's coefficients."""
        if self.saved.degree > 1:
            return {}
        columns = self.places % self.width - 1
        groups = self.saved.encoder.groups.items()
        return {title: np.flatnonzero(np.isin(columns, own)).tolist() for title, own in groups}

    def places_of(self, name: str) -> list[int]:
        place = find(name, self.names)
        return self.by_term.get(name, []) if place is None else [place]

    def freedom_of(self, equations: Array) -> float:
        """Return the degrees of freedom for testing these rows of multiples of the coefficients."""
        table, stored = self.table, self.saved.satterthwaite
        if stored:
            contrasts = np.zeros((len(equations), self.width))
            contrasts[:, self.places - 1] = equations  # the weights end with the intercept
            return stored.opened().of_test(contrasts)
        used = itertools.compress(self.names, np.asarray(equations.any(axis=0)))
        return min(table.own_freedoms.get(name, table.degrees_of_freedom) for name in used)

    def root(self, names: Sequence[str]) -> Array:
        """Return a root of the covariance of these coefficients, which all have errors."""
        saved, own = self.saved, [self.with_errors[name] for name in names]
        if self.table.errors is None:
            return np.empty((0, 0))
        if len(own) <= 1:
            return np.diag(self.table.errors[own])

        # The weights end with each intercept, and may be those of powers about an origin.
        scores, columns = np.divmod(self.places[own], self.width)
        gradients: Array = np.zeros((len(own), len(saved.scores), self.width))
        gradients[np.arange(len(own)), scores, columns - 1] = 1
        if saved.centred:
            features = saved.predictor.features(len(saved.encoder.names))
            gradients = gradients @ features.multiplied_out(np.eye(self.width)).T
        gradients = gradients.reshape(len(own), -1)
        if not (saved.spread and saved.spread.covers(gradients != 0, gradients.shape[1]).all()):
            raise InputError(
                "The model does not keep the covariance of these coefficients, as they are too "
                "many, or an earlier steepest saved it. If so, fit it again."
            )
        return saved.spread.roots(gradients)

    def covariance(self) -> Array:
        """Return the covariance of all the coefficients. It is NaN for one that has no error."""
        matrix = np.full((len(self.names),) * 2, np.nan)
        root, places = self.root(list(self.with_errors)), list(self.with_errors.values())
        matrix[np.ix_(places, places)] = root @ root.T
        return matrix
