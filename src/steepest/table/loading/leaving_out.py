"""Words the decision to leave out a column that only says which row or which subject this is."""

from __future__ import annotations

from steepest.notes import Note, Option, decision


def leaving_out(name: str, why: str, keeping_option: str) -> Note:
    option = Option(keeping_option, name)
    return decision(f"Left out {name!r}: {why}.", "{} keeps it.", option, columns=(name,))
