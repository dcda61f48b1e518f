"""`text(col)`: the words and pairs of words of free text, as TF-IDF."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block
from steepest.errors import InputError, listing
from steepest.formula.terms.base import Column, Oddity, Term
from steepest.formula.terms.penalised import Penalised
from steepest.formula.terms.pieces import Bag, Piece
from steepest.notes import Note
from steepest.reading.columns import Reader, TextReader
from steepest.reading.profile import ColumnProfile
from steepest.reading.spellings import Spellings

MAX_WORDS = 200_000


def _counter(**settings: Any) -> Any:
    """Make a counter of words and pairs of words.

    A saved model depends on these settings, so none is left to a default that could change.
    """
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(lowercase=True, token_pattern=r"\w\w+", ngram_range=(1, 2), **settings)


class Words(Penalised, tag="words", frozen=True):
    """A term for free text. Its `shares` are those of the training texts that have each word."""

    words: list[str]

    functions: ClassVar = {"text": ()}
    reads_text: ClassVar = True

    @classmethod
    def learn(cls, column: Column, profile: ColumnProfile) -> Term:
        texts, name = column.texts(), column.reader.name
        counter = _counter(min_df=2, max_features=MAX_WORDS, binary=True)
        try:
            shares = np.ravel(counter.fit_transform(texts).sum(axis=0)) / len(texts)
        except ValueError:
            raise InputError(
                f"No word of {name!r} is in two rows. Leave it out with --drop."
            ) from None
        return cls(
            name,
            False,
            column.spelt,
            False,
            shares.round(9).tolist(),
            counter.get_feature_names_out().tolist(),
        )

    @property
    def title(self) -> str:
        return f"text({self.spelt})"

    @property
    def slots(self) -> int:
        return 0

    def reader(self) -> Reader:
        return TextReader(self.name)

    @property
    def own_names(self) -> list[str]:
        return [f"{self.name}[{word}]" for word in self.words]

    def cells(self, parsed: Block, place: int) -> Array:
        assert parsed.text is not None
        return parsed.text[self.name]

    @cached_property
    def _counter(self) -> Any:
        return _counter(vocabulary=self.words, dtype=np.float64)

    @cached_property
    def _rarity(self) -> Array:
        return 1 - np.log(self.shares)

    def encode(self, values: Array) -> list[Piece]:
        X = sparse.csr_array(
            self._counter.transform(values) if len(values) else (0, len(self.words))
        )
        X.data = (1 + np.log(X.data)) * self._rarity[X.indices]
        X.data /= np.repeat(np.sqrt((X * X).sum(axis=1)), np.diff(X.indptr))
        return [Bag(X, len(self.words))]

    def shape(self, coefficients: Array) -> str:
        order = np.argsort(-coefficients, kind="stable")
        high, low = ([self.words[k] for k in end[:3]] for end in (order, order[::-1]))
        return f"up with {listing(high)}, down with {listing(low)}"

    def describe(self, column: Column, profile: ColumnProfile) -> Iterator[Note]:
        yield Note(
            f"{self.name!r} is free text, with {len(self.words):,} words and pairs of words that "
            "recur."
        )

    def oddities(self, values: Array, spellings: Spellings) -> Iterator[Oddity]:
        return iter(())

    @property
    def is_complete(self) -> bool:
        return (
            len(set(self.words)) == len(self.words) == len(self.shares) > 0 and min(self.shares) > 0
        )
