"""Small tables that need no file. scikit-learn ships all but XOR."""

from __future__ import annotations

from typing import Any

import numpy as np

from steepest.errors import InputError
from steepest.reading.formats.columnar import Frame


def sample(name: str) -> Frame:
    return Frame(_columns(name.removeprefix("sample:").lower()), name)


def _columns(name: str) -> dict[str, Any]:
    if name == "xor":  # repeated, so that every fold sees all four corners
        a = np.tile([0, 0, 1, 1], 10)
        b = np.tile([0, 1, 0, 1], 10)
        return {"a": a, "b": b, "xor": a ^ b}
    if name not in ("iris", "diabetes", "cancer"):
        raise InputError(
            f"There is no sample:{name}. Use sample:iris, sample:diabetes, sample:cancer or "
            "sample:xor."
        )
    from sklearn import datasets

    if name == "diabetes":
        data = datasets.load_diabetes(scaled=False)
        target = {"progression": data.target}
    else:
        data = datasets.load_iris() if name == "iris" else datasets.load_breast_cancer()
        target = {"species" if name == "iris" else "diagnosis": data.target_names[data.target]}
    names = [feature.removesuffix(" (cm)").replace(" ", "_") for feature in data.feature_names]
    return dict(zip(names, data.data.T)) | target
