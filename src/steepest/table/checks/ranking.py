"""Sorts a fit's notes into cautions, worst first, and a few lines on routine decisions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from steepest.errors import listing
from steepest.notes import Note, as_flag

# The topics that should change a reader's mind, worst first. Any other warning comes first.
_CAUTIONS = (
    "leak",
    "formula",
    "shape",
    "worse than baseline",
    "withheld",
    "duplicates",
    "separation",
    "unread cells",
    "dependence",
    "proportionality",
    "clusters",
    "short panel",
    "rare classes",
    "search",
)
# The one line that stands for several routine notes. {} is the columns that they are about.
_FOLDED = {
    "levels": "{} are labels, each measured against its first level.",
    "rare levels": "{} have levels with fewer than 5 rows, too rare to estimate well.",
    "gaps": "In {}, missing values became the mean, with a term to mark where.",
    "own gaps": "In {}, missing values got an effect of their own.",
    "units": "{} are read as numbers, without their units.",
    "dates": "{} are dates, counted in days since 1970-01-01.",
    "left out": "Left out {}: empty, constant, identifiers or free text.",
    "spellings": "In {}, levels that differ only in spelling, as in letter case, are one.",
}
_MOST_ALIKE = 2  # notes of one topic that are shown in full


def _is_caution(note: Note) -> bool:
    if note.topic in _CAUTIONS:
        return True
    return note.severity is not None and note.topic != "constant"


def _rank(topic: str) -> int:
    """Return a topic's place among the cautions. A topic that is not listed comes first."""
    if topic in _CAUTIONS:
        return 1 + _CAUTIONS.index(topic)
    return 0


def _by_topic(notes: Sequence[Note]) -> list[list[Note]]:
    groups: dict[str | int, list[Note]] = {}
    for k, note in enumerate(notes):
        groups.setdefault(note.topic or k, []).append(note)
    return list(groups.values())


def _columns(notes: Sequence[Note]) -> str:
    return listing(dict.fromkeys(name for note in notes for name in note.columns), 6)


def cautions(notes: Sequence[Note]) -> list[str]:
    """Words one caution for each topic, with the worst first."""
    groups = _by_topic([note for note in notes if _is_caution(note)])
    groups.sort(key=lambda group: _rank(group[0].topic))
    for group in groups:
        rest = group[_MOST_ALIKE:]
        if len(rest) > 1 and all(note.columns for note in rest):
            group[_MOST_ALIKE:] = [
                replace(Note.joined(rest), cause=f"The same goes for {_columns(rest)}.")
            ]
    return [Note.joined(group).worded(as_flag) for group in groups]


def routine(notes: Sequence[Note]) -> list[str]:
    """Words the routine notes in order, with those of a topic on one line if there are many."""
    notes = [note for note in notes if not _is_caution(note) and note.topic != "decision"]
    folded = {}
    for group in _by_topic(notes):
        topic = group[0].topic
        if topic in _FOLDED and len(group) > _MOST_ALIKE:
            folded[topic] = _FOLDED[topic].format(_columns(group))
    lines = []
    for note in notes:
        if note.topic in folded:
            lines.append(folded[note.topic])
        else:
            lines.append(note.worded(as_flag))
    return list(dict.fromkeys(lines))
