"""Each option of a table's fit, declared once. Flags, keywords and messages all follow from here.

This file imports nothing numerical, so that `steepest --help` is quick.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from steepest.fitting.solvers.descent import GradientDescent

# Each family's name, which is also its file's in `families/`, and the name of its estimator.
FAMILIES = {
    "linear": "LinearRegression",
    "logistic": "LogisticRegression",
    "adaline": "Adaline",
    "perceptron": "Perceptron",
    "poisson": "PoissonRegression",
    "negbin": "NegativeBinomialRegression",
    "gamma": "GammaRegression",
    "tweedie": "TweedieRegression",
    "huber": "HuberRegression",
    "binomial": "BinomialRegression",
    "quantile": "QuantileRegression",
}
# The families whose loss is of all the rows together. Two are only for tables.
JOINT_FAMILIES = {"ordinal": "OrdinalRegression", "cox": None, "clogit": None}
MODELS = [*FAMILIES, *JOINT_FAMILIES]
ESTIMATORS = [*FAMILIES.values(), *filter(None, JOINT_FAMILIES.values())]

Column = str | int
Names = Column | Sequence[Column] | None  # of columns
MODEL, SOLVER, COLUMNS = "Model", "Solver", "Columns, by name or by number from 1"
JUDGING, LARGE, READING = "Judging", "Large data", "Reading, where the file leaves a doubt"


class Flag(NamedTuple):
    panel: str  # of the help
    kind: type  # that the command line parses its value to
    shown: str  # in place of that value
    help: str
    spellings: tuple[str, ...]  # if they are not just the option's name: for true, and for false


def option(
    default: Any, panel: str, kind: type, shown: str, help: str, spelt: tuple[str, ...] = ()
) -> Any:
    return field(default=default, metadata={"flag": Flag(panel, kind, shown, help, spelt)})


def switch(default: bool | None, panel: str, help: str, *spelt: str) -> Any:
    return option(default, panel, bool, "", help, spelt)


@dataclass(frozen=True)
class Fitting:
    auto: bool = switch(False, MODEL, "Find a curve for each column, and the pairs that matter.")
    formula: str | None = option(
        None, MODEL, str, "TEXT", "As in R: 'log(price) ~ area + town*rooms | agent'."
    )
    model: str | None = option(
        None,
        MODEL,
        str,
        "KIND",
        f"{', '.join(MODELS)}. By default, linear for a numeric target with over two values.",
    )
    link: str | None = option(
        None,
        MODEL,
        str,
        "NAME",
        "logit, probit, cloglog, log or identity (default: the model's own).",
    )
    alpha: float | str | Sequence[float] | None = option(
        None,
        MODEL,
        str,
        "N|cv",
        "The penalty's strength, on standardised columns: a number, a list or cv (default: none, "
        "unless the fit would be separated or overfit).",
    )
    l1_ratio: float | Sequence[float] = option(
        0.0, MODEL, str, "N", "The penalty's L1 share: 0 is ridge and 1 is the lasso. Or a list."
    )
    degree: int | str | Sequence[int] = option(
        1, MODEL, str, "N|cv", "Fit every product of the columns up to this degree."
    )
    fit_intercept: bool = switch(
        True, MODEL, "Whether to fit an intercept.", "--intercept", "--no-intercept"
    )
    power: float | None = option(None, MODEL, float, "P", "For tweedie: from 1 to 2 (default 1.5).")
    quantile: float | None = option(None, MODEL, float, "P", "Fit this quantile, such as 0.9.")
    firth: bool = switch(
        False, MODEL, "Logistic regression that stays finite when classes are separated."
    )
    positive_class: str | int | bool | None = option(
        None, MODEL, str, "NAME", "Of two classes, the one whose probability is modelled."
    )
    threshold: float | None = option(
        None, MODEL, float, "P", "Predict that class from this probability on (default 0.5)."
    )
    loss: str | None = option(
        None, MODEL, str, "log|squared", "The loss of logistic regression (default log)."
    )

    solver: str | GradientDescent = option(
        "auto", SOLVER, str, "NAME", "auto, exact, newton, lbfgs, batch, sgd or minibatch."
    )
    rule: str | None = option(
        None, SOLVER, str, "NAME", "Of gradient descent: plain, adagrad or adam."
    )
    learning_rate: float | str | None = option(
        None, SOLVER, str, "N|auto", "A number is the textbook's rate, on the columns as given."
    )
    epochs: int | None = option(None, SOLVER, int, "N", "The most epochs or iterations.")
    batch_size: int | None = option(
        None, SOLVER, int, "N", "Rows in each step of gradient descent."
    )
    momentum: float | None = option(
        None, SOLVER, float, "N", "The share of each step that is added to the next."
    )
    schedule: str | None = option(
        None, SOLVER, str, "NAME", "constant, inverse_time or inverse_sqrt."
    )
    shuffle: bool | None = switch(
        None, SOLVER, "Whether each epoch has a new order.", "--shuffle", "--no-shuffle"
    )
    tol: float | str | None = option(
        "auto", SOLVER, float, "N", "How near its minimum the objective must come, relatively."
    )
    seed: int = option(0, SOLVER, int, "N", "Seeds the shuffling and the folds (default 0).")

    features: Names = option(None, COLUMNS, str, "A,B", "Use only these.")
    drop: Names = option(None, COLUMNS, str, "A,B", "Leave these out.")
    categorical: Names = option(None, COLUMNS, str, "A,B", "Treat these as labels.")
    numeric: Names = option(
        None, COLUMNS, str, "A,B", "Take these as quantities, though they look like codes."
    )
    weight: Column | None = option(None, COLUMNS, str, "COL", "Each row's weight.")
    weight_kind: str | None = option(
        None, COLUMNS, str, "KIND", "What weights mean: count, precision or sampling."
    )
    exposure: Column | None = option(
        None, COLUMNS, str, "COL", "For counts: the time or size over which each was counted."
    )
    trials: Column | None = option(
        None,
        COLUMNS,
        str,
        "COL",
        "For logistic regression: how many trials each row's target is out of.",
    )
    where: str | None = option(
        None, COLUMNS, str, "TEXT", "Use only rows like \"age >= 18 and town != 'Oak'\"."
    )
    missing: str | None = option(
        None, COLUMNS, str, "RULE", "impute (default), drop (default with a formula) or error."
    )
    keep_case: bool | None = switch(
        None,
        COLUMNS,
        "Whether letter case tells labels apart (default: go by the rows).",
        "--keep-case",
        "--ignore-case",
    )
    keep_na: bool = switch(
        False, COLUMNS, "Read NA among labels as a label, such as North America."
    )
    keep_totals: bool = switch(False, COLUMNS, "Use rows even if they look like totals.")

    cv: int = option(5, JUDGING, int, "K", "Folds of cross-validation (default 5; 0 for none).")
    cv_group: Column | None = option(
        None,
        JUDGING,
        str,
        "COL",
        "Hold out together the rows that share this value, such as a subject.",
    )
    cv_time: Column | None = option(
        None, JUDGING, str, "COL", "Predict later rows from earlier ones. 'order' means the file's."
    )
    shuffled_folds: bool = switch(
        False, JUDGING, "Shuffle rows into folds, even if they share a subject or follow in time."
    )
    test: Any = option(
        None, JUDGING, str, "FILE|SHARE", "Test rows: another file, or a share such as 0.2 or 20%."
    )
    select: bool | str = switch(False, JUDGING, "Keep only the columns that earn their place.")
    classical: bool = switch(
        False, JUDGING, "The textbook's standard errors, as in R, whatever the rows show."
    )
    robust: bool | str = switch(False, JUDGING, "Standard errors that allow for unequal variance.")
    cluster: Names = option(
        None, JUDGING, str, "A[,B]", "Standard errors that allow rows in a cluster to be alike."
    )
    hac: int | None = option(
        None, JUDGING, int, "LAGS", "Newey and West's standard errors, for rows in time order."
    )
    level: float = option(0.95, JUDGING, float, "P", "Of the intervals (default 0.95).")
    margins: bool = switch(False, JUDGING, "Show each column's average marginal effect.")

    memory: int | str | None = option(
        None, LARGE, str, "SIZE", "Stream from disk past this budget (default: half the machine's)."
    )
    checkpoint: str | os.PathLike[str] | None = option(
        None, LARGE, str, "DIR", "Save progress here, and resume from it."
    )
    scheduler: str | None = option(
        None, LARGE, str, "ADDRESS", "Have this Dask cluster read and fit the files."
    )


@dataclass
class Reading:
    """None leaves a matter to be worked out from the file."""

    separator: str | None = option(
        None, READING, str, "CHAR", "Between cells: a character, tab or space."
    )
    quote: str | None = option(
        None,
        READING,
        str,
        "CHAR|none",
        "The mark around cells. With none, quotes are ordinary letters.",
    )
    decimal: str | None = option(None, READING, str, ".|,", "The decimal mark.")
    encoding: str = option(
        "utf-8", READING, str, "NAME", "Such as cp1252 or utf-16 (default utf-8)."
    )
    header: bool | None = switch(
        None, READING, "Whether the first row is names.", "--header", "--no-header"
    )
    skip_rows: int | None = option(None, READING, int, "N", "Lines above the table.")
    drop_lines: Sequence[int] = option(
        (), READING, str, "N,M", "Lines to leave out, such as totals or a note."
    )
    sheet: str | int | None = option(
        None, READING, str, "NAME", "The workbook's sheet, the file in a zip, or the key in JSON."
    )
    date_format: str | None = option(None, READING, str, "FORMAT", "Such as %d/%m/%Y.")
    na_values: Sequence[str] = option(
        (), READING, str, "A,B", "More ways in which a value is missing."
    )


@dataclass(frozen=True)
class Scoring:
    missing: str | None = option(
        None, "Rows with gaps", str, "RULE", "impute (default), drop or error."
    )


def flags_of(*declarations: type) -> dict[str, Flag]:
    """Return each option's flag by its keyword, with its spellings filled in."""
    flags = {}
    for declared in (own for declaration in declarations for own in fields(declaration)):
        flag, usual = declared.metadata["flag"], "--" + declared.name.replace("_", "-")
        flags[declared.name] = flag._replace(spellings=flag.spellings or (usual,))
    return flags


