"""What a pickle holds of a fit: plain data with a version, and no class private to steepest.

Release 319286c pickled its private classes as they were. `to_data` reads those by their
attributes alone.
"""

from __future__ import annotations

from typing import Any

from steepest.api.estimators.labels import Labels
from steepest.data.block import Block
from steepest.data.design import Columns
from steepest.data.features import Monomials
from steepest.data.moments import Moments
from steepest.data.storages.csr import Csr
from steepest.errors import InputError
from steepest.families.targets import Targets
from steepest.fitting.incremental import Digest, Kept, Seen
from steepest.fitting.online import Met
from steepest.fitting.outcome import Curve, Fit, Outcome
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.history import History, Trace
from steepest.fitting.solvers.state import State
from steepest.notes import Note

VERSION = 1
Data = dict[str, Any]
_STATE = ("weights", "value", "gap", "epoch", "mistakes", "updates", "rate", "memory")
_FROM_THE_FIT = ("outcome_", "trace_", "cv_curves_")  # attributes that need not be stored


def to_data(attributes: Data) -> Data:
    """Make plain data from the `__dict__` of an estimator of this release or of release 319286c."""
    plain = {name: value for name, value in attributes.items() if name not in _FROM_THE_FIT}
    fit, labels, kept = (plain.pop(name, None) for name in ("_fit", "_labels", "_seen"))
    learnt = fit and {"fit": _fit_data(fit), "labels": dict(vars(labels)), "kept": _kept_data(kept)}
    categories = dict(vars(plain.pop("_categories"))) if "_categories" in plain else None
    return {
        "steepest_version": VERSION,
        "attributes": plain,
        "learnt": learnt,
        "categories": categories,
    }


def upgraded(data: Data) -> Data:
    if "steepest_version" not in data:
        return to_data(data)
    if data["steepest_version"] > VERSION:
        raise InputError("This estimator was pickled by a later steepest. Upgrade this one.")
    return data


def _fit_data(fit: Fit) -> Data:
    parts = {name: getattr(fit, name) for name in ("recipe", "outcome", "trace", "targets")}
    return {name: part and dict(vars(part)) for name, part in parts.items()} | {
        "weights": fit.weights,
        "n_iter": fit.n_iter,
        "thresholds": fit.thresholds,
        "features": {
            name: getattr(fit.features, name) for name in ("n_columns", "degree", "origin")
        }
        | {"sources": getattr(fit.features, "sources", ())},
        "curves": [dict(vars(curve)) for curve in fit.curves],
        "ends": [
            ({name: getattr(state, name) for name in _STATE}, dict(vars(history)))
            for state, history in fit.ends
        ],
    }


def _kept_data(kept: Kept) -> Data | None:
    """Return what a fit kept for `partial_fit` as plain data, whose keys say which kind it is."""
    if isinstance(kept, Seen):
        data = {"weight": kept.weight, "columns": dict(vars(kept.columns))}
        if rows := kept.first_rows:
            data["first_rows"] = {"X": rows.X.csr(), **rows.row_arrays}
        return data
    return None if kept is None else dict(vars(kept))


def learnt_from(data: Data) -> tuple[Fit, Labels, Kept]:
    stored = data["fit"]
    fit = Fit(
        Recipe(**stored["recipe"]),
        stored["weights"],
        Outcome(**stored["outcome"]),
        Trace(**stored["trace"]),
        stored["n_iter"],
        Monomials(**stored["features"]),
        Note(stored["outcome"]["message"]),
        curves=tuple(Curve(**curve) for curve in stored["curves"]),
        targets=stored["targets"] and Targets(**stored["targets"]),
        ends=tuple((State(**state), History(**history)) for state, history in stored["ends"]),
        thresholds=stored.get("thresholds", ()),
    )
    return fit, Labels(**data["labels"]), _kept_from(data["kept"])


def _kept_from(data: Data | None) -> Kept:
    if data is None:
        return None
    if "columns" in data:
        rows = data.get("first_rows")
        first = rows and Block(**rows | {"X": Csr(rows["X"])})
        return Seen(data["weight"], Columns(**data["columns"]), first)
    if "by_weight" in data:
        return Met(**data)
    return Digest(**data) if "root" in data else Moments(**data)
