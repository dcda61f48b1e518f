"""Counts how a column's labels are spelt, and tells a stray spelling from a different value."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from steepest.reading.labellings import folded

_RARE, _RARE_FOR_A_WORD = 0.1, 1 / 3  # shares of the rows that have any of a label's spellings
_SHORT_WORDS = {"no", "ok", "ja", "si", "sí"}
_INITIALS = ({"m", "f"}, {"y", "n"}, {"t", "f"})
_DOUBLED = re.compile(r"(([a-z])\2)+|([a-z])\3+")
_VERSION = re.compile(r"\d+(\.(0|[1-9]\d*))?")
_ABBREVIATION = re.compile(r"[A-Z]{2,5}")


class Spelling(NamedTuple):
    code: float  # NaN if it was read as a gap
    rows: int
    first: str  # where it first appears
    untidy: frozenset[str] = frozenset()  # the cells, such as " Oak", that were tidied into it

    def joined(self, later: Spelling) -> Spelling:
        untidy = self.untidy | later.untidy if later.untidy else self.untidy
        return Spelling(self.code, self.rows + later.rows, self.first, untidy)


Spellings = dict[str, Spelling]  # by name


def without_gaps(spellings: Spellings) -> Spellings:
    return {name: spelling for name, spelling in spellings.items() if not math.isnan(spelling.code)}


def usual_spellings(spellings: Spellings) -> dict[float, str]:
    """Return the commonest name with each code."""
    names = sorted(without_gaps(spellings), reverse=True)
    names.sort(key=lambda name: spellings[name].rows)
    return {spellings[name].code: name for name in names}


def case_variants(spellings: Spellings) -> list[dict[str, int]]:
    """Group the names that differ only in letter case, with the rows of each."""
    groups: dict[str, dict[str, int]] = {}
    for name, spelling in without_gaps(spellings).items():
        group = groups.setdefault(folded(name), {})
        bare = name.removesuffix(".")
        group[bare] = group.get(bare, 0) + spelling.rows
    return [group for group in groups.values() if len(group) > 1]


def is_word(name: str) -> bool:
    """A word means the same in any letter case, where a code such as aB3 or Aa may not."""
    if _DOUBLED.fullmatch(name.lower()) or _is_identifier([name]):
        return False
    return bool(re.search(r"[^\W\d_]{3}", name)) or name.lower() in _SHORT_WORDS


def _is_identifier(names: Collection[str]) -> bool:
    """People type in capitals, in small letters or with capitals first. Programs mix them."""
    mixed = [
        name
        for name in names
        if " " not in name and name not in (name.lower(), name.upper(), name.capitalize())
    ]
    return len(mixed) > 1 or any(re.search(r"\d.*[A-Za-z]", name) for name in mixed)


def case_verdict(
    group: dict[str, int], varying: int, spellings: Spellings
) -> Literal["stray", "distinct", "doubt"]:
    """Judge whether names that differ only in letter case are stray spellings or distinct values.

    `varying` counts the column's groups, since a typist's habit shows in several of them.
    """
    name = next(iter(group))
    odd_rows = sum(group.values()) - max(group.values())
    odd_share = odd_rows / sum(group.values())
    is_genotype = _DOUBLED.fullmatch(name.lower()) and not all(
        spelt.islower() or spelt.isupper() for spelt in group
    )
    if is_genotype or (_is_identifier(group) and odd_share > _RARE):
        return "distinct"
    if odd_share <= _RARE or odd_rows == 1:
        return "stray"
    if is_word(name):
        return "stray" if odd_share <= _RARE_FOR_A_WORD or varying > 1 else "doubt"
    labels = set(map(folded, without_gaps(spellings)))
    is_habit = len(name) > 1 and varying > 1 and 2 * varying > len(labels)
    return "stray" if is_habit or any(labels <= pair for pair in _INITIALS) else "doubt"


def are_versions(rows: dict[str, int]) -> bool:
    """Tell 1.1 beside 1.10 from numbers of which some are padded, as 0.5 and 0.50 may be."""
    if not all(map(_VERSION.fullmatch, rows)):
        return False
    short = [name for name in rows if re.search(r"\.[1-9]$", name)]
    twins = [name for name in short if f"{name}0" in rows]
    if len(twins) == len(short) > 1:
        return False
    pairs = ((rows[name], rows[f"{name}0"]) for name in twins)
    return any(min(pair) > max(1, _RARE * sum(pair)) for pair in pairs)


def na_may_be_a_label(names: Iterable[str]) -> bool:
    """Among abbreviations such as EU and APAC, NA may be North America or Namibia."""
    names = list(names)
    are_abbreviations = all(map(_ABBREVIATION.fullmatch, names))
    is_regional = any(len(name) == 2 or name in ("EMEA", "APAC", "LATAM") for name in names)
    return are_abbreviations and is_regional and "YES" not in names
