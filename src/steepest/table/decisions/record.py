"""The decisions that need a first fit to show them, after which the table is fitted again."""

from __future__ import annotations

from dataclasses import dataclass

from steepest.notes import Note


@dataclass(frozen=True)
class Decisions:
    folds_by: str | None = None  # "group", "time", or "line" for the order of the rows
    group: str = ""  # the name of that group
    shrunk: tuple[str, ...] = ()  # columns that get a penalty of their own
    is_ridge: bool = False  # whether every term is shrunk, by a cross-validated alpha
    on_columns: tuple[Note, ...] = ()
    on_folds: tuple[Note, ...] = ()
    on_shrinking: tuple[Note, ...] = ()

    @property
    def notes(self) -> tuple[Note, ...]:
        """Shrinking changes what the coefficients mean, so it is said first."""
        return *self.on_shrinking, *self.on_columns, *self.on_folds
