"""Keeps the labelling of each column of a table, and revises it once all the rows are read."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable

from steepest.errors import InputError
from steepest.reading.expressions import sought_labels, used_as_numbers
from steepest.reading.identity import Identities
from steepest.reading.labellings import AnyLabelling, VersionTwo
from steepest.reading.order import sorted_by_text, sorted_levels
from steepest.reading.rows import Counts
from steepest.reading.spellings import Spellings
from steepest.reading.survey import Survey
from steepest.table.loading.roles import Roles
from steepest.table.options import FitOptions


class Labellings:
    def __init__(self, survey: Survey, roles: Roles, options: FitOptions, is_untyped: bool) -> None:
        """Start with no labellings. `is_untyped` reads labels as version 2's checkpoints did."""
        self.survey, self.roles, self.options, self.is_untyped = survey, roles, options, is_untyped
        is_typed = all(part.is_typed for part in survey.table.parts)
        na_values = survey.options.na_values
        self.identities = Identities(is_typed, options.keep_case, options.keep_na, na_values)
        self.by_name: dict[str, AnyLabelling] = {}
        self.expressions = [*roles.computed.values(), *filter(None, [roles.where])]

    def of(self, name: str, is_key: bool = False) -> AnyLabelling:
        if self.is_untyped and not any(name in used_as_numbers(node) for node in self.expressions):
            return VersionTwo(
                "spacing" if self.options.keep_case else "case", has_number_keys=is_key
            )
        if name not in self.by_name:
            first_cells, value_labels = self.survey.seen[name][0], self.survey.value_labels(name)
            self.by_name[name] = self.identities.first_guess(first_cells, value_labels)
        return self.by_name[name]

    def hold_for(self, counts: Counts) -> bool:
        """Return whether the labellings suit all the rows.

        If not, they are revised, and the table must be read again.
        """
        settled, doubts = {}, []
        for name, labelling in self.by_name.items():
            spellings = counts.spellings.get(name, {})
            is_whole = name not in counts.too_many_levels
            labelling, of_case = self.identities.settled(
                name, labelling, spellings, is_whole=is_whole
            )
            settled[name], of_na = self.identities.with_na_settled(
                name, labelling, spellings, self._gaps_among_numbers()
            )
            if of_case and self._is_compared(name, spellings):
                doubts.append(of_case)
            if of_na and self._loses_rows_with_gaps(name):
                doubts.append(of_na)
        is_unchanged, self.by_name = settled == self.by_name, settled
        if is_unchanged and doubts:
            raise InputError(" ".join(doubts))
        return is_unchanged

    def _gaps_among_numbers(self) -> set[str]:
        return {gap for evidence in self.survey.evidence.values() for gap in evidence.gaps}

    def _is_compared(self, name: str, spellings: Spellings) -> bool:
        """Return whether it matters which of a column's labels are the same.

        It does not in a column that is only tested for gaps, or is left out as unique.
        """
        sought = {column for node in self.expressions for column, _ in sought_labels(node)}
        if name in (*self._keys, *sought, self.roles.special["target"]):
            return True
        is_unique = 2 * len(spellings) > max(
            40, sum(spelling.rows for spelling in spellings.values())
        )
        features = (feature for feature in self.roles.features if feature.name == name)
        return any(feature.is_chosen or not is_unique for feature in features)

    def _loses_rows_with_gaps(self, name: str) -> bool:
        """Return whether a gap in this column would cost its row.

        Otherwise a gap is a level like any other, and either reading gives the same fit.
        """
        if name in (*self._keys, *self.roles.inputs, self.roles.special["target"]):
            return True
        is_feature = any(feature.name == name for feature in self.roles.features)
        return is_feature and self.options.rule_for_gaps != "impute"

    @property
    def _keys(self) -> list[str]:
        groups = [self.roles.special["group"]] if self.options.cv_group is not None else []
        groups += self.roles.outcome.strata
        return [*itertools.chain(*self.roles.absorbed), *self.roles.clusters, *groups]

    def in_order(
        self,
        name: str,
        labelling: AnyLabelling,
        levels: Iterable[str],
        key: Callable[[str], str] = str,
    ) -> list[str]:
        """Sort levels in the order that was declared, or by their values, or else by `key`."""
        declared = self.survey.declared_levels(name)
        if self.is_untyped:
            levels = sorted_by_text(levels, key)
            named = [
                level
                for labels in self.survey.value_labels(name)
                for _, level in sorted(labels.items())
            ]
            declared = (declared or [*named]) if self.roles.formula else []
        elif labelling.is_text:
            levels = sorted_levels(levels, key)
        else:
            levels = sorted(levels, key=lambda level: _value_of(labelling, level))
        ranks = {labelling.code(level): k for k, level in reversed(list(enumerate(declared)))}
        if not ranks:
            return list(levels)
        return sorted(levels, key=lambda level: ranks.get(labelling.code(level), len(declared)))


def _value_of(labelling: AnyLabelling, level: str) -> tuple[float, str]:
    label = labelling.label(level)
    if isinstance(label, str):
        return float("inf"), label
    return label if isinstance(label, int | float) else label.nanoseconds, level
