"""Turns a question in the user's terms into averages over the rows, and words the answer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from steepest.arguments import is_flag, require
from steepest.data.block import Array, Block
from steepest.errors import InputError, listing, nearest
from steepest.formula.terms.base import MISSING
from steepest.inference.covariance import Covariance
from steepest.reading.label_reader import LabelReader
from steepest.reading.labels import label_of, name_of
from steepest.reading.order import sorted_levels
from steepest.reading.table import find
from steepest.table.questions.answer import Answer
from steepest.table.questions.balanced import Grid
from steepest.table.questions.coefficients import checked_level
from steepest.table.questions.comparing import Comparer, Groups, Results, Total, pairs_of
from steepest.table.questions.rows import AskedRows, Seen, values_seen
from steepest.table.scenarios import Scenarios, Variable
from steepest.table.stored.schema import Saved

FEW_VALUES = 20  # of a number, up to which each is taken in turn
_MOST_LEVELS = 2000
_MOST_PAIRED = 100  # levels


class Question:
    """A question about the column `of`, to be answered for each value of `by`."""

    def __init__(
        self,
        saved: Saved,
        source: object,
        of: str,
        by: str | None,
        level: float | None,
        reading: Mapping[str, Any],
        fresh: Covariance | None = None,
    ) -> None:
        self.saved, self.level = saved, checked_level(saved, level)
        require(isinstance(of, str), "--of", of, "the name of one column")
        require(by is None or isinstance(by, str), "--by", by, "the name of one column")
        if saved.indices:
            raise InputError("A question names a column, and LIBSVM rows have none. Fit a table.")
        self.rows = AskedRows(saved, source, reading, by)
        parser = self.rows.parser
        self.scenarios = Scenarios(self.rows.scorer, parser.features, saved.expressions, False)
        self.comparer = Comparer(saved, self.scenarios, fresh)
        self._seen: dict[str, Seen] = {}
        self.of = self._variable(self._in_model(of))
        self.by = (
            self._variable(self._name_of(by) or self.rows.table.column(by, "--by")) if by else None
        )
        if self.by and self.by.name == self.of.name:
            raise InputError(f"--of and --by both name {self.of.name!r}. Leave out --by.")
        self._require_own_effect()

    # The columns that were named.

    @cached_property
    def _columns(self) -> list[str]:
        """Return the table's own columns that the model uses."""
        terms = [term for term in self.saved.features if not term.reads_text]
        names = [name for term in terms for name in self.scenarios.columns_of(term)]
        names += [effect.name for effect in self.saved.absorbed if len(effect.columns) == 1]
        return list(dict.fromkeys(names))

    def _name_of(self, given: str) -> str | None:
        terms = [term for term in self.saved.features if not term.reads_text]
        by_spelling = {term.title: term.name for term in terms} | {t.name: t.name for t in terms}
        by_spelling |= {name: name for name in self._columns}
        place = find(given.strip().strip("`"), list(by_spelling))
        return None if place is None else list(by_spelling.values())[place]

    def _in_model(self, given: str) -> str:
        if name := self._name_of(given):
            return name
        raise InputError(
            f"--of names {given!r}, but the model has no such column. "
            + nearest(given, self._columns, "Its columns")
        )

    def _variable(self, name: str) -> Variable:
        readers = self.scenarios.readers
        for term in self.saved.features:
            if term.name == name and term.labels:
                place = self.scenarios.place_of(name, True)
                return Variable(readers[place], place, term.labels)
        for place, effect in enumerate(self.saved.absorbed):
            if effect.name == name and not self.scenarios.terms_of(name):
                labels = effect.labels or [""] * len(effect.keys)
                levels = [
                    label or name_of(label_of(key)) for label, key in zip(labels, effect.keys)
                ]
                return Variable(effect.readers()[0], place, sorted_levels(levels), True)
        place = self.scenarios.place_of(name, False)
        variable = Variable(readers[place], place)
        if isinstance(variable.reader, LabelReader):  # the model knows few of its levels, if any
            codes = self._values(variable).values.tolist()
            return replace(
                variable, levels=sorted_levels(map(self.rows.labels(name).__getitem__, codes))
            )
        return variable

    def _require_own_effect(self) -> None:
        saved, name = self.saved, self.of.name
        for effect in saved.absorbed:
            if name in effect.columns and self.of.levels and not self.of.is_absorbed:
                raise InputError(
                    f"{name!r} is both in a term and in the fixed effect {effect.name!r}. Ask "
                    f"about another column with --by {name!r}, or list that effect before the |."
                )
        if title := self.comparer.absorbed_term(self.of):
            raise InputError(
                f"The {'strata' if saved.comparisons else 'fixed effects'} determine {title!r}, so "
                f"no rows can show what {name!r} does. "
                "Read or test the coefficients of the terms that remain."
            )

    # Their values.

    def _values(self, *variables: Variable) -> Seen:
        """Sum up the first of these columns. The others are read in the same pass, for later."""
        if unread := [variable for variable in variables if variable.name not in self._seen]:
            columns = values_seen(self.rows, [variable.values_in for variable in unread])
            self._seen |= {variable.name: seen for variable, seen in zip(unread, columns)}
        return self._seen[variables[0].name]

    def _points(self, variable: Variable) -> Array:
        """Return a column's levels, or its values if they are few, or else five that span them."""
        if len(variable.levels) > _MOST_LEVELS:
            raise InputError(
                f"{variable.name!r} has {len(variable.levels):,} levels, and a question can take "
                f"{_MOST_LEVELS:,}. Ask about another column."
            )
        if variable.levels:
            return variable.codes
        seen = self._values(variable, *filter(None, [self.by]))
        if not len(seen.values):
            raise InputError(f"No row has a value of {variable.name!r}. Give rows that do.")
        return seen.values if len(seen.values) <= FEW_VALUES else np.unique(seen.five_numbers())

    def _shown(self, variable: Variable, values: Array) -> list[Any]:
        if variable.levels:
            names = self.rows.labels(variable.name) | dict(zip(variable.codes, variable.levels))
            return [
                MISSING if np.isnan(code) else names.get(code) or name_of(label_of(code))
                for code in values.tolist()
            ]
        if variable.reader.is_time:
            moments = np.round(values * 86400).astype("datetime64[s]")
            return np.datetime_as_string(moments, "auto").tolist()
        return [MISSING if np.isnan(v) else v if v % 1 else int(v) for v in values.tolist()]

    def _groups(self, is_balanced: bool) -> Groups | None:
        if not (by := self.by):
            return None
        is_in_model = self._name_of(by.name) is not None
        if is_balanced and not is_in_model:
            raise InputError(
                f"The model does not use {by.name!r}, so balanced means are the same for each of "
                "its values. Leave out --by or --balanced."
            )
        points = self._points(by)
        if not by.levels and len(self._values(by).values) > FEW_VALUES:
            if not is_in_model:
                raise InputError(
                    f"{by.name!r} has over {FEW_VALUES} values, and the model does not use it. "
                    "Cut it into bands, or put it in the formula."
                )
            return Groups(by, np.unique(self._values(by).five_numbers()[1:4]), True)
        if is_balanced:
            return Groups(by, points, True)
        seen = self._values(by)
        values = [*points[np.isin(points, seen.values)], *np.setdiff1d(seen.values, points)]
        return Groups(by, np.array(values + [np.nan] * seen.has_gaps), False)

    def _grid(self) -> Total:
        if any(term.reads_text for term in self.saved.features) or any(
            len(effect.columns) > 1 for effect in self.saved.absorbed
        ):
            raise InputError(
                "Free text and combined fixed effects have no levels to balance. Leave out "
                "--balanced."
            )
        variables = list(map(self._variable, self._columns))
        numbers = [variable for variable in variables if not variable.levels]
        example, offset = self._example()
        for variable in numbers:
            example = self.scenarios.changed(
                example, variable, self._values(variable, *numbers).mean
            )
        asked = {self.of.name, self.by and self.by.name}
        labels = [v for v in variables if v.levels and v.name not in asked]
        # An unseen group has no effect of its own, so it stands for the population of groups.
        for variable in [v for v in labels if v.name in self.scenarios.groupings]:
            example = self.scenarios.changed(example, variable, np.inf)
            labels.remove(variable)
        return Grid(self.scenarios, replace(example, offset=offset), labels).total

    def _example(self) -> tuple[Block, Array | None]:
        """Return one of the rows, and the mean of their offsets if they have any."""
        examples: list[Block] = []

        def summed_offsets(block: Block) -> Array:
            block = block.counted()
            examples.extend([block[np.zeros(1, np.intp)]] if len(block) and not examples else [])
            offset = np.zeros(len(block)) if block.offset is None else block.offset
            return np.array([block.weights @ offset, block.weights.sum()])

        sums = self.rows.total(summed_offsets)
        if not examples:
            raise InputError("There is no row to average over. Give rows that have every column.")
        return examples[0], None if examples[0].offset is None else sums[:1] / sums[1]

    # The answers.

    def means(self, balanced: bool = False) -> Answer:
        require(is_flag(balanced), "--balanced", balanced, "True or False")
        points, groups = self._points(self.of), self._groups(balanced)
        total = self._grid() if balanced else self.rows.total
        results = self.comparer.means(total, self.of, points, groups, self.level)
        quantity = f"mean {self.comparer.outcome_name}"
        title = f"The {quantity} if every row had each {self.of.name}"
        answer = self._answer(title, quantity, results, groups, balanced)
        return replace(answer, values=self._shown(self.of, points))

    def effects(self, pairs: bool = False, ratio: bool = False, balanced: bool = False) -> Answer:
        for name, value in (("--pairs", pairs), ("--ratio", ratio), ("--balanced", balanced)):
            require(is_flag(value), name, value, "True or False")
        of, points = self.of, self._compared_points(pairs)
        groups = self._groups(balanced)
        total = self._grid() if balanced else self.rows.total
        if points is None:
            results = self.comparer.slope(total, of, groups, self.level, ratio)
            unit, outcome = "day" if of.reader.is_time else "unit", self.comparer.outcome_name
            quantity = f"{'ratio' if ratio else 'slope'} of {outcome}"
            title = f"The mean slope of {outcome}, for each {unit} of {of.name}"
            if ratio:
                title = f"The ratio of mean {outcome}, when {of.name} rises by one {unit}"
            answer = self._answer(title, quantity, results, groups, balanced)
            return replace(answer, neutral=float(ratio))

        results = self.comparer.differences(total, of, points, groups, self.level, ratio, pairs)
        quantity = f"{'ratio of' if ratio else 'difference in'} mean {self.comparer.outcome_name}"
        title = f"The {quantity}, if every row had one {of.name} and not another"
        answer = self._answer(title, quantity, results, groups, balanced)
        shown, compared = self._shown(of, points), pairs_of(len(points), pairs)
        if len(compared) > 1 and pairs:
            within = f" within each {self.by.name}" if self.by else ""
            tukey = (
                f"The p-values and intervals allow for all {len(compared):,} pairs{within}, by "
                "Tukey's method."
            )
            answer = replace(answer, title=f"{answer.title} {tukey}")
        return replace(
            answer,
            values=[shown[second] for _, second in compared],
            versus=[shown[first] for first, _ in compared],
            neutral=float(ratio),
        )

    def _compared_points(self, pairs: bool) -> Array | None:
        """Return the values of the column to compare, or None if it has a slope."""
        of, terms = self.of, self.scenarios.terms_of(self.of.name)
        if of.levels or pairs:
            points = self._points(of)
            if not of.levels and len(self._values(of).values) > FEW_VALUES:
                raise InputError(
                    f"{of.name!r} is a number with over {FEW_VALUES} values, so it has a slope and "
                    "no pairs. Leave out --pairs."
                )
            if len(points) < 2 or (pairs and len(points) > _MOST_PAIRED):
                raise InputError(
                    f"{of.name!r} has {len(points):,} of its values here, and pairs need from 2 to "
                    f"{_MOST_PAIRED}. Give other rows, or ask for the means."
                )
            return points
        if any(term.name == of.name and term.is_switch for term in terms):
            return np.array([0.0, 1.0])
        if all(term.labels for term in terms):
            raise InputError(
                f"{of.name!r} enters the model only in steps, so it has no slope. Ask about "
                f"{listing(term.title for term in terms)}, or for the means."
            )
        return None

    def _answer(
        self, title: str, quantity: str, results: Results, groups: Groups | None, balanced: bool
    ) -> Answer:
        saved, remark = self.saved, ""
        if groups:
            name = groups.variable.name
            title += f", at each {name}" if groups.is_set else f", among the rows of each {name}"
        title += "."
        if balanced:
            title += " The other labels count equally, and the numbers are at their means."
            if self.scenarios.groupings - {self.of.name, self.by and self.by.name}:
                title += " The random effects are at zero, as for a typical group."
        if self.comparer.outcome.undo and not saved.predictor.family.is_piecewise_linear:
            remark = "averages of medians"
            title += f" The model is of {saved.target.name}, so these are {remark}."
        notes = self.rows.notes
        if (np.isnan(results.std_error) & ~np.isnan(results.estimate)).any():
            notes.append(_why_no_errors(saved))
        return Answer(
            title,
            quantity,
            self.of.name,
            results,
            self.level,
            by=groups.variable.name if groups else None,
            groups=self._shown(groups.variable, groups.values) if groups else (),
            classes=saved.target.classes or () if saved.n_outcomes > 1 else (),
            remark=remark,
            notes=notes,
        )


def _why_no_errors(saved: Saved) -> str:
    if saved.scores[0].standard_errors is None:
        return f"These estimates have no standard errors. {saved.training.error_reason}".strip()
    if withheld := [name for score in saved.scores for name in score.withheld]:
        return (
            f"The errors of {listing(withheld, 3)} were withheld, and so are any that rest on them."
        )
    return (
        "Some standard errors need the covariance of all the model's levels and curves, which is "
        "too large for its file, or which an earlier steepest did not keep."
    )
