"""Looks for tests of a label that no row has, and stops where such a test is plainly a slip.

It need not be one. A filter that serves many files may leave out a label that this file lacks, or
list more labels than this file has. Such a test does what it says, and gets only a note.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator

from steepest.errors import InputError, listing
from steepest.notes import Note
from steepest.reading.cells import looks_like_number
from steepest.reading.expressions import literal, sought_labels
from steepest.reading.label_reader import LabelReader
from steepest.reading.labels import name_of
from steepest.reading.order import sorted_levels
from steepest.reading.parser import Parser
from steepest.reading.rows import Counts
from steepest.reading.spellings import usual_spellings
from steepest.reading.syntax import Node

_ALIKE = 0.8  # the share of letters that a misspelling has in common with its level


def absent_labels(parser: Parser, counts: Counts) -> Iterator[Note]:
    """Yield a note for each absent label that may be meant, and refuse any other."""
    readers = (reader for reader in parser.inputs if isinstance(reader, LabelReader))
    for reader in readers:
        levels = usual_spellings(counts.spellings.get(reader.name, {}))
        if not levels or reader.name in counts.too_many_levels:
            continue
        for node in parser.computed.values():
            yield from _judged(node, reader, levels, may_be_idle=False)
        if where := parser.where:
            yield from _judged(where, reader, levels, not _selects(where, reader.name))


def _judged(
    node: Node, reader: LabelReader, levels: dict[float, str], may_be_idle: bool
) -> Iterator[Note]:
    """Judge one expression's tests of one column. If it `may_be_idle`, none need match a row."""
    sought = {
        reader.code(literal(value)): value
        for name, value in sought_labels(node)
        if name == reader.name
    }
    unnamed = [level for code, level in levels.items() if code not in sought]
    is_idle = len(unnamed) == len(levels)
    for value in (value for code, value in sought.items() if code not in levels):
        cause = f"{reader.name!r} is compared with {value.written or value}, which no row has."
        label = name_of(literal(value))
        likely = next((level for level in unnamed if _is_misspelling(label, level)), None)
        is_other_kind = looks_like_number(label) and not any(map(looks_like_number, unnamed))
        if likely or (is_idle and (is_other_kind or not may_be_idle)):
            raise InputError(
                f"{cause} Its levels are {listing(sorted_levels(levels.values()), 20)}. Name "
                f"{repr(likely) if likely else 'one of them'}, or take that label out of the test."
            )
        # A model keeps its notes, so they do not list a column that was only tested.
        yield Note(cause, "Check its spelling.", topic="formula")


def _selects(node: Node, column: str, is_negated: bool = False) -> bool:
    """Say whether a condition keeps rows for having some label, and does not just exclude some."""
    if node.is_operator("==", "!=", "%in%"):
        is_tested = any(name == column for name, _ in sought_labels(node))
        return is_tested and node.is_operator("!=") == is_negated
    return any(_selects(part, column, is_negated != node.is_operator("!")) for part in node.parts)


def _is_misspelling(label: str, level: str) -> bool:
    """Say whether a label is a level's first word or two, or is spelt nearly as the level is.

    Labels with different numbers, such as `week 11` and `week 12`, are different labels.
    """
    label, level = label.casefold().strip(), level.casefold().strip()
    if re.findall(r"\d+", label) != re.findall(r"\d+", level):
        return False
    matcher = difflib.SequenceMatcher(None, label, level)
    return level.startswith(f"{label} ") or matcher.quick_ratio() >= _ALIKE <= matcher.ratio()
