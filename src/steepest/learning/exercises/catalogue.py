"""The exercises in order. Their words are in `texts`, and their arithmetic is in `topics`."""

from __future__ import annotations

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources

from steepest.learning.exercises.task import Task
from steepest.learning.exercises.topics import (
    batches,
    features,
    line,
    logistic,
    network,
    neurons,
    optimisers,
    overfitting,
)

_TASKS = {
    "score": [line.SCORE],
    "loss": [line.LOSS],
    "nudge": [line.MEASURED_GRADIENT],
    "gradient": [line.GRADIENT],
    "update": [line.UPDATE],
    "loop": [line.DESCEND],
    "converge": [line.CONVERGE],
    "features": [features.GRADIENT, features.DESCEND],
    "scaling": [features.STANDARDISE],
    "normal_equation": [features.NORMAL_EQUATION],
    "polynomial": [overfitting.POWERS],
    "ridge": [overfitting.RIDGE],
    "choose_penalty": [overfitting.CHOOSE_PENALTY],
    "choose_features": [overfitting.CHOOSE_FEATURES],
    "stochastic": [batches.STOCHASTIC],
    "mini_batch": [batches.MINI_BATCH],
    "perceptron": [neurons.PERCEPTRON],
    "adaline": [neurons.ADALINE_FIT, neurons.ADALINE_PREDICT],
    "sigmoid": [logistic.SIGMOID, logistic.LOG_LOSS],
    "logistic": [logistic.LOGISTIC],
    "momentum": [optimisers.MOMENTUM],
    "adam": [optimisers.ADAM],
    "softmax": [logistic.SOFTMAX, logistic.SOFTMAX_DESCEND],
    "two_layers": [network.FORWARD, network.BACKWARD],
    "xor": [network.START, network.TRAIN],
}


@dataclass(frozen=True)
class Exercise:
    number: int
    file: str
    title: str
    page: str  # This is the page of the course that teaches it.
    starter: str
    hints: list[str]
    tasks: Sequence[Task]


def _exercise(number: int, name: str) -> Exercise:
    stem = f"e{number:02}_{name}"  # The letter lets a later exercise import this one.
    source = resources.files(__package__) / "texts" / f"{stem}.toml"
    text = tomllib.loads(source.read_text("utf-8"))
    heading = f"Exercise {number}: {text['title']}"
    reading = f"The course teaches this in docs/course/{text['page']}."
    starter = f'"""{heading}\n\n{text["lesson"]}\n{reading}\n"""\n\n{text["code"]}'
    return Exercise(
        number, f"{stem}.py", text["title"], text["page"], starter, text["hints"], _TASKS[name]
    )


EXERCISES = [_exercise(number, name) for number, name in enumerate(_TASKS, 1)]
