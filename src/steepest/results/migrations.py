"""Brings the JSON of an older model file up to the current version, one version at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

Json = dict[str, Any]


def _from_version_1(model: Json) -> None:
    """Each field that version 2 adds gets the value that keeps the predictions as they were."""
    keep_case = model.pop("keep_case")
    for column in [model["target"], *(f for f in model["features"] if f["kind"] == "category")]:
        column["keep_case"] = keep_case
    for feature in model["features"]:
        feature |= {"shares": None} if feature["kind"] == "category" else {"is_binary": False}
    model |= {"exposure": None, "has_every_product": True}
    training = model["training"]
    training |= {"routine": training["notes"], "cautions": training["warnings"]}


_STEPS: dict[int, Callable[[Json], None]] = {1: _from_version_1}
VERSION = max(_STEPS) + 1


def migrated(model: Json) -> Json:
    while model["version"] in _STEPS:
        _STEPS[model["version"]](model)
        model["version"] += 1
    return model
