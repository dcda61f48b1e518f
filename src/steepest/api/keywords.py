"""The options of `steepest.options` as keywords, which type checkers and editors can read.

A test holds these to the declarations there.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, TypedDict

from steepest.fitting.solvers.descent import GradientDescent
from steepest.options import Column, Names


class ReadKeywords(TypedDict, total=False):
    separator: str | None
    quote: str | None
    decimal: str | None
    encoding: str
    header: bool | None
    skip_rows: int | None
    drop_lines: int | str | Sequence[int]
    sheet: str | int | None
    date_format: str | None
    na_values: str | float | Sequence[str | float]


class ScoreKeywords(ReadKeywords, total=False):
    missing: str | None


class FitKeywords(ReadKeywords, total=False):
    auto: bool
    formula: str | None
    model: str | None
    link: str | None
    alpha: float | str | Sequence[float] | None
    l1_ratio: float | Sequence[float]
    degree: int | str | Sequence[int]
    fit_intercept: bool
    power: float | None
    quantile: float | None
    firth: bool
    positive_class: str | int | bool | None
    threshold: float | None
    loss: str | None
    solver: str | GradientDescent
    rule: str | None
    learning_rate: float | str | None
    epochs: int | None
    batch_size: int | None
    momentum: float | None
    schedule: str | None
    shuffle: bool | None
    tol: float | str | None
    seed: int
    features: Names
    drop: Names
    categorical: Names
    numeric: Names
    weight: Column | None
    weight_kind: str | None
    exposure: Column | None
    trials: Column | None
    where: str | None
    missing: str | None
    keep_case: bool | None
    keep_na: bool
    keep_totals: bool
    cv: int
    cv_group: Column | None
    cv_time: Column | None
    shuffled_folds: bool
    test: Any
    select: bool | str
    classical: bool
    robust: bool | str
    cluster: Names
    hac: int | None
    level: float
    margins: bool
    memory: int | str | None
    checkpoint: str | os.PathLike[str] | None
    scheduler: str | None