_FLAGS = flags_of(Fitting, Reading)
# For each spelling of a flag: its keyword, and for a switch the value that it sets.
_KEYWORDS: dict[str, tuple[str, bool | None]] = {
    spelling: (name, k == 0 if flag.kind is bool else None)
    for name, flag in _FLAGS.items()
    for k, spelling in enumerate(flag.spellings)
} | {f"--{name}": (name, None) for name in ("target", "dialect", "table", "keep", "to")}
_KEYWORDS |= {f"--{name}": (name, None) for name in ("of", "by", "figures")} | {
    "--hypothesis": ("text", None)
}
_KEYWORDS |= {f"--{name}": (name, True) for name in ("pairs", "ratio", "balanced")}
_KEYWORDS |= {"--select-by": ("select", None), "--interval": ("level", None)}
_WORDS = [*MODELS, "cv", "auto", "newton", "lbfgs", "exact", "batch", "sgd", "minibatch", "adam"]
_WORDS += ["impute", "drop", "none", "order", "NA", "utf-16", "duckdb", "onnx", "sql", "COL"]
_MENTION = re.compile(
    r"""(?<![\w'"-])(?P<flag>--[a-z][a-z\d]*(?:-[a-z]+)*)(?: (?P<value>'[^']*'|"[^"]*"|(?:%\w)+"""
    rf"""|-?\d+(?:[.,]\d+)*\b|\.(?= )|(?:{"|".join(_WORDS)})\b))?"""
)


def in_python(message: str) -> str:
    """Reword each flag that a message mentions as the keyword that does the same."""

    def reworded(mention: re.Match[str]) -> str:
        if mention["flag"] not in _KEYWORDS:
            return mention[0]
        (keyword, setting), value = _KEYWORDS[mention["flag"]], mention["value"]
        if setting is not None:
            return f"{keyword}={setting}" + (f" {value}" if value else "")
        if value is None:
            return f"`{keyword}`"
        if re.fullmatch(r"[-\d.,]*\d", value):
            return (
                f"{keyword}=[{value.replace(',', ', ')}]" if "," in value else f"{keyword}={value}"
            )
        return f"{keyword}={value}" if value[0] in "'\"" else f'{keyword}="{value}"'

    return _MENTION.sub(reworded, message)
