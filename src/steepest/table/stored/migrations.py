"""Brings the JSON of an older model file up to the current version, one version at a time."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from steepest.reading.expressions import members_of, sought_labels, used_as_numbers
from steepest.reading.syntax import Node, parse

Json = dict[str, Any]


def _from_version_1(model: Json) -> None:
    """Give each field that version 2 adds the value that keeps the predictions as they were."""
    keep_case = model.pop("keep_case")
    for column in [model["target"], *(f for f in model["features"] if f["kind"] == "category")]:
        column["keep_case"] = keep_case
    for feature in model["features"]:
        feature |= {"shares": None} if feature["kind"] == "category" else {"is_binary": False}
    model |= {"exposure": None, "has_every_product": True}
    training = model["training"]
    training |= {"routine": training["notes"], "cautions": training["warnings"]}


def _from_version_2(model: Json) -> None:
    """Give labels their types, and rewrite expressions so that they mean what they did."""
    trees = {
        name: parse(text, "An expression in the model", has_chains=False)
        for name, text in model.get("computed", {}).items()
    }
    model["computed"] = {name: str(_with_gaps_missing(tree)) for name, tree in trees.items()}
    for column in [model["target"], *model["features"], *model.get("inputs", ())]:
        labelling = _labelling(column.pop("keep_case", False))
        if column["kind"] in ("category", "shrunk"):
            column["labelling"] = {"kind": "number"} if column["name"] in trees else labelling
    in_arithmetic = {name for tree in trees.values() for name in used_as_numbers(tree)}
    sought = [pair for tree in trees.values() for pair in sought_labels(tree)]
    for column in model.get("inputs", ()):
        if "labelling" in column and column["name"] in in_arithmetic:  # only booleans could be
            column["labelling"] = {"kind": "number", "is_quantity": True}
        elif "labelling" in column:
            values = [value for name, value in sought if name == column["name"]]
            column["levels"] = [value.value for value in values if value.value]
    for effect in model.get("absorbed", ()):
        labelling = _labelling(effect.pop("keep_case")) | {"has_number_keys": True}
        effect["labellings"] = [labelling] * len(effect["columns"])
    if any(score["standard_errors"] is not None for score in model["scores"]):
        model["training"]["error_kind"] = _kind_of_errors(model["training"].get("errors", ""))


def _kind_of_errors(title: str) -> str:
    kinds = {"robust": "robust", "clustered": "clustered", "Newey": "serial"}
    return kinds.get(str(title).partition(" ")[0], "classical")


def _labelling(keep_case: bool) -> Json:
    return {"kind": "version 2", "ignores": "spacing" if keep_case else "case"}


def _with_gaps_missing(node: Node) -> Node:
    """Rewrite `%in%` so that it is missing for a gap, as it was in version 2 and as == is."""
    node = replace(node, parts=tuple(map(_with_gaps_missing, node.parts)))
    if not (node.is_operator("%in%") and (members := members_of(node.parts[1]))):
        return node
    tested = members if any(member.columns for member in members) else members[:1]
    tests = [Node("operator", "==", (node.parts[0], member)) for member in tested]
    tests += [node] if len(tested) < len(members) else []
    return functools.reduce(lambda a, b: Node("operator", "|", (a, b)), tests)


_STEPS: dict[int, Callable[[Json], None]] = {1: _from_version_1, 2: _from_version_2}
VERSION = max(_STEPS) + 1


def migrated(model: Json) -> Json:
    while model["version"] in _STEPS:
        _STEPS[model["version"]](model)
        model["version"] += 1
    return model
