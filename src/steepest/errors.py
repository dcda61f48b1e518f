"""The errors and warnings that steepest raises."""

from __future__ import annotations

import contextlib
import difflib
from collections.abc import Iterable, Iterator
from typing import Any

from steepest.notes import Note, as_flag
from steepest.options import in_python


class InputError(ValueError):
    """The data or an option cannot be used. The message gives the cause and the remedy."""

    @property
    def with_flags(self) -> str:
        """Return the message as it was written, which is for the command line."""
        return str(self.args[0]) if self.args else ""

    def __str__(self) -> str:
        return in_python(self.with_flags)


class NoRows(InputError):
    """A table has its columns, but no row."""


class DivergenceError(ArithmeticError):
    """Gradient descent blew up. `trace` holds the epochs that ran before it was stopped."""

    note: Note | None = None  # the message again, for a front that names options its own way

    def __init__(self, message: str, largest_stable_rate: float, trace: Any) -> None:
        # All three go to the base class so that the error survives pickling between processes.
        super().__init__(message, largest_stable_rate, trace)
        self.largest_stable_rate = largest_stable_rate
        self.trace = trace

    @property
    def with_flags(self) -> str:
        return self.note.worded(as_flag) if self.note else str(self)

    def __str__(self) -> str:
        return str(self.args[0])

    def __repr__(self) -> str:
        return f"DivergenceError({self.args[0]!r})"


class SteepestWarning(UserWarning):
    """The base of every warning here, so that one filter can catch them all."""


class ConvergenceWarning(SteepestWarning):
    """The fit stopped short of the optimum."""


class SeparationWarning(SteepestWarning):
    """The model has no finite optimum on this data."""


class CollinearityWarning(SteepestWarning):
    """Some columns are constant, or are determined by others."""


class SelectionWarning(SteepestWarning):
    """Cross-validation chose a value at the edge of those that it tried."""


class DataWarning(SteepestWarning):
    """New rows differ from those that the model was fitted to."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    if len(quoted) > most:
        return f"{', '.join(quoted[:most])} and {len(quoted) - most:,} more"
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))


def nearest(name: object, names: Iterable[str], all_of_them: str) -> str:
    """Return a sentence with the valid names that are most like a wrong one.

    If none is like it, list the first few, beginning with the words `all_of_them`.
    """
    by_spelling = {valid.casefold(): valid for valid in names}
    wanted = str(name).casefold()
    close = difflib.get_close_matches(wanted, by_spelling, 3)
    close += [spelling for spelling in by_spelling if len(wanted) > 2 and wanted in spelling][:3]
    if close:
        choices = [repr(by_spelling[spelling]) for spelling in dict.fromkeys(close)]
        return f"Did you mean {' or '.join(choices[:3])}?"
    return f"{all_of_them} are {listing(by_spelling.values(), 12)}."


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as `1 row` or `2 rows`."""
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"


@contextlib.contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Guard the import of a library that comes only with an extra, and say how to install it."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f'{purpose} needs {error.name or "a library"}, which comes with the "{extra}" extra. '
            f'In a clone of steepest, run: pip install ".[{extra}]"'
        ) from error
