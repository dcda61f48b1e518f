"""One file for each family of models. A family is a loss, and all that follows from the loss."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from steepest.families.base import Family

# Each family's name, which is also its file's, and the name of its estimator. The files are
# imported only when they are used, so that `steepest --help` need not load NumPy.
FAMILIES = {
    "linear": "LinearRegression",
    "logistic": "LogisticRegression",
    "adaline": "Adaline",
    "perceptron": "Perceptron",
    "poisson": "PoissonRegression",
    "negbin": "NegativeBinomialRegression",
    "gamma": "GammaRegression",
    "tweedie": "TweedieRegression",
    "huber": "HuberRegression",
    "binomial": "BinomialRegression",
}


def family_named(
    name: str, loss: str = "log", n_classes: int = 0, shape: float | None = None
) -> Family:
    family: Family = importlib.import_module(f"steepest.families.{name}").FAMILY
    family = family.variant(loss, n_classes)
    return family if shape is None else family.with_shape(shape)
