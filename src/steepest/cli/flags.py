"""The flags that several commands share. Each is an option of `fit_table`, with dashes."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from steepest import options as declared
from steepest.options import Flag, flags_of

# These stand first in the help, beside the command's own flags.
_COMMON = ("auto", "formula", "model", "alpha", "drop", "weight", "where", "test", "cluster")


def _parameters(flags: dict[str, Flag], *panels: str) -> list[inspect.Parameter]:
    """Make a parameter for each flag in these panels of the help, or for all if none is named."""
    parameters = []
    for name, flag in flags.items():
        option = typer.Option(
            "/".join(flag.spellings),
            metavar=flag.shown,
            help=flag.help,
            rich_help_panel=None if name in _COMMON else flag.panel,
            show_default=False,
        )
        annotation = Annotated[flag.kind | None, option]  # type: ignore[name-defined]
        keyword = inspect.Parameter.KEYWORD_ONLY
        if flag.panel in panels or not panels:
            parameters.append(inspect.Parameter(name, keyword, default=None, annotation=annotation))
    return parameters


# In Python, `select` takes the method itself.
_SELECT_BY = Flag(
    declared.JUDGING,
    str,
    "METHOD",
    "Select by forward steps or by the lasso: forward or lasso.",
    ("--select-by",),
)
_FITTING = flags_of(declared.Fitting) | {"select_by": _SELECT_BY}
MODEL = _parameters(_FITTING, declared.MODEL, declared.SOLVER, declared.COLUMNS)
JUDGING = _parameters(_FITTING, declared.JUDGING, declared.LARGE)
READING = _parameters(flags_of(declared.Reading))
GAPS = _parameters(flags_of(declared.Scoring))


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

        declared_parameters = list(inspect.signature(command, eval_str=True).parameters.values())[
            1:
        ]
        run.__signature__ = inspect.Signature(declared_parameters + flags)  # type: ignore[attr-defined]
        run.__annotations__ = {
            parameter.name: parameter.annotation for parameter in declared_parameters + flags
        }
        return run

    return decorate


def _converted(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options with their numbers parsed.

    Text that is not a number stays text: it is a word, a path, or a clear error later.
    """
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
