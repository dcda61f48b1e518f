"""Reads new rows as a saved model needs them, and counts what is unlike its training."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from steepest.data.block import Block
from steepest.data.threads import thread_count
from steepest.errors import InputError, counted, listing
from steepest.progress import announce
from steepest.tables.coding import Coded, Coder
from steepest.tables.encoding import Category, Date, Feature, numbered
from steepest.tables.formats.part import Part, ReadOptions, listed
from steepest.tables.preparing import class_codes
from steepest.tables.reading import IF_LABELS, Misfit, Reading
from steepest.tables.schema import Saved
from steepest.tables.survey import Survey
from steepest.tables.table import Table, find, places_of
from steepest.tables.values import code_of, label_of


class NewRows:
    """Iterate for the coded chunks, in order. `notes` is complete once that ends."""

    def __init__(
        self, saved: Saved, source: Any, options: ReadOptions, with_target: bool, keep: Any = None
    ) -> None:
        self.saved, self.encoding = saved, saved.encoding()
        self.table = Table(
            source, replace(options, na_values=[*saved.na_values, *listed(options.na_values)])
        )
        if self.table.is_sparse != (saved.indices is not None):
            kind = "LIBSVM rows" if saved.indices else "a table with columns"
            raise InputError(f"This model was fitted to {kind}, and {self.table.name} is not that.")
        self.said = [note for part in self.table.parts for note in part.notes]
        for part in self.table.parts:
            self._name_columns(part)
        self.table.names = self.table.parts[0].names
        self.odd: Counter[tuple[str, str]] = Counter()
        self.unseen: dict[str, dict[str, None]] = {}
        self.carried = self.table.columns(keep, "--keep")
        wanted = [self._reading(feature) for feature in saved.features]
        if with_target:
            target = saved.target
            wanted.append(
                Reading(target.name, target.kind, target.form, target.unit, (), saved.keep_case)
            )
            if saved.weight and find(saved.weight, self.table.names) is not None:
                wanted.append(Reading(saved.weight, "number"))
            elif saved.weight:
                self.said.append(f"There is no {saved.weight!r}, so every row counts the same.")
        survey = Survey(self.table, [each.name for each in wanted] or self.table.names)
        readings, count = (
            survey.readings(wanted, {r.name: r.form for r in wanted}),
            len(saved.features),
        )
        self.coder = replace(Coder.of(readings, count), carried=self.carried)
        self.said += survey.notes

    def _reading(self, feature: Feature) -> Reading:
        if isinstance(feature, Category):
            return Reading(feature.name, "category", keep_case=self.saved.keep_case)
        return Reading(
            feature.name,
            "date" if isinstance(feature, Date) else "number",
            feature.form,
            feature.unit,
        )

    def _name_columns(self, part: Part) -> None:
        """Without a header, columns are the training file's, with or without its target."""
        columns, top = self.saved.columns, part.first_row()
        if None not in places_of([feature.name for feature in self.saved.features], top):
            part.read_first_row(as_header=True)
        elif all(find(cell, columns) is None for cell in top[:100]) and any(
            isinstance(each, Category) and not set(top).isdisjoint(each.levels)
            for each in self.saved.features
        ):
            part.read_first_row(as_header=False)
        if part.has_header:
            return
        fitting = [columns, [name for name in columns if name != self.saved.target.name]]
        names = next((each for each in fitting if len(each) == len(part.names)), None)
        if names is None:
            raise InputError(
                f"{part.name} has {counted(len(part.names), 'column')} and no header, but the "
                f"training file had {len(columns)}. Add a header with "
                f"{listing(f.name for f in self.saved.features)}."
            )
        if columns[0] != "column1":
            self.said.append(
                f"{part.name} has no header, so its columns are taken as {listing(names)}."
            )
        part.names = names

    def __iter__(self) -> Iterator[Coded]:
        rows = 0
        try:
            for part in self.table.parts:
                blank = 0  # those after the last row shift nothing, and need no warning
                for coded in self.coder.read(part, min(4, thread_count(None))):
                    self._compare(coded)
                    if len(lines := coded.cells.lines):
                        within = sum(line < lines[-1] for line in coded.cells.blank)
                        self.odd["blank", ""] += blank + within
                        blank = -within
                    blank += len(coded.cells.blank)
                    rows += len(coded.block)
                    announce("pass", f"Read {rows:,} rows")
                    yield replace(coded, block=self._with_classes(coded))
        except Misfit as misfit:
            message, target = str(misfit).replace(IF_LABELS, ""), self.saved.target
            if target.classes and misfit.column == target.name:
                message += f" The model's classes are {listing(target.classes)}."
            raise InputError(message) from None
        self.table.require_unchanged()

    def _with_classes(self, coded: Coded) -> Block:
        target, classes, block = self.coder.target, self.saved.target.classes, coded.block
        if not (target and classes):
            return block
        numbers = numbered(block.y, class_codes(target, classes))
        if (numbers < 0).any():
            row = int(numbers.argmin())
            spelt = {
                code_of(label, target.keep_case): label
                for label in coded.census.spellings.get(target.name, ())
            }
            label = spelt.get(block.y[row], label_of(block.y[row]))
            raise InputError(
                f"{coded.cells.place(row)}: the target is {label!r}, which is not one of the "
                f"model's classes, {listing(classes)}. Correct it, or pass --na-values {label!r} "
                "to leave out such rows."
            )
        return replace(block, y=numbers.astype(np.float64))

    def _compare(self, coded: Coded) -> None:
        X = coded.block.X
        self.odd["target", ""] += coded.census.without_target
        if self.saved.indices:
            self.odd["index", ""] += (
                X.count_nonzero() - self.encoding(coded.block).X.count_nonzero()
            )
        for j, feature in enumerate(self.saved.features):
            name, gaps = feature.name, np.isnan(X[:, j])
            self.odd["missing", name] += 0 if feature.has_missing else int(gaps.sum())
            if not isinstance(feature, Category):
                reach = feature.high - feature.low
                far = (X[:, j] < feature.low - reach) | (X[:, j] > feature.high + reach)
                self.odd["far", name] += int(far.sum())
            elif (new := ~gaps & (numbered(X[:, j], self.encoding.codes[name]) < 0)).any():
                self.odd["level", name] += int(new.sum())
                codes, examples = set(X[new, j].tolist()), self.unseen.setdefault(name, {})
                for label in coded.census.spellings[name]:
                    if len(examples) < 3 and code_of(label, self.saved.keep_case) in codes:
                        examples[label] = None

    @property
    def notes(self) -> list[str]:
        features = {feature.name: feature for feature in self.saved.features}
        found = (
            self._note(kind, features.get(name), count)
            for (kind, name), count in self.odd.items()
            if count
        )
        return [*self.said, *found]

    def _note(self, kind: str, feature: Feature | None, count: int) -> str:
        rows = counted(count, "row")
        if feature is None:
            if kind == "blank":
                return (
                    f"Passed over {counted(count, 'blank row')} between the others. Write NA in "
                    "one that should count."
                )
            if kind == "target":
                return f"Left out {rows} without a target."
            return f"Ignored {counted(count, 'value')} at indices that training never saw."
        if isinstance(feature, Category):
            what = (
                "no value"
                if kind == "missing"
                else f"a level unseen in training (such as {listing(self.unseen[feature.name])})"
            )
            return f"{feature.name!r} has {what} in {rows}, treated as {feature.levels[0]!r}."
        if kind == "missing":
            return (
                f"{feature.name!r} is missing in {rows}, and never was in training. Its mean is "
                "used."
            )
        ends = (feature.low, feature.high)
        low, high = (
            np.datetime64(int(end), "D") if isinstance(feature, Date) else f"{end:.6g}"
            for end in ends
        )
        return f"{feature.name!r} is far outside its training range, {low} to {high}, in {rows}."
