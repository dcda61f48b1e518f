"""The line or boundary as it moves, beside the descent that moves it."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from steepest.data.block import Array
from steepest.data.design import Design
from steepest.data.storages.dense import Dense
from steepest.data.threads import computing
from steepest.files import replacing
from steepest.fitting.prediction import Predictor, unlabelled
from steepest.fitting.recipe import Recipe
from steepest.output.pictures.common import legend, sampled, slowed
from steepest.output.pictures.fits import Points, Predict, scatter_classes, scatter_targets
from steepest.output.pictures.surface import draw_surface, replayed


class Animation(FuncAnimation):
    """This animation plays in a notebook."""

    def _repr_html_(self) -> str:
        return self.to_jshtml()


def animate(
    model: Any,
    X: Any,
    y: ArrayLike,
    path: str | os.PathLike[str] | None = None,
    *,
    steps: int = 200,
    frames: int = 40,
    ax: Any = None,
) -> FuncAnimation:
    """Animate the first `steps` updates of gradient descent.

    `path` saves a GIF, and `ax` is two axes.
    """
    with computing():
        design, recipe, classes = sampled(model, X, y)
        recipe = slowed(recipe)
        count = design.n_classes if recipe.is_one_against_rest(design.n_classes) else 1
        descents = [replayed(design, recipe, steps, k) for k in range(count)]
        course = np.concatenate([part[: min(map(len, descents))] for part in descents], axis=1)
        points = Points.of(X, y)
        labels = np.unique(np.ravel(y)) if classes else None

        def predict_with(weights: Array) -> Predict:
            predictor = Predictor(
                recipe.kind, recipe.loss, int(recipe.degree), weights, link=recipe.link
            )

            def predict(rows: Array) -> Array:
                predicted = predictor.family.predict(predictor.scores(unlabelled(Dense(rows))))
                return predicted if labels is None else labels[predicted]

            return predict

    return animate_course(
        points,
        predict_with,
        course,
        (design, recipe),
        is_classifier=bool(classes),
        path=path,
        frames=frames,
        ax=ax,
    )


def animate_course(
    points: Points,
    predict_with: Callable[[Array], Predict],
    course: Array,
    problem: tuple[Design, Recipe],
    *,
    is_classifier: bool,
    path: str | os.PathLike[str] | None,
    frames: int,
    ax: Any,
) -> FuncAnimation:
    """Animate a course, which has the weights of every score at the start and after each update."""
    design, recipe = problem
    descent = course[:, :1] if recipe.is_one_against_rest(design.n_classes) else course
    left, right = (
        Figure((9.6, 4), dpi=90, layout="constrained").subplots(1, 2) if ax is None else ax
    )
    with computing():
        if is_classifier:
            redraw = scatter_classes(points, predict_with(course[-1]), course[-1, :, :-1], left)[1]
        else:
            redraw = scatter_targets(points, predict_with(course[-1]), left)[1]
            legend(left)
        (track,) = draw_surface(design, recipe, {"descent": descent}, right)[1]
    trail = next(line for line in right.lines if line.get_label() == "descent")

    def show(step: int) -> list[Any]:
        redraw(predict_with(course[step]))
        trail.set_data(*track[: step + 1].T)
        right.set_title(f"Update {step}", loc="left", fontsize="medium", fontweight="bold")
        return []

    left.figure.draw_without_rendering()
    left.figure.set_layout_engine("none")  # or the axes would jump about
    shown = np.unique((np.linspace(0, 1, frames) ** 2 * (len(course) - 1)).round().astype(int))
    animation = Animation(left.figure, show, shown.tolist(), interval=120)
    if path is not None:
        with tempfile.TemporaryDirectory() as folder, replacing(path) as stream:
            animation.save(Path(folder, "descent.gif"), "pillow")
            stream.write(Path(folder, "descent.gif").read_bytes())
    return animation
