"""`check`: finds what there is to check in a file, and checks each part."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from steepest.arguments import is_number, require
from steepest.errors import InputError, listing
from steepest.files import file_ids, require_writable
from steepest.learning.checking import loading
from steepest.learning.checking.code import Code, trainer_of
from steepest.learning.checking.findings import Finding, Review, worst
from steepest.learning.checking.mirror import mirrored
from steepest.learning.checking.pieces import piece_named, review_piece
from steepest.learning.checking.roles import guesses, plain
from steepest.learning.checking.starters import kind_named
from steepest.learning.checking.training import review_training

_TRAINS = (
    r"(?!.*(plot|split|test|load)).*(desc|ascen|train|fit|learn|gd|regress|perceptron|adaline"
    r"|optimi|solve|normal_?eq|ridge|ols|least|model|step|update).*"
)
_NEVER = r"main|.*(plot|draw|show|visuali|load|read|split|demo|test|eval|accuracy|generat|animat).*"
_MOST_PARTS = 8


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
    `timeout` is the seconds that one run may take, and `report` is an HTML page to write. The code
    is really run, with your privileges. Of several parts in a file, a mistaken one is returned.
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
        with mirrored(Path.cwd()):
            return [_review(Code(candidate), kind, told, seconds)]
    file, name = file_and_name(str(candidate))
    cells, path = loading.cells_of(file), Path(file).resolve()
    with mirrored(path.parent) as mirror:
        script = loading.load(cells, str(mirror.place_of(path)), seconds)
        reviews = _in_script(script, name, kind, told, seconds)
    return [replace(review, file=file) for review in reviews]


def _in_script(
    script: loading.Script, name: str, kind: str | None, told: Mapping[str, str], seconds: float
) -> list[Review]:
    defined = {
        key: Code(value, script)
        for key, value in script.names.items()
        if (inspect.isclass(value) or inspect.isfunction(value))
        and (value.__module__ == loading.MODULE or key == name)
    }
    if name in defined:
        return [replace(_review(defined[name], kind, told, seconds), name=name)]
    if name and not script.faults:
        raise InputError(
            f"There is no class or function {name!r} in it. It has {listing(defined) or 'none'}."
        )
    trainers = [code for code in defined.values() if _trains(code)] if not name else []
    # A function that only calls another trainer, or is only its helper, adds nothing.
    helpers = {
        function for code in trainers for function in code.functions if function is not code.target
    }
    outer = [
        _review(code, kind, told, seconds)
        for code in trainers[:_MOST_PARTS]
        if code.target not in helpers
    ]
    if not any(review.is_checked for review in outer):
        outer += [
            _review(code, kind, told, seconds)
            for code in trainers[:_MOST_PARTS]
            if code.target in helpers
        ]
    pieces = {
        key: code
        for key, code in defined.items()
        if not (name or code.is_class or code in trainers) and piece_named(key)
    }
    if outer:  # The other pieces were checked by being used.
        pieces = {
            key: code
            for key, code in pieces.items()
            if piece_named(key) == "a prediction" and code.target not in helpers
        }
    alone = [
        replace(_review(code, None, {}, seconds, key), name=key)
        for key, code in list(pieces.items())[:_MOST_PARTS]
    ]
    if outer:
        checked = [review for review in outer if review.is_checked]
        return (checked or outer[:1]) + [
            review for review in alone if review.is_checked and (checked or not review.ok)
        ]
    if script.has_loop and all(review.verdict != "failed" for review in alone):
        return [_nothing(script, name)]
    return [review for review in alone if review.is_checked] or alone or [_nothing(script, name)]


def _nothing(script: loading.Script, name: str) -> Review:
    name = name or Path(script.names["__file__"]).name
    for fault in script.faults:
        if re.match(r"(Syntax|Indentation|Tab)Error", fault.said) and not script.is_notebook:
            return Review(name, None, findings=[Finding(fault.cause, str(fault), line=fault.line)])
        if not script.has_loop:
            return Review.unchecked(name, fault.cause, str(fault), fault.line)
    message = (
        "No class or function that trains a linear model was found, and code outside them is not "
        "run. Put the training loop in a function such as fit(X, y, rate, epochs) that returns "
        "the weights."
    )
    return Review.unchecked(name, "nothing to check", message)


def _trains(code: Code) -> bool:
    if code.is_class:
        return (
            code.trainer is not None
            and bool(code.methods)
            and not re.search("(?i)scaler|encoder|normali|dataset", code.name)
        )
    roles = next(guesses({}, code.fitting, {}), None)
    if roles is None or re.fullmatch(_NEVER, code.name.lower()):
        return False
    is_paced = roles.doubt <= 2 and ("rate" in roles or "epochs" in roles)
    is_named = (
        re.fullmatch(_TRAINS, plain(code.name))
        and len(code.fitting) > 0
        and not piece_named(code.name)
    )
    return bool(
        is_paced
        or is_named
        or (len(code.fitting) > 1 and not piece_named(code.name) and code.has_loop)
    )


def _review(
    code: Code, kind: str | None, told: Mapping[str, str], seconds: float, name: str = ""
) -> Review:
    try:
        with np.errstate(all="ignore"):
            if code.is_class and not code.trainer:
                return Review.unchecked(
                    code.name, "not called", "It has no method that trains. Name that one fit."
                )
            piece = None if code.is_class or _trains(code) else piece_named(name or code.name)
            return (
                review_piece(code, piece, seconds)
                if piece
                else review_training(code, kind, told, seconds)
            )
    except InputError:
        raise
    except Exception as error:
        # Code can give back anything at all, and that is no fault of its own.
        message = (
            f"What it gave back could not be understood ({type(error).__name__}: {error}). Return "
            "the weights as an array, and the bias as a number."
        )
        return Review.unchecked(code.name, "not understood", message)
