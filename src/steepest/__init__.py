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
from steepest.options import FAMILIES
from steepest.version import __version__ as __version__

if TYPE_CHECKING:
    from steepest import plot, textbook
    from steepest.checking.review import check
    from steepest.estimators.analysis import largest_stable_rate, separability
    from steepest.estimators.models import (
        Adaline,
        BinomialRegression,
        GammaRegression,
        HuberRegression,
        LinearRegression,
        LogisticRegression,
        NegativeBinomialRegression,
        Perceptron,
        PoissonRegression,
        TweedieRegression,
    )
    from steepest.solvers.descent import GradientDescent
    from steepest.tables.estimators import AutoClassifier, AutoRegressor
    from steepest.tables.model import TableModel, load
    from steepest.tables.pipeline import fit_table
    from steepest.teaching.explanation import explain

# Loaded on first use: scikit-learn alone takes over a second to import.
_HOMES = {
    **dict.fromkeys(FAMILIES.values(), "estimators.models"),
    "GradientDescent": "solvers.descent",
    "largest_stable_rate": "estimators.analysis",
    "separability": "estimators.analysis",
    "fit_table": "tables.pipeline",
    "AutoRegressor": "tables.estimators",
    "AutoClassifier": "tables.estimators",
    "load": "tables.model",
    "TableModel": "tables.model",
    "check": "checking.review",
    "explain": "teaching.explanation",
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
    "Perceptron",
    "PoissonRegression",
    "SelectionWarning",
    "SeparationWarning",
    "SteepestWarning",
    "TableModel",
    "TweedieRegression",
    "check",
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
