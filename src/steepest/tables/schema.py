"""The model file: versioned JSON that holds only data."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from steepest.data.features import MAX_DEGREE, Monomials
from steepest.errors import InputError
from steepest.files import replacing
from steepest.tables.encoding import Category, Date, Encoding, Feature
from steepest.tables.formats.part import distinct
from steepest.tables.values import number_in

FORMAT, VERSION = "steepest model", 1
MAX_BYTES = 500_000_000


class Target(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    kind: Literal["number", "date", "category"]
    form: str
    unit: str
    classes: list[str] | None
    baseline: list[float]  # the training mean, or each class's share


class Score(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One for each class, or a single one for regression and for two classes."""

    intercept: float
    coefficients: dict[str, float]
    standard_errors: dict[str, float | None] | None


class Centred(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The scores again, in monomials of x − origin, which lose no digits to a far column."""

    origin: list[float]
    weights: list[list[float]]  # for each score: its coefficients in order, then its intercept


class Training(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A record of the fit. Predictions do not depend on it."""

    source: str
    rows: int
    solver: str
    alpha: float
    l1_ratio: float
    status: str
    gap: float | None
    message: str
    folds: int
    degrees_of_freedom: float | None  # of the t statistics; None for z
    metrics: dict[str, dict[str, float | None] | None]
    notes: list[str]
    warnings: list[str]


class Saved(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: str
    version: int
    model: Literal["linear", "logistic", "adaline", "perceptron"]
    loss: Literal["log", "squared"]
    degree: Annotated[int, msgspec.Meta(ge=1, le=MAX_DEGREE)]
    target: Target
    weight: str | None
    columns: list[str]  # of the training file, by which one without a header is matched
    na_values: list[str]
    keep_case: bool
    features: list[Feature]
    indices: list[Annotated[int, msgspec.Meta(ge=0, lt=2**31)]] | None
    scores: list[Score]
    training: Training
    centred: Centred | None = None

    def encoding(self) -> Encoding:
        return Encoding(
            self.features, list(range(len(self.features))), self.keep_case, self.indices
        )

    def terms(self) -> list[str]:
        return term_names(self.encoding(), self.degree)


def term_names(encoding: Encoding, degree: int) -> list[str]:
    return distinct(Monomials(len(encoding.terms), degree).names(encoding.terms))


class _Header(msgspec.Struct):
    format: str
    version: int


def write(saved: Saved, path: str | os.PathLike[str]) -> None:
    data = msgspec.json.format(msgspec.json.encode(saved), indent=1) + b"\n"
    _require_small(len(data), path)
    with replacing(path) as stream:
        stream.write(data)


def read(path: str | os.PathLike[str]) -> Saved:
    try:
        _require_small(os.path.getsize(path), path)
        text = Path(path).read_text("utf-8-sig")
        header = msgspec.json.decode(text, type=_Header)
        if header.format == FORMAT and header.version > VERSION:
            raise InputError(
                f"{path} has format version {header.version}, from a later steepest. This one "
                f"reads up to version {VERSION}: upgrade it."
            )
        saved = msgspec.json.decode(text, type=Saved)
        fault = _inconsistency(saved)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        fault = str(error)
    if fault:
        raise InputError(
            f"{path} is damaged, or is not a steepest model: {fault}. Fit it again, or restore a "
            "copy."
        )
    return saved


def _require_small(size: int, path: object) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} takes {size:,} bytes, and a model file's limit is {MAX_BYTES:,}. Use fewer "
            "terms."
        )


def _inconsistency(saved: Saved) -> str | None:
    classes, count = saved.target.classes or [], len(saved.target.classes or ())
    if (saved.format, saved.version) != (FORMAT, VERSION):
        return "its format or version is unknown"
    if (count < 2) != (saved.model == "linear") or len(saved.target.baseline) != max(1, count):
        return "its classes do not suit its model"
    if saved.target.kind != "category" and any(number_in(name, ".") is None for name in classes):
        return "its classes are not numbers"
    if len(saved.scores) != (count if count > 2 else 1):
        return "it has the wrong number of scores"
    if bool(saved.features) == bool(saved.indices) or sorted(set(saved.indices or ())) != (
        saved.indices or []
    ):
        return "it needs either features or rising indices"
    for each in saved.features:
        if not (
            each.levels
            if isinstance(each, Category)
            else each.form in (".", ",") or isinstance(each, Date)
        ):
            return f"the encoding of {each.name!r} is incomplete"
        if not (each.own_terms or each.has_missing):
            return f"{each.name!r} has no terms"
    terms = set(saved.terms())
    if any(score.coefficients.keys() != terms for score in saved.scores):
        return "its coefficients do not match its features"
    if saved.centred and (
        len(saved.centred.origin) != len(saved.encoding().terms)
        or list(map(len, saved.centred.weights)) != [len(terms) + 1] * len(saved.scores)
    ):
        return "its centred weights do not match its features"
    return None
