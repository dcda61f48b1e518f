"""The flags that several commands share. Each is an option of `fit_table`, with dashes."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from steepest.families import FAMILIES


def _flag(
    name: str, kind: Any, shown: str, text: str, panel: str, spelt: str = ""
) -> inspect.Parameter:
    spelling = spelt or "--" + name.replace("_", "-")
    option = typer.Option(
        spelling, metavar=shown, help=text, rich_help_panel=panel, show_default=False
    )
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _panel(title: str, *flags: tuple[Any, ...]) -> list[inspect.Parameter]:
    return [
        _flag(name, kind, shown, text, title, *rest) for name, kind, shown, text, *rest in flags
    ]


MODEL = (
    _panel(
        "Model",
        ("auto", bool, "", "Find a curve for each column, and the pairs that matter."),
        ("formula", str, "TEXT", "As in R: 'log(price) ~ area + town*rooms | agent'."),
        (
            "model",
            str,
            "KIND",
            f"{', '.join(FAMILIES)}. By default, linear for a numeric target with over two values.",
        ),
        (
            "alpha",
            str,
            "N|cv",
            "The penalty's strength, on standardised columns: a number, a list or cv.",
        ),
        ("l1_ratio", str, "N", "The penalty's L1 share: 0 is ridge and 1 is the lasso. Or a list."),
        ("degree", str, "N|cv", "Fit every product of the columns up to this degree."),
        ("fit_intercept", bool, "", "Whether to fit an intercept.", "--intercept/--no-intercept"),
        ("power", float, "P", "For tweedie: from 1 to 2 (default 1.5)."),
        ("firth", bool, "", "Logistic regression that stays finite when classes are separated."),
        ("loss", str, "log|squared", "The loss of logistic regression."),
    )
    + _panel(
        "Solver",
        ("solver", str, "NAME", "auto, exact, newton, lbfgs, batch, sgd or minibatch."),
        (
            "learning_rate",
            str,
            "N|auto",
            "A number is the textbook's rate, on the columns as given.",
        ),
        ("epochs", int, "N", "The most epochs or iterations."),
        ("batch_size", int, "N", "Rows in each step of gradient descent."),
        ("momentum", float, "N", "The share of each step that is added to the next."),
        ("schedule", str, "NAME", "constant, inverse_time or inverse_sqrt."),
        ("shuffle", bool, "", "Whether each epoch has a new order.", "--shuffle/--no-shuffle"),
        ("tol", float, "N", "How near its minimum the objective must come, relatively."),
        ("seed", int, "N", "Seeds the shuffling and the folds (default 0)."),
    )
    + _panel(
        "Columns, by name or by number from 1",
        ("features", str, "A,B", "Use only these."),
        ("drop", str, "A,B", "Leave these out."),
        ("categorical", str, "A,B", "Treat these as labels."),
        ("weight", str, "COL", "Each row's weight."),
        ("weight_kind", str, "KIND", "What weights mean: count, precision or sampling."),
        ("exposure", str, "COL", "For counts: the time or size over which each was counted."),
        (
            "trials",
            str,
            "COL",
            "For logistic regression: how many trials each row's target is out of.",
        ),
        ("where", str, "TEXT", "Use only rows like \"age >= 18 and town != 'Oak'\"."),
        ("missing", str, "RULE", "impute (default), drop (default with a formula) or error."),
        (
            "keep_case",
            bool,
            "",
            "Whether letter case tells labels apart (default: go by the rows).",
            "--keep-case/--ignore-case",
        ),
        ("keep_na", bool, "", "Read NA among labels as a label, such as North America."),
        ("keep_totals", bool, "", "Use rows even if they look like totals."),
    )
)
JUDGING = _panel(
    "Judging",
    ("cv", int, "K", "Folds of cross-validation (default 5; 0 for none)."),
    (
        "cv_group",
        str,
        "COL",
        "Hold out together the rows that share this value, such as a subject.",
    ),
    ("cv_time", str, "COL", "Predict later rows from earlier ones. 'order' means the file's."),
    ("test", str, "FILE|SHARE", "Test rows: another file, or a share such as 0.2 or 20%."),
    ("select", bool, "", "Keep only the columns that earn their place."),
    ("select_by", str, "METHOD", "Select by forward steps or by the lasso: forward or lasso."),
    ("robust", bool, "", "Standard errors that allow for unequal variance."),
    ("cluster", str, "A[,B]", "Standard errors that allow rows in a cluster to be alike."),
    ("hac", int, "LAGS", "Newey and West's standard errors, for rows in time order."),
    ("margins", bool, "", "Show each column's average marginal effect."),
) + _panel(
    "Large data",
    ("memory", str, "SIZE", "Stream from disk past this budget (default: half the machine's)."),
    ("checkpoint", str, "DIR", "Save progress here, and resume from it."),
    ("scheduler", str, "ADDRESS", "Have this Dask cluster read and fit the files."),
)
READING = _panel(
    "Reading, where the file leaves a doubt",
    ("separator", str, "CHAR", "Between cells: a character, tab or space."),
    ("quote", str, "CHAR|none", "The mark around cells. With none, quotes are ordinary letters."),
    ("decimal", str, ".|,", "The decimal mark."),
    ("encoding", str, "NAME", "Such as cp1252 or utf-16 (default utf-8)."),
    ("header", bool, "", "Whether the first row is names.", "--header/--no-header"),
    ("skip_rows", int, "N", "Lines above the table."),
    ("drop_lines", str, "N,M", "Lines to leave out, such as units or totals."),
    ("sheet", str, "NAME", "The workbook's sheet, or the file to read from a zip."),
    ("date_format", str, "FORMAT", "Such as %d/%m/%Y."),
    ("na_values", str, "A,B", "More ways in which a value is missing."),
)
GAPS = _panel(
    "Rows with gaps",
    ("missing", str, "RULE", "impute (default), drop or error."),
)


def taking(
    *groups: list[inspect.Parameter],
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these flags. Those that the user set arrive in its `options`."""
    flags = [flag for group in groups for flag in group]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            options = {flag.name: given.pop(flag.name) for flag in flags}
            command(_converted({k: v for k, v in options.items() if v is not None}), **given)

        own = list(inspect.signature(command, eval_str=True).parameters.values())[1:]
        run.__signature__ = inspect.Signature(own + flags)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in own + flags}
        return run

    return decorate


def _converted(options: dict[str, Any]) -> dict[str, Any]:
    """Text that is not a number stays text: it is a word, a path, or a clear error later."""
    kinds: dict[str, Callable[[str], float]]
    kinds = {
        "alpha": float,
        "l1_ratio": float,
        "degree": int,
        "learning_rate": float,
        "test": _share,
    }
    for name, kind in kinds.items():
        try:
            values = [kind(part) for part in options[name].split(",")]
        except (KeyError, ValueError):
            continue
        options[name] = values[0] if len(values) == 1 else values
    if "select_by" in options:
        options["select"] = options.pop("select_by")
    return options


def _share(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)
