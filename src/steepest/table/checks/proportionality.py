"""Looks for terms that break proportional hazards or proportional odds."""

from __future__ import annotations

from collections.abc import Iterator

from steepest.errors import listing
from steepest.inference.joint import ALL_TERMS
from steepest.notes import Note
from steepest.table.checks.evidence import Evidence
from steepest.text import p_value

_LEVEL = 0.01  # shared among the terms


def proportionality(evidence: Evidence) -> Iterator[Note]:
    tests, family = dict(evidence.proportionality), evidence.inference.family
    tests.pop(ALL_TERMS, None)
    chances = {name: test["p"] for name, test in tests.items() if test["p"] is not None}
    if names := [name for name in chances if chances[name] < _LEVEL / len(chances)]:
        names.sort(key=chances.__getitem__)
        doubt = " The test takes the rows as independent." * (
            evidence.inference.kind == "clustered"
        )
        yield Note(
            f"The rows contradict {family.assumption} for {listing(names, 6)} (p "
            f"{p_value(chances[names[0]])}). Such an effect {family.if_not_proportional}.{doubt}",
            family.proportional_cure,
            columns=tuple(names),
            topic="proportionality",
        )
