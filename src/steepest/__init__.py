"""Linear models that are right or say so, fast, and show their work."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from steepest import legacy
from steepest.errors import (
    CollinearityWarning,
    ConvergenceWarning,
    DataWarning,
    DivergenceError,
    InputError,
    SelectionWarning,
    SeparationWarning,
    SteepestWarning,
)
from steepest.options import ESTIMATORS
from steepest.version import __version__ as __version__

if TYPE_CHECKING:
    from steepest import plot, textbook
    from steepest.api.estimators.analysis import largest_stable_rate, separability
    from steepest.api.estimators.auto import AutoClassifier, AutoRegressor
    from steepest.api.estimators.models import (
        Adaline,
        BinomialRegression,
        GammaRegression,
        HuberRegression,
        LinearRegression,
        LogisticRegression,
        NegativeBinomialRegression,
        OrdinalRegression,
        Perceptron,
        PoissonRegression,
        QuantileRegression,
        TweedieRegression,
    )
    from steepest.api.fit_table import fit_table
    from steepest.api.table_model import TableModel, load
    from steepest.fitting.solvers.descent import GradientDescent
    from steepest.learning.checking.review import check
    from steepest.learning.explanation import explain
    from steepest.learning.gradient_check import check_gradient

# Loaded on first use: scikit-learn alone takes over a second to import.
_HOMES = {
    **dict.fromkeys(ESTIMATORS, "api.estimators.models"),
    "GradientDescent": "fitting.solvers.descent",
    "largest_stable_rate": "api.estimators.analysis",
    "separability": "api.estimators.analysis",
    "fit_table": "api.fit_table",
    "AutoRegressor": "api.estimators.auto",
    "AutoClassifier": "api.estimators.auto",
    "load": "api.table_model",
    "TableModel": "api.table_model",
    "check": "learning.checking.review",
    "explain": "learning.explanation",
    "check_gradient": "learning.gradient_check",
}

__all__ = [
    "Adaline",
    "AutoClassifier",
    "AutoRegressor",
    "BinomialRegression",
    "CollinearityWarning",
    "ConvergenceWarning",
    "DataWarning",
    "DivergenceError",
    "GammaRegression",
    "GradientDescent",
    "HuberRegression",
    "InputError",
    "LinearRegression",
    "LogisticRegression",
    "NegativeBinomialRegression",
    "OrdinalRegression",
    "Perceptron",
    "PoissonRegression",
    "QuantileRegression",
    "SelectionWarning",
    "SeparationWarning",
    "SteepestWarning",
    "TableModel",
    "TweedieRegression",
    "check",
    "check_gradient",
    "explain",
    "fit_table",
    "largest_stable_rate",
    "load",
    "plot",
    "separability",
    "textbook",
]

legacy.install()


def _load(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"steepest.{_HOMES[name]}"), name)
    if name in ("plot", "textbook"):
        return importlib.import_module(f"steepest.{name}")
    raise AttributeError(f"module 'steepest' has no attribute {name!r}")


if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name
    __getattr__ = _load


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
