"""Pictures of a wrong answer beside the right one, for mistakes that are easier seen than read."""

from __future__ import annotations

from typing import Any

import numpy as np

from steepest.learning.exercises.task import Case, Run

_RIGHT: dict[str, Any] = {"color": "#0072B2", "label": "right", "linewidth": 2.5}
_YOURS: dict[str, Any] = {"color": "#D55E00", "label": "yours", "linestyle": "--"}
_EPOCHS = 25


def scores(ax: Any, case: Case, yours: Run, right: Run) -> None:
    line = case | {"x": np.linspace(-2, 5, 15)}
    for run, style in (right, _RIGHT), (yours, _YOURS):
        ax.plot(line["x"], run(line)["z"], **style)
    ax.set(xlabel="x", ylabel="score z", title=f"The line with w = {case['w']} and b = {case['b']}")


def loss_along_weight(ax: Any, case: Case, yours: Run, right: Run) -> None:
    weights = np.linspace(-2, 4, 41)
    for run, style in (right, _RIGHT), (yours, _YOURS):
        ax.plot(weights, [run(case | {"w": w})["loss"] for w in weights], **style)
    ax.set(xlabel="w", ylabel="loss", title="The loss should be a bowl")


def tangent(ax: Any, case: Case, yours: Run, right: Run) -> None:
    """Draw each derivative as a line, along `b` if only that one is wrong."""
    name = "b" if np.allclose(yours(case)["dw"], right(case)["dw"], rtol=1e-3) else "w"
    moves = np.linspace(-1, 1, 41)
    errors = case["w"] * case["x"] + case["b"] - case["y"]
    moved = errors + np.outer(moves, case["x"] if name == "w" else np.ones_like(errors))
    losses = np.mean(moved**2, axis=1) / 2
    ax.plot(case[name] + moves, losses, color="0.5", label="the loss")
    for run, style in (right, _RIGHT), (yours, _YOURS):
        ax.plot(case[name] + moves, np.mean(errors**2) / 2 + run(case)[f"d{name}"] * moves, **style)
    ax.set(xlabel=name, ylabel="loss", title=f"A line of slope d{name} should just touch the loss")


def lines_after_update(ax: Any, case: Case, yours: Run, right: Run) -> None:
    x = np.array([0, case["x"].max()])
    ax.plot(case["x"], case["y"], "ko", label="rows")
    ax.plot(x, case["w"] * x + case["b"], color="0.6", label="before")
    for run, style in (right, _RIGHT), (yours, _YOURS):
        after = run(case)
        ax.plot(x, after["w"] * x + after["b"], **style)
    ax.set(xlabel="x", ylabel="y", title="An update should move the line towards the rows")


def weight_by_epoch(ax: Any, case: Case, yours: Run, right: Run) -> None:
    """Draw the weight that goes most wrong, as the function is given more and more epochs."""
    epochs = range(1, _EPOCHS + 1)
    paths = []
    for run in right, yours:
        ends = [run(case | {"epochs": count}) for count in epochs]
        paths.append(np.array([np.append(end["w"], end["b"]) for end in ends]))
    worst = int(np.abs(paths[0] - paths[1]).max(axis=0).argmax())
    names = [*(f"w[{j}]" for j in range(paths[0].shape[1] - 1)), "b"] if "X" in case else ["w", "b"]
    for path, style in zip(paths, (_RIGHT, _YOURS)):
        ax.plot(epochs, path[:, worst], marker=".", **style)
    if np.abs(paths[1]).max() > 30 * np.abs(paths[0]).max():
        ax.set_yscale("symlog")  # Otherwise a blow-up would flatten the right path.
    ax.set(xlabel="epochs", ylabel=names[worst], title=f"Where {names[worst]} is after each epoch")


def scaled_rows(ax: Any, case: Case, yours: Run, right: Run) -> None:
    for run, style, marker in (right, _RIGHT, "o"), (yours, _YOURS, "x"):
        for name, rows in run(case).items():
            size = 110 if "new" in name else 35
            label = f"{style['label']}: {name}"
            ax.scatter(*rows.T[:2], size, style["color"], marker=marker, alpha=0.7, label=label)
    ax.axhline(0, color="0.8", zorder=0)
    ax.axvline(0, color="0.8", zorder=0)
    ax.set(xlabel="column 0", ylabel="column 1", title="The training rows should centre on zero")


def boundary(ax: Any, case: Case, yours: Run, right: Run) -> None:
    trained, X = case | {"epochs": _EPOCHS}, case["X"]
    for label, marker in (0, "o"), (1, "^"):
        ax.plot(*X[case["y"] == label].T, marker, color="0.3", label=f"class {label}")
    ax.set(xlim=(X[:, 0].min() - 2, X[:, 0].max() + 2), ylim=(X[:, 1].min() - 2, X[:, 1].max() + 2))
    for run, style in (right, _RIGHT), (yours, _YOURS):
        end = run(trained)
        w, b = end["w"], end["b"]
        nearest = -b * w / (w @ w)
        if not np.isfinite(nearest).all():
            raise ValueError("Weights of zero have no boundary.")
        ax.axline(nearest, nearest + np.array([-w[1], w[0]]) / np.hypot(*w), **style)
    ax.set(xlabel="column 0", ylabel="column 1", title=f"The boundary after {_EPOCHS} epochs")


def sigmoid_curve(ax: Any, case: Case, yours: Run, right: Run) -> None:
    z = np.linspace(-6, 6, 60)
    for run, style in (right, _RIGHT), (yours, _YOURS):
        ax.plot(z, run({"z": z})["h"], **style)
    ax.set(xlabel="z", ylabel="h", ylim=(-1, 2), title="The sigmoid should rise from 0 to 1")
