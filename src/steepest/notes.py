"""What a fit has to tell its user. Each front names the option that cures it in its own way."""

from __future__ import annotations

import json
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

_FLAGS = {"max_iter": "epochs"}  # options whose flag is not just their keyword with dashes
_SWITCHES = ("classical", "shuffled_folds", "auto", "select")


class Option(NamedTuple):
    name: str  # as a Python keyword
    value: str | float | None = None


def as_keyword(option: Option) -> str:
    """Spell an option for the estimators, as in `solver="newton"`."""
    if option.name in _SWITCHES:
        return f"{option.name}=True"
    return option.name if option.value is None else f"{option.name}={json.dumps(option.value)}"


def as_table_keyword(option: Option) -> str:
    """Spell an option for `fit_table`, whose keywords are named as the flags are: `epochs=100`."""
    return as_keyword(option._replace(name=_FLAGS.get(option.name, option.name)))


def as_flag(option: Option) -> str:
    """Spell an option for the command line and a model's notes, as in `--solver newton`."""
    flag = "--" + _FLAGS.get(option.name, option.name).replace("_", "-")
    return flag if option.value is None else f"{flag} {option.value}"


@dataclass(frozen=True)
class Note:
    """A note tells the user a cause and perhaps its cure.

    An example is Note("It ran out of epochs.", "Raise {}.", (Option("max_iter"),)).
    Users' text belongs in `cause` or in an option's value. `cure` is a format string.
    """

    cause: str
    cure: str = ""  # with {} for each of `options`
    options: tuple[Option, ...] = ()
    severity: type[Warning] | None = None  # the warning to raise, or None for a mere remark
    columns: tuple[str, ...] = ()  # those that it is about
    topic: str = ""  # by which notes are ranked, and routine ones are put on one line

    def worded(self, front: Callable[[Option], str] = as_keyword) -> str:
        return f"{self.cause} {self.cure.format(*map(front, self.options))}".strip()

    def without_cure_by(self, refused: Container[str]) -> Note:
        """Drop the cure if the model would refuse its option, as such advice is worse than none."""
        is_refused = any(option.name in refused for option in self.options)
        return replace(self, cure="", options=()) if is_refused else self

    @classmethod
    def joined(cls, notes: Iterable[Note]) -> Note:
        """Return one note that gives every cause, and then each cure once."""
        notes = list(notes)
        by_cure: dict[str, list[tuple[Option, ...]]] = {}
        for note in notes:
            by_cure.setdefault(note.cure, []).append(note.options)
        cures = [(cure, _together(option_sets)) for cure, option_sets in by_cure.items() if cure]
        return cls(
            " ".join(note.cause for note in notes),
            " ".join(cure for cure, _ in cures),
            tuple(option for _, options in cures for option in options),
            next(filter(None, (note.severity for note in notes)), None),
            tuple(dict.fromkeys(name for note in notes for name in note.columns)),
            notes[0].topic,
        )

    def warning(self, front: Callable[[Option], str] = as_keyword) -> Warning:
        assert self.severity
        return self.severity(self.worded(front))


def _together(option_sets: list[tuple[Option, ...]]) -> tuple[Option, ...]:
    """Merge several notes' options, so that `--drop a` and `--drop b` become `--drop a,b`."""
    merged = []
    for options in zip(*option_sets):
        values = dict.fromkeys(option.value for option in options)
        merged.append(
            options[0] if len(values) == 1 else Option(options[0].name, ",".join(map(str, values)))
        )
    return tuple(merged)


def decision(cause: str, cure: str, *options: Option, columns: tuple[str, ...] = ()) -> Note:
    """Return the note of something that was chosen for the user, with the way to undo it."""
    return Note(cause, cure, options, columns=columns, topic="decision")
