"""`check`: runs a learner's code in a sandbox, and reviews each part of it."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from steepest.arguments import is_number, require
from steepest.errors import InputError
from steepest.files import file_ids, require_writable
from steepest.learning.checking import loading
from steepest.learning.checking.cells import cells_of
from steepest.learning.checking.code import Code, trainer_of
from steepest.learning.checking.findings import Review, worst
from steepest.learning.checking.mirror import mirrored
from steepest.learning.checking.parts import Parts, trains
from steepest.learning.checking.pieces import piece_named, review_piece
from steepest.learning.checking.sandbox import Sandbox, sandboxed
from steepest.learning.checking.starters import kind_named
from steepest.learning.checking.training import review_training


def check(
    candidate: Any,
    kind: str | None = None,
    *,
    rate: str | None = None,
    epochs: str | None = None,
    batch_size: str | None = None,
    penalty: str | None = None,
    weights: str | None = None,
    bias: str | None = None,
    timeout: float = 5.0,
    report: str | os.PathLike[str] | None = None,
) -> Review:
    """Run a class, a function, a file or "file.py:Name", and compare it with the reference.

    `kind` is "adaline", "perceptron", "logistic", "regression", "batch", "stochastic", "minibatch"
    or "ridge". The other names say how the code spells those things, where it is unusual.
    `timeout` limits one run, to 200,000 lines for each second, and `report` is an HTML page to
    write. The code is really run, with your privileges. Of a file's parts, the worst is returned.
    """
    spelt = {
        "rate": rate,
        "epochs": epochs,
        "batch_size": batch_size,
        "penalty": penalty,
        "weights": weights,
        "bias": bias,
    }
    require_writable([report], file_ids(_file_of(candidate)))
    reviews = check_each(candidate, kind, {k: v for k, v in spelt.items() if v}, timeout)
    if report:
        from steepest.learning.checking.report import write_report

        write_report(reviews, report)
    return worst(reviews)


def file_and_name(given: str) -> tuple[str, str]:
    """Split "file.py:Name". The name is empty if only a file is given."""
    file, _, name = given.rpartition(":") if re.search(r":\w+$", given) else (given, "", "")
    return file, name


def _file_of(candidate: Any) -> str | None:
    if isinstance(candidate, str | Path):
        return file_and_name(str(candidate))[0]
    return getattr(inspect.getmodule(candidate), "__file__", None)


def check_each(
    candidate: Any, kind: str | None, told: Mapping[str, str], seconds: float
) -> list[Review]:
    kind = None if kind is None else kind_named(kind)
    require(is_number(seconds, 1e-3), "timeout", seconds, "a number of seconds above 0")
    if not isinstance(candidate, str | Path):
        is_instance = not (inspect.isclass(candidate) or inspect.isroutine(candidate))
        candidate = type(candidate) if is_instance and trainer_of(type(candidate)) else candidate
        if not callable(candidate):
            raise InputError(
                f"check needs a class or a function, not a {type(candidate).__name__}."
            )
        with mirrored(Path.cwd()), sandboxed(seconds) as sandbox:
            return [_review(Code(candidate), kind, told, sandbox)]
    file, name = file_and_name(str(candidate))
    cells, path = cells_of(file), Path(file).resolve()
    with mirrored(path.parent) as mirror, sandboxed(seconds) as sandbox:
        script = loading.load(cells, str(mirror.place_of(path)), sandbox)
        reviewer = partial(_review, kind=kind, told=told, sandbox=sandbox)
        reviews = Parts(script, sandbox, reviewer).review_all(name)
    return [replace(review, file=file) for review in reviews]


def _review(code: Code, kind: str | None, told: Mapping[str, str], sandbox: Sandbox) -> Review:
    if code.is_class and not code.trainer:
        message = "It has no method that trains. Name that one fit."
        return Review.unchecked(code.name, "not called", message)
    try:
        piece = None if code.is_class or code.is_lifted or trains(code) else piece_named(code.name)
        if piece:
            return review_piece(code, piece, sandbox)
        return review_training(code, kind, told, sandbox)
    except InputError:
        raise
    except Exception as error:
        # Code can give back anything at all, and that is no fault of its own.
        message = (
            f"What it gave back could not be understood ({type(error).__name__}: {error}). Return "
            "the weights as an array, and the bias as a number."
        )
        return Review.unchecked(code.name, "not understood", message)
