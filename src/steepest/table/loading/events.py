"""Settles, once the rows are read, which of them are events, and whether they form matched sets."""

from __future__ import annotations

from steepest.data.block import Block
from steepest.data.keys import KeyedSums, distinct_keys, numbered
from steepest.data.source import Source
from steepest.errors import InputError, listing
from steepest.families.clogit import weights_vary_within_sets
from steepest.notes import Note, decision
from steepest.reading.columns import Reader
from steepest.reading.label_reader import LabelReader
from steepest.reading.rows import Counts
from steepest.reading.spellings import usual_spellings
from steepest.reading.syntax import Node, quoted
from steepest.table.loading.labellings import Labellings
from steepest.table.loading.roles import Roles
from steepest.table.options import FitOptions

_SMALL_GROUP = 10  # rows, on average


def conditioning(roles: Roles, options: FitOptions, source: Source, counts: Counts) -> Note | None:
    """Say so if logistic regression should condition on its one fixed effect, and not estimate it.

    With few rows for each effect, estimating them biases the coefficients however many rows there
    are (Neyman and Scott). For pairs, it doubles them.
    """
    is_logistic = options.model in (None, "logistic") and options.link in (None, "logit")
    is_logistic &= options.loss in (None, "log") and "trials" not in roles.special
    is_logistic &= not roles.has_instruments
    if not (is_logistic and len(roles.absorbed) == 1 and len(counts.targets) == 2) or roles.model:
        return None
    assert counts.profile
    size = counts.profile.rows / len(source.total(_levels).keys)
    if size >= _SMALL_GROUP or ("weight" in roles.special and not _weighs_whole_groups(source)):
        return None
    (columns,) = roles.absorbed
    listed = ":".join(f"factor({quoted(name)})" for name in columns)
    return decision(
        f"The likelihood is conditional on the cases in each {'^'.join(columns)!r}, because with "
        f"{size:.2g} rows in each, estimating their effects would inflate the coefficients.",
        f"Writing + {listed} estimates them.".replace("{", "{{").replace("}", "}}"),
    )


def _levels(block: Block) -> KeyedSums:
    assert block.absorbed is not None
    return distinct_keys(block.absorbed[:, 0])


def _weighs_whole_groups(source: Source) -> bool:
    rows = source.whole()
    if rows is None or rows.absorbed is None:
        return False
    return not weights_vary_within_sets(numbered(rows.absorbed[:, 0])[1], rows.weights)


def event_value(
    roles: Roles, target: Reader, counts: Counts, labellings: Labellings
) -> Node | None:
    """Return the value of the target that marks an event, unless the target is already 0 or 1."""
    if roles.model not in ("cox", "clogit"):
        return None
    name, values = target.name, sorted(counts.targets)
    if isinstance(target, LabelReader):
        spelt = usual_spellings(counts.spellings.get(name, {}))
        names = [spelt[value] for value in values]
        names = labellings.in_order(name, target.labelling, names, str.casefold)
        if roles.model == "clogit" and len(names) == 2:
            return Node("text", names[1])
        example = repr(names[-1])
    else:
        names = [f"{value:.15g}" for value in values]
        if set(values) <= {0, 1}:
            return None
        if set(values) <= {1, 2} or (roles.model == "clogit" and len(values) == 2):
            return Node("number", names[-1])
        example = names[-1]
    test = f"{name if name in roles.computed else quoted(name)} == {example}"
    what, written = (
        ("event", f"Surv(time, {test})") if roles.model == "cox" else ("case", f"I({test})")
    )
    raise InputError(
        f"{name!r} has the values {listing(names, 6)}, so which is the {what} cannot be known. Say "
        f"it in the formula, as in {written}."
    )
