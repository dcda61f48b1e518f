"""Checks the options of a table's fit, and turns them into the recipe of a model."""

from __future__ import annotations

import re
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any

from steepest.arguments import is_flag, is_number, is_share, is_word, require, require_level
from steepest.data.folds import MOST_FOLDS
from steepest.data.spill import default_budget
from steepest.errors import InputError, listing, nearest
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.catalogue import BATCH_SIZES, DIRECT
from steepest.fitting.solvers.descent import GradientDescent
from steepest.fitting.validation.subsets import METHODS
from steepest.inference.weights import WEIGHT_KINDS
from steepest.options import Fitting, Scoring
from steepest.reading.formats.part import ReadOptions
from steepest.table.clashes import require_no_clash


@dataclass(frozen=True)
class GapOptions(Scoring):
    def __post_init__(self) -> None:
        rules = ("impute", "drop", "error")
        require(
            is_word(self.missing or "impute", *rules),
            "--missing",
            self.missing,
            f"one of {list(rules)}",
        )


@dataclass(frozen=True)
class FitOptions(Fitting):
    def __post_init__(self) -> None:
        GapOptions(self.missing)
        if self.quantile is not None:
            if self.model not in (None, "quantile"):
                raise InputError(
                    f"--quantile is a model of its own. Leave out --model {self.model}."
                )
            object.__setattr__(self, "model", "quantile")
        usable = isinstance(self.cv, Integral) and (self.cv == 0 or 2 <= self.cv <= MOST_FOLDS)
        require(usable, "--cv", self.cv, f"0, or from 2 to {MOST_FOLDS}")
        if is_number(self.test):
            require(0 < self.test < 1, "--test", self.test, "a file, or a share between 0 and 1")
        usable = is_flag(self.select) or is_word(self.select, *METHODS)
        require(usable, "--select-by", self.select, f"one of {list(METHODS)}")
        require_level(self.level)
        usable = self.threshold is None or is_share(self.threshold)
        require(usable, "--threshold", self.threshold, "a probability between 0 and 1")
        require_no_clash(self.given)
        if self.weight_kind is not None:
            usable = is_word(self.weight_kind, *WEIGHT_KINDS)
            require(usable, "--weight-kind", self.weight_kind, f"one of {list(WEIGHT_KINDS)}")
            if self.weight is None:
                raise InputError(
                    "--weight-kind says what the weights mean. Name them with --weight."
                )
        if self.power is not None and self.model != "tweedie":
            raise InputError("--power is for --model tweedie. Add that, or leave it out.")
        if self.trials is not None and self.model not in (None, "logistic", "binomial"):
            raise InputError(
                "--trials is for logistic regression. For counts over a time or a size, use "
                "--exposure."
            )
        family = self.recipe(self.model or ("logistic" if self.needs_classes else "linear")).family
        if self.exposure is not None and not family.takes_exposure:
            raise InputError("--exposure is for a model of counts. Add --model poisson.")
        budget_of(self.memory)

    @property
    def given(self) -> set[str]:
        """Return the keywords of the options that differ from their defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        given = {
            field.name
            for field, value in values
            if not (isinstance(value, Real | str | None) and value == field.default)
        }
        return given - {"alpha"} if is_number(self.alpha, 0, 0) else given

    @property
    def needs_classes(self) -> bool:
        """Say whether these options make sense only for classes or proportions."""
        return bool(self.firth) or is_word(self.link, "logit", "probit", "cloglog")

    @property
    def rule_for_gaps(self) -> str:
        return self.missing or ("impute" if self.formula is None or self.auto else "drop")

    @property
    def test_share(self) -> float:
        return float(self.test) if is_number(self.test) else 0.0

    def recipe(self, kind: str) -> Recipe:
        """Return the recipe for a model of this kind.

        The penalty is on standardised columns, so that units never change predictions.
        """
        names = ("solver", "l1_ratio", "degree", "fit_intercept", "tol", "seed")
        shared = {name: getattr(self, name) for name in names}
        recipe = Recipe(
            kind,
            alpha=0.0 if self.alpha is None else self.alpha,
            loss="log" if self.loss is None else self.loss,
            standardize=True,
            max_iter=self.epochs,
            shape=self.power if self.quantile is None else self.quantile,
            firth=bool(self.firth),
            link=self.link,
            threshold=self.threshold,
            **shared,
        )
        pacing = ("learning_rate", "batch_size", "momentum", "schedule", "shuffle", "rule")
        given = {name: value for name in pacing if (value := getattr(self, name)) is not None}
        if not given:
            return recipe
        fixed = is_word(self.solver, "batch", "sgd") and "batch_size" in given
        if is_word(self.solver, *DIRECT) or (
            fixed and self.batch_size != BATCH_SIZES[str(self.solver)]
        ):
            flag = "--batch-size" if fixed else "--" + next(iter(given)).replace("_", "-")
            raise InputError(
                f"--solver {self.solver} has no use for {flag}. Leave one of them out."
            )
        return replace(recipe, solver=replace(recipe.descent or GradientDescent(), **given))


def budget_of(memory: int | str | None) -> int:
    if memory is None:
        return default_budget()
    size = re.fullmatch(r"(\d+\.?\d*) ?(?:([kmgt])i?)?b?", str(memory).strip().lower())
    require(size and float(size[1]) > 0, "--memory", memory, "a size such as 512MB or 4GB")
    assert size
    return int(float(size[1]) * 1024 ** " kmgt".index(size[2] or " "))


def sorted_out(options: dict[str, Any], *kinds: type) -> list[Any]:
    """Return an object of each kind, made from the options that belong to it."""
    names = [[field.name for field in fields(kind)] for kind in kinds]
    if unknown := set(options).difference(*names):
        known = sorted(name for kind_names in names for name in kind_names)
        raise InputError(
            f"There is no option {listing(unknown)}. {nearest(min(unknown), known, 'Some options')}"
        )
    return [
        kind(**{n: options[n] for n in kind_names if n in options})
        for kind, kind_names in zip(kinds, names)
    ]


def read_options(options: dict[str, Any]) -> ReadOptions:
    reading: ReadOptions = sorted_out(options, ReadOptions)[0]
    return reading
