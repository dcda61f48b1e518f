"""How the columns of a table become the terms of a model. It is learnt at fit, and saved."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block, Matrix, csr_view
from steepest.data.source import Source
from steepest.tables.formats.part import distinct
from steepest.tables.profile import Profile
from steepest.tables.reading import Reading, Spellings
from steepest.tables.values import code_of, number_in

MISSING = "(missing)"


class _Feature(msgspec.Struct, frozen=True, tag_field="kind", forbid_unknown_fields=True):
    name: str
    has_missing: bool  # whether a term marks the rows that lack a value


class Number(_Feature, tag="number", frozen=True):
    mean: float  # what a missing value becomes
    low: float
    high: float
    form: str
    unit: str

    @property
    def own_terms(self) -> list[str]:
        return [self.name] * (self.low < self.high)


class Date(Number, tag="date", frozen=True):
    """In days since 1970-01-01."""


class Category(_Feature, tag="category", frozen=True):
    levels: list[str]  # the first is the baseline, and has no term

    @property
    def own_terms(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels[1:]]


Feature = Number | Date | Category


def in_order(labels: Sequence[str], key: Callable[[str], str] = str) -> list[str]:
    """Sorted: by value if they are all numbers, and otherwise by `key`."""
    values = [number_in(label, ".") for label in labels]
    keys: Any = map(key, labels) if None in values else values
    return [label for _, label in sorted(zip(keys, labels))]


def usual_spellings(spellings: Spellings, keep_case: bool) -> dict[float, str]:
    """The commonest label with each code."""
    ranked = sorted(sorted(spellings, reverse=True), key=lambda label: spellings[label][0])
    return {code_of(label, keep_case): label for label in ranked}


def numbered(codes: Array, known: Array) -> Array:
    """Each code's place in `known`, or −1."""
    order = np.argsort(known)
    places = order[np.minimum(np.searchsorted(known, codes, sorter=order), len(known) - 1)]
    return np.where(known[places] == codes, places, -1)


@dataclass(frozen=True)
class Encoding:
    """Called on a coded block, it gives the block of terms."""

    features: list[Feature]
    places: list[int]  # of each feature among the coded columns
    keep_case: bool = False
    indices: list[int] | None = None  # for sparse rows: the index behind each term
    is_complete: bool = False  # whether no coded value is missing, which spares looking

    @classmethod
    def learn(
        cls,
        readings: Mapping[int, Reading],
        labels: Mapping[int, Mapping[float, str]],
        profile: Profile,
        keep_case: bool,
    ) -> Encoding:
        """Columns that are empty or constant in these rows are left out."""
        features: dict[int, Feature] = {}
        for j, reading in readings.items():
            gaps = bool(profile.missing[j])
            if profile.missing[j] == profile.rows or not (gaps or profile.low[j] < profile.high[j]):
                continue
            if reading.kind == "category":
                levels = in_order([labels[j][code] for code in profile.levels[j].tolist()])
                features[j] = Category(reading.name, gaps, levels)
            else:
                ends = profile.total[j] / profile.weight[j], profile.low[j], profile.high[j]
                mean, low, high = map(float, ends)
                kind = Date if reading.kind == "date" else Number
                features[j] = kind(reading.name, gaps, mean, low, high, reading.form, reading.unit)
        indices = None if readings else profile.used.tolist()
        return cls(list(features.values()), list(features), keep_case, indices)

    @cached_property
    def groups(self) -> list[Array]:
        """The terms of each feature."""
        if self.indices is not None:
            return list(np.arange(len(self.indices))[:, None])
        ends = np.cumsum([len(each.own_terms) + each.has_missing for each in self.features])
        return np.split(np.arange(ends[-1]), ends[:-1])

    @cached_property
    def terms(self) -> list[str]:
        if self.indices is not None:
            return [f"column{index}" for index in self.indices]
        each = (f.own_terms + [f"{f.name}={MISSING}"] * f.has_missing for f in self.features)
        return distinct([term for terms in each for term in terms], taken=["intercept"])

    @cached_property
    def codes(self) -> dict[str, Array]:
        categories = (each for each in self.features if isinstance(each, Category))
        return {
            c.name: np.array([code_of(v, self.keep_case) for v in c.levels]) for c in categories
        }

    @cached_property
    def _index_array(self) -> Array:
        return np.array(self.indices)

    @property
    def is_sparse(self) -> bool:
        return self.indices is not None or len(self.terms) > max(200, 8 * len(self.features))

    def only(self, kept: Sequence[int]) -> Encoding:
        if self.indices is not None:
            return replace(self, indices=[self.indices[k] for k in kept])
        features, places = [self.features[k] for k in kept], [self.places[k] for k in kept]
        return replace(self, features=features, places=places)

    def applied_to(self, source: Source) -> Source:
        size = None if self.indices is not None or not self.is_sparse else len(self.features)
        return source.map(self, len(self.terms), size, self.is_sparse)

    def __call__(self, block: Block) -> Block:
        X = block.X
        if self.indices is not None:
            return replace(block, X=self._renumbered(X))
        if self.is_complete and not self.codes:
            return block if len(self.places) == X.shape[1] else replace(block, X=X[:, self.places])
        terms, values = [], []  # for each stored value: its term, or −1 for none
        for feature, place, group in zip(self.features, self.places, self.groups):
            column = X[:, place]
            gaps = np.isnan(column)
            if isinstance(feature, Category):
                level = numbered(column, self.codes[feature.name])
                terms.append(np.where(level > 0, group[0] + level - 1, -1))
                values.append(np.ones(len(X)))
            elif feature.own_terms:
                terms.append(np.full(len(X), group[0]))
                values.append(np.where(gaps, feature.mean, column))
            if feature.has_missing:
                terms.append(np.where(gaps, group[-1], -1))
                values.append(np.ones(len(X)))
        columns, entries, width = np.array(terms).T, np.array(values).T, len(self.terms)
        stored = columns >= 0
        starts = np.append(0, stored.sum(axis=1).cumsum())
        rows = csr_view(entries[stored], columns[stored].astype(np.int32), starts, width)
        return replace(block, X=rows if self.is_sparse else rows.toarray())

    def _renumbered(self, X: Matrix) -> Matrix:
        known = self._index_array
        if known[-1] <= 4 * len(X.indices):  # a table is quicker than a search, if it is small
            table = np.full(known[-1] + 2, -1, np.int32)
            table[known] = np.arange(len(known))
            columns = table.take(X.indices, mode="clip")
        else:
            columns = numbered(X.indices, known).astype(np.int32)
        if (stored := columns >= 0).all():
            return csr_view(X.data, columns, X.indptr, len(known))
        starts = np.append(0, stored.cumsum())[X.indptr]
        return sparse.csr_array((X.data[stored], columns[stored], starts), (X.shape[0], len(known)))
