"""Linear models that are right or say so, fast, and show their work."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from steepest import plot, textbook
    from steepest.estimators.analysis import largest_stable_rate, separability
    from steepest.estimators.models import Adaline, LinearRegression, LogisticRegression, Perceptron
    from steepest.solvers.descent import GradientDescent
    from steepest.tables.fitting import fit_table
    from steepest.tables.model import load
    from steepest.teaching.checking import check
    from steepest.teaching.explaining import explain

__version__ = "0.1.0"

# Loaded on first use: scikit-learn alone takes over a second to import.
_HOMES = {
    "Adaline": "estimators.models",
    "LinearRegression": "estimators.models",
    "LogisticRegression": "estimators.models",
    "Perceptron": "estimators.models",
    "GradientDescent": "solvers.descent",
    "largest_stable_rate": "estimators.analysis",
    "separability": "estimators.analysis",
    "fit_table": "tables.fitting",
    "load": "tables.model",
    "check": "teaching.checking",
    "explain": "teaching.explaining",
}

__all__ = [
    "Adaline",
    "CollinearityWarning",
    "ConvergenceWarning",
    "DataWarning",
    "DivergenceError",
    "GradientDescent",
    "InputError",
    "LinearRegression",
    "LogisticRegression",
    "Perceptron",
    "SelectionWarning",
    "SeparationWarning",
    "SteepestWarning",
    "check",
    "explain",
    "fit_table",
    "largest_stable_rate",
    "load",
    "plot",
    "separability",
    "textbook",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"steepest.{_HOMES[name]}"), name)
    if name in ("plot", "textbook"):
        return importlib.import_module(f"steepest.{name}")
    raise AttributeError(f"module 'steepest' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
