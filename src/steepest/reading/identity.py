"""Decides which cells of a column are one label: from its type, and then from all its rows."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import msgspec
import pyarrow as pa

from steepest.errors import counted, listing
from steepest.reading.cells import TRUTHS, is_iso, is_missing
from steepest.reading.columns import distinct_texts, stored_kind
from steepest.reading.formats.part import Cells
from steepest.reading.labellings import AnyLabelling, Moments, Numbers, Spans, Text, folded
from steepest.reading.spellings import (
    Spellings,
    are_versions,
    case_variants,
    case_verdict,
    na_may_be_a_label,
    without_gaps,
)

# A code such as 007 or 1E5 is not among these.
_PLAIN_NUMBER = re.compile(r"[-+]?(?=\.?\d)(0|[1-9]\d*)?(\.\d*)?(e[-+]\d+)?", re.ASCII)
_FIRST_LOOK = 200  # cells


@dataclass(frozen=True)
class Identities:
    is_typed: bool  # whether every source of the table is
    keep_case: bool | None  # None leaves it to the rows
    keep_na: bool
    na_values: Sequence[str]

    def first_guess(
        self, cells: Cells, value_labels: Sequence[Mapping[object, str]]
    ) -> AnyLabelling:
        """Guess a column's labelling from its first `cells` and the `value_labels` of each file."""
        column = cells.columns[0]
        stored = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if pa.types.is_boolean(stored):
            return Numbers(is_quantity=True)
        if pa.types.is_time(stored) or pa.types.is_duration(stored):
            return Spans()
        kind = stored_kind(pa.nulls(0, stored))
        if kind == "number" and not pa.types.is_null(stored):
            names = _names_of_codes(value_labels)
            return Numbers(names=names, is_quantity=bool(names))
        if kind == "date":
            return Moments()
        texts = distinct_texts(column[:_FIRST_LOOK])[0]
        texts = [text for text in texts if not (is_missing(text, True) or text in self.na_values)]
        if texts and all(text.lower() in TRUTHS for text in texts):
            return Numbers(is_quantity=True)
        if cells.is_typed or not texts:
            return self._text()
        if all(map(is_iso, texts)):
            return Moments()
        return Numbers() if all(map(_PLAIN_NUMBER.fullmatch, texts)) else self._text()

    def _text(self) -> Text:
        if self.is_typed and self.keep_case is not False:
            return Text("nothing")
        return Text("spacing" if self.keep_case else "case")

    def settled(
        self, name: str, labelling: AnyLabelling, spellings: Spellings, *, is_whole: bool
    ) -> tuple[AnyLabelling, str | None]:
        """Return the labelling that all the rows call for, and any doubt that they leave.

        `is_whole` is false if the column had too many spellings for all of them to be counted.
        """
        if not isinstance(labelling, Text):
            return (labelling if _suits(labelling, spellings) else self._text()), None
        if labelling.ignores == "nothing":
            kept = tuple(sorted(text for text in without_gaps(spellings) if is_missing(text, True)))
            case_matters = bool(self.keep_case or case_variants(spellings))
            return msgspec.structs.replace(labelling, kept=kept, case_matters=case_matters), None
        if labelling.ignores == "spacing" or self.keep_case is False:
            return labelling, None
        groups = case_variants(spellings)
        verdicts = [case_verdict(group, len(groups), spellings) for group in groups]
        if "distinct" in verdicts or not (is_whole or _have_one_case(spellings)):
            return msgspec.structs.replace(labelling, ignores="spacing"), None
        if "doubt" not in verdicts:
            return labelling, None
        group = groups[verdicts.index("doubt")]
        counts = " and ".join(f"{text!r} in {counted(rows, 'row')}" for text, rows in group.items())
        return labelling, (
            f"{name!r} has {counts}, and nothing says whether letter case matters. Pass "
            "--keep-case if they are different values, or --ignore-case if they are one."
        )

    def with_na_settled(
        self, name: str, labelling: AnyLabelling, spellings: Spellings, other_gaps: Collection[str]
    ) -> tuple[AnyLabelling, str | None]:
        """Return the labelling with "NA" settled as a label or a gap, and any doubt that is left.

        `other_gaps` says how the table's columns of numbers and dates write their gaps.
        """
        is_open = isinstance(labelling, Text) and labelling.ignores != "nothing"
        if not is_open or "NA" not in spellings or "NA" in self.na_values:
            return labelling, None
        labels = [text for text in without_gaps(spellings) if text != "NA"]
        gaps = {*other_gaps, *(spellings.keys() - {"NA", *labels})}
        if not self.keep_na and ("NA" in gaps or not na_may_be_a_label(labels)):
            return labelling, None
        doubt = (
            f"{spellings['NA'].first}, column {name!r}: beside {listing(sorted(labels), 3)}, 'NA' "
            "could be a label or a gap. Pass --keep-na if it is a label, or --na-values NA."
        )
        kept = msgspec.structs.replace(labelling, kept=("NA",))
        return kept, None if gaps or self.keep_na else doubt


def _suits(labelling: AnyLabelling, spellings: Spellings) -> bool:
    """Return whether every cell turned out to be of the type that the first ones were."""
    rows = {text: spelling.rows for text, spelling in without_gaps(spellings).items()}
    if any(isinstance(labelling.label(text), str) for text in rows):
        return False
    if not isinstance(labelling, Numbers) or labelling.is_quantity:
        return True
    is_plain = all(_PLAIN_NUMBER.fullmatch(text) or folded(text) in TRUTHS for text in rows)
    return is_plain and not are_versions(rows)


def _have_one_case(spellings: Spellings) -> bool:
    joined = "".join(without_gaps(spellings))
    return joined in (joined.lower(), joined.upper())


def _names_of_codes(files: Sequence[Mapping[object, str]]) -> tuple[tuple[str, float], ...]:
    """Pair each value label with a code.

    A later file's new label gets a new code if its own is taken.
    """
    codes: dict[str, float] = {}
    for value_labels in files:
        taken = set(codes.values())
        for code, name in value_labels.items():
            if name not in codes and isinstance(code, int | float):
                codes[name] = max(taken) + 1 if code in taken else float(code)
                taken.add(codes[name])
    return tuple(codes.items())
