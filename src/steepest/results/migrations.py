"""Brings the JSON of an older model file up to the current version, one version at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

Json = dict[str, Any]


def _from_version_1(model: Json) -> None:
    """Version 2 has an exposure, and each column of labels says whether it keeps letter case."""
    keep_case = model.pop("keep_case")
    for column in [model["target"], *(f for f in model["features"] if f["kind"] == "category")]:
        column["keep_case"] = keep_case
    model["exposure"] = None


_STEPS: dict[int, Callable[[Json], None]] = {1: _from_version_1}
VERSION = max(_STEPS) + 1


def migrated(model: Json) -> Json:
    while model["version"] in _STEPS:
        _STEPS[model["version"]](model)
        model["version"] += 1
    return model
