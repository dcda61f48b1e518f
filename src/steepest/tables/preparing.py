"""Settles which rows, columns and classes take part in a fit, and notes each decision."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.folds import FOLDS, TEST, Deal, without_outer
from steepest.data.source import MemorySource, Source
from steepest.errors import InputError, counted, listing
from steepest.tables.coding import MAX_CLASSES
from steepest.tables.encoding import Category, Date, Encoding, in_order, numbered, usual_spellings
from steepest.tables.loading import Loaded
from steepest.tables.options import FitOptions, budget_of
from steepest.tables.profile import MAX_LEVELS, MAX_SPARSE_COLUMNS, Profile, profile_of
from steepest.tables.reading import Reading
from steepest.tables.values import code_of, label_of, looks_like_number


@dataclass
class Prepared:
    """The rows with classes numbered and tickets dealt, from which any training set is made."""

    loaded: Loaded
    options: FitOptions

    def __post_init__(self) -> None:
        coder, census, options = self.loaded.coder, self.loaded.census, self.options
        assert coder.target and census.profile
        self.target, self.whole, self.notes = coder.target, census.profile, list(self.loaded.notes)
        if not self.whole.rows:
            raise InputError("Every row has weight zero. Give at least one a weight above zero.")
        self.readings = dict(self._usable(coder.features))
        self.labels = {
            j: self._spelt(each.name)
            for j, each in self.readings.items()
            if each.kind == "category"
        }
        gappy = [j for j in self.readings if self.whole.missing[j]]
        self.is_complete, self.source = not gappy, self.loaded.source
        if gappy and options.missing == "error":
            name = self.readings[gappy[0]].name
            raise InputError(
                f"{census.first_missing[name]}, column {name!r} has no value, one of "
                f"{self.whole.missing[gappy[0]]:,} in it. Fill them in, or pass --missing impute "
                "or drop."
            )
        targets = census.targets
        if gappy and options.missing == "drop":
            self.source = self.source.map(partial(_complete_rows, gappy))
            rows, self.whole = self.whole.rows, self._profile(self.source)
            self.notes.append(
                f"Dropped {counted(rows - self.whole.rows, 'row')} with a missing value."
            )
            if not self.whole.rows:
                raise InputError(
                    "Every row has a missing value. Pass --missing impute, or --drop a column."
                )
        few = self.target.kind == "category" or len(targets) <= 2
        self.kind = options.model or ("logistic" if few else "linear")
        self.classes = self._classes(targets)
        if self.classes:
            codes = class_codes(self.target, self.classes)
            self.source = self.source.map(partial(_number_classes, codes))
        self.folds = min(options.cv, self.whole.rows)
        self.is_dealt = bool(self.folds or options.test_share or options.select)
        self.is_dealt |= options.recipe(self.kind).searches
        if self.is_dealt:
            self.source = self.source.dealt(
                Deal(options.seed, bool(self.classes), self.folds, options.test_share)
            )
        self.test = (TEST,) if options.test_share else ()

    def _usable(self, readings: Sequence[Reading]) -> Iterator[tuple[int, Reading]]:
        whole, census = self.whole, self.loaded.census
        if len(whole.used) > MAX_SPARSE_COLUMNS:
            raise InputError(
                f"The rows use over {MAX_SPARSE_COLUMNS:,} indices, which is the limit. Hash them "
                "into fewer."
            )
        for j, reading in enumerate(readings):
            name, present, count = (
                reading.name,
                whole.rows - whole.missing[j],
                len(whole.levels.get(j, ())),
            )
            present = census.crowded.get(name, present)
            unique = count == present > 2 or (count > 20 and 2 * count > present)
            if not present:
                self.notes.append(f"Left out {name!r}: it is empty in all {whole.rows:,} rows.")
            elif unique and name not in self.loaded.chosen:
                self.notes.append(
                    f"Left out {name!r}: it has {count:,} different values in {present:,} rows, "
                    "like an identifier or free text. --categorical keeps it."
                )
            elif name in census.crowded:
                raise InputError(
                    f"{name!r} has over {MAX_LEVELS:,} levels, which is the limit. Leave it out "
                    "with --drop."
                )
            else:
                yield j, reading

    def _spelt(self, name: str) -> dict[float, str]:
        spellings, keep_case = self.loaded.census.spellings.get(name, {}), self.options.keep_case
        usual = usual_spellings(spellings, keep_case)
        if odd := [label for label in spellings if usual[code_of(label, keep_case)] != label]:
            rows = counted(sum(spellings[label][0] for label in odd), "row")
            self.notes.append(
                f"In {name!r}, levels that differ only in letter case or a final full stop are one "
                f"({rows}): {odd[0]!r} ({spellings[odd[0]][1]}) is read as "
                f"{usual[code_of(odd[0], keep_case)]!r}. --keep-case keeps them apart."
            )
        return usual

    def _classes(self, targets: set[float]) -> list[str] | None:
        name, labelled = self.target.name, self.target.kind == "category"
        if self.kind == "linear":
            if labelled:
                raise InputError(
                    f"The target {name!r} is labels, not numbers. Use --model logistic, or another "
                    "--target."
                )
            return None
        if len(targets) > MAX_CLASSES or (len(targets) > 20 and 2 * len(targets) > self.whole.rows):
            count = f"over {MAX_CLASSES:,}" if len(targets) > MAX_CLASSES else len(targets)
            raise InputError(
                f"The target {name!r} has {count} different values, too many to be classes. "
                "Choose another --target, or --model linear if it is a quantity."
            )
        if self.source is not self.loaded.source or self.loaded.coder.weight:
            targets = set(self.source.total(_targets))
        spelt = self._spelt(name).__getitem__ if labelled else label_of
        classes = in_order([spelt(code) for code in targets], str.casefold)  # so Yes follows no
        if len(classes) < 2:
            raise InputError(
                f"The target {name!r} has only one value, {classes[0]!r}. Choose another --target."
            )
        return classes

    def _profile(self, source: Source) -> Profile:
        found: Profile = source.total(partial(profile_of, self.loaded.coder.categories))
        return found

    def training(self, held: tuple[int, ...] = ()) -> Source:
        return (
            self.source.map(partial(without_outer, self.test + held))
            if self.is_dealt
            else self.source
        )

    def encoding(self, held: tuple[int, ...] = ()) -> tuple[Encoding, Profile]:
        """Learnt from the training rows alone. Complete numbers have nothing to learn."""
        plain = self.is_complete and not self.labels and bool(self.readings)
        profile = (
            self._profile(self.training(held)) if self.test or (held and not plain) else self.whole
        )
        encoding = Encoding.learn(self.readings, self.labels, profile, self.options.keep_case)
        if not encoding.features and not encoding.indices:
            raise InputError(
                f"No column varies, so there is nothing to learn from. {' '.join(self.notes)}"
            )
        return replace(encoding, is_complete=self.is_complete), profile

    def design(self, encoding: Encoding, held: tuple[int, ...] = ()) -> Design:
        source = encoding.applied_to(self.training(held))
        roomy = source.n_rows * source.row_size * 12 < budget_of(self.options.memory) / 8
        if roomy and isinstance(source, MemorySource):
            source = source.computed()
        return Design(source, len(self.classes or ()), names=encoding.terms)

    def describe(self, encoding: Encoding, profile: Profile) -> Iterator[str]:
        if self.target.kind == "date":
            yield "The target is dates, fitted and predicted as days since 1970-01-01."
        values = self.loaded.census.targets
        if not (self.options.model or self.classes) and len(values) <= min(5, profile.rows / 5):
            yield (
                f"The target has only {len(values)} values, and is fitted as a quantity. If they "
                "are classes, pass --model logistic."
            )
        if constant := [each.name for j, each in self.readings.items() if j not in encoding.places]:
            yield f"Left out {listing(constant, 20)}: constant in all {profile.rows:,} rows."
        if encoding.indices and (unused := encoding.indices[-1] - len(encoding.indices)) > 0:
            yield f"Left out {counted(unused, 'column')} that no row uses."
        for feature, j in zip(encoding.features, encoding.places):
            name, gaps = feature.name, counted(profile.missing[j], "missing value")
            if isinstance(feature, Category):
                own = (
                    f"; its {gaps} are a level too".replace("value are", "value is")
                    * feature.has_missing
                )
                yield (
                    f"{name!r} has {counted(len(feature.levels), 'level')}, measured against "
                    f"{feature.levels[0]!r}{own}."
                )
                yield from self._doubts(feature)
                continue
            if isinstance(feature, Date):
                yield f"{name!r} is dates ({feature.form}), counted in days since 1970-01-01."
                if "%y" in feature.form:
                    low, high = (
                        np.datetime64(int(end), "D") for end in (feature.low, feature.high)
                    )
                    yield (
                        f"{name!r} does not give the century. 69 to 99 are read as 19xx and the "
                        f"rest as 20xx, so it runs from {low} to {high}. If that is wrong, write "
                        "the years in full."
                    )
            if feature.unit:
                yield f"{name!r} is read as numbers of {feature.unit!r}."
            if feature.has_missing:
                yield (
                    f"In {name!r}, {gaps} became the mean, {feature.mean:.6g}, with a term to mark "
                    "where."
                )

    def rare_classes(self, design: Design) -> Iterator[str]:
        counts, spellings = design.targets.class_rows, self.loaded.census.spellings
        rare = [(name, rows) for name, rows in zip(self.classes or (), counts) if rows < FOLDS]
        for name, rows in rare[:5] if counts.max(initial=0) >= 4 * FOLDS else ():
            first = spellings.get(self.target.name, {}).get(name)
            yield (
                f"The class {name!r} has only {counted(rows, 'row')}"
                f"{f' ({first[1]})' if first else ''}, too few to learn, which can spoil the "
                "cross-validated figures. If it is a slip, correct it or pass --drop-lines."
            )

    def _doubts(self, feature: Category) -> Iterator[str]:
        name, levels = feature.name, feature.levels
        words = [level for level in levels if not looks_like_number(level)]
        if 0 < len(words) < len(levels) - 1 and name not in self.loaded.chosen:
            place = self.loaded.census.spellings[name][words[0]][1]
            yield (
                f"{name!r} has numbers, but is read as labels because of {words[0]!r} ({place}). "
                "If it is a quantity, pass --na-values for such words, or --drop-lines."
            )
        if not self.options.fit_intercept:
            yield f"With no intercept, the effect of {name}={levels[0]} is fixed at zero."


def class_codes(target: Reading, classes: Sequence[str]) -> Array:
    labelled = target.kind == "category"
    return np.array(
        [code_of(name, target.keep_case) if labelled else float(name) for name in classes]
    )


def _number_classes(codes: Array, block: Block) -> Block:
    return replace(block, y=np.maximum(numbered(block.y, codes), 0).astype(np.float64))


def _complete_rows(columns: list[int], block: Block) -> Block:
    return replace(block, weight=block.weights * ~np.isnan(block.X[:, columns]).any(axis=1))


def _targets(block: Block) -> list[float]:
    return list(np.unique(block.y[block.weights > 0]).tolist())
