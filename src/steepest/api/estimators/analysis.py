"""Questions about data that need no fitted model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, sparse

from steepest.api.estimators import inputs
from steepest.api.estimators.pairing import require_same_order
from steepest.arguments import is_word, require
from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.source import MemorySource
from steepest.data.storages.base import Storage
from steepest.data.threads import computing
from steepest.errors import InputError
from steepest.families.base import Family
from steepest.families.linear import Linear
from steepest.families.logistic import Logistic
from steepest.families.softmax import Softmax
from steepest.fitting.objective import objective_for
from steepest.fitting.objective.stability import stable_rate
from steepest.fitting.solvers.descent import GradientDescent, validate

_LOSSES: dict[str, Family] = {"squared": Linear(), "log": Logistic(), "softmax": Softmax(3)}


def _design_of(X: Storage) -> Design:
    design = Design(MemorySource(Block(X, np.zeros(X.shape[0]))))
    design.require_clean()
    return design


@computing()
def largest_stable_rate(
    X: Any, *, batch_size: int | None = None, fit_intercept: bool = True, loss: str = "squared"
) -> float:
    """Return the rate above which gradient descent on these columns can blow up.

    It is exact, 2/λmax, for batch descent on squared loss, and a safe bound otherwise. `loss` is
    "squared", "log" or "softmax". Code that keeps the factor 2 in its gradient can use half.
    """
    validate(GradientDescent(batch_size=batch_size))
    require(is_word(loss, *_LOSSES), "loss", loss, f"one of {list(_LOSSES)}")
    objective = objective_for(
        _design_of(inputs.as_storage(X)), _LOSSES[loss], None, bool(fit_intercept)
    )
    return float(stable_rate(objective, batch_size))


@dataclass(frozen=True)
class Separability:
    """This says whether a plane divides two classes, and holds the proof.

    If one does, `coef`·x + `intercept` is positive just for the second class, and no row is
    nearer to that plane than `margin`. If none does, `point` lies in the convex hull of each
    class: `hull_weights` sums to 1 within a class, and mixes either class's rows into it.
    """

    separable: bool
    coef: Array | None = None
    intercept: float | None = None
    margin: float | None = None
    point: Array | None = None
    hull_weights: Array | None = None

    def __bool__(self) -> bool:
        return self.separable


@computing()
def separability(X: Any, y: Any) -> Separability:
    """Find a plane between two classes, or a point that shows why there is none."""
    require_same_order(X=X, y=y)
    X = inputs.as_storage(X)
    design = _design_of(X)
    labels = inputs.as_vector(y, X.shape[0], "separability")
    classes = inputs.classes_in(labels)
    if len(classes) != 2:
        raise InputError(f"y has {len(classes)} classes. Give two, such as one against the rest.")
    signs = 2 * inputs.class_numbers(labels, classes) - 1
    mean, variance = design.spread()
    centre = np.where(design.columns.filled > 0.5, mean, 0.0)
    scale = np.divide(1, np.sqrt(variance), out=np.zeros(len(mean)), where=variance > 0)

    # Only a few rows decide the plane. So the linear programme starts with a sample, and each
    # round adds the rows that its plane gets wrong.
    batch = max(500, 2 * X.shape[1])
    rows = np.concatenate([_spaced(np.flatnonzero(signs == sign), batch) for sign in (-1, 1)])
    while True:
        scaled = X.rows(rows).shifted(centre).csr() @ sparse.diags_array(scale)
        plane, width, duals = _widest_plane(scaled, signs[rows])
        coef = plane[:-1] * scale
        intercept = plane[-1] - coef @ centre
        margins = signs * (X.times(coef) + intercept)
        if width <= 0 or margins[rows].min() <= 0:
            weights = np.zeros(len(signs))
            weights[rows] = duals
            for sign in (-1, 1):
                weights[signs == sign] /= weights[signs == sign].sum()
            return Separability(False, point=X.transposed_times(weights) / 2, hull_weights=weights)
        wrong = np.setdiff1d(np.flatnonzero(margins < 0.999 * width), rows)
        if not len(wrong):
            length = np.linalg.norm(coef)
            return Separability(True, coef / length, intercept / length, margins.min() / length)
        rows = np.concatenate([rows, wrong[np.argsort(margins[wrong])[:batch]]])


def _spaced(rows: Array, count: int) -> Array:
    return rows[:: max(1, len(rows) // count)]


def _widest_plane(X: sparse.csr_array, signs: Array) -> tuple[Array, float, Array]:
    """Maximise t subject to sign·(w·x + b) ≥ t and |w| ≤ 1. The duals mix rows into the hulls."""
    n, d = X.shape
    signed = sparse.diags_array(-signs) @ sparse.hstack([X, np.ones((n, 1))])
    solution = optimize.linprog(
        np.append(np.zeros(d + 1), -1.0),
        A_ub=sparse.hstack([signed, np.ones((n, 1))]),
        b_ub=np.zeros(n),
        bounds=[(-1, 1)] * d + [(None, None)] * 2,
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    if not solution.success:
        raise InputError(f"Separability could not be settled: {solution.message}")
    width = solution.x[-1] if solution.x[-1] > 1e-12 else 0.0
    return solution.x[:-1], width, np.maximum(-solution.ineqlin.marginals, 0)
