"""Scores new rows with a saved model, and counts how they differ from its training rows."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.threads import computing, thread_count
from steepest.errors import InputError, counted, listing, nearest
from steepest.families.metrics import Tally
from steepest.formula.terms.base import Oddity
from steepest.progress import announce
from steepest.reading.cells import looks_like_number
from steepest.reading.columns import DURATION, IF_LABELS, NumberReader, Reader, UnreadableCell
from steepest.reading.formats.part import Part, ReadOptions, listed
from steepest.reading.label_reader import LabelReader
from steepest.reading.labellings import Numbers, VersionTwo
from steepest.reading.parser import Parsed, Parser
from steepest.reading.spellings import usual_spellings
from steepest.reading.survey import Survey
from steepest.reading.table import Table, find, places_of
from steepest.sums import merged
from steepest.table.dataset import class_lookup
from steepest.table.estimability import in_empty_cells
from steepest.table.options import GapOptions, sorted_out
from steepest.table.scorer import Scorer
from steepest.table.stored.schema import Saved


class NewRows:
    """Rows for a saved model to score. `notes` is complete once all of them have been scored."""

    def __init__(
        self,
        saved: Saved,
        source: object,
        given: Mapping[str, Any],
        with_target: bool,
        keep: object = None,
        like: Parser | None = None,
        with_precision: bool = False,
        with_strata: bool = False,
    ) -> None:
        """Open the rows. Only those that meet the condition of `like` are read.

        `given` has the user's options. `with_precision` reads each row's weight, for its interval.
        """
        gaps, options = sorted_out(dict(given), GapOptions, ReadOptions)
        self.rule_for_gaps = gaps.missing or "impute"
        self.saved, self.with_strata = saved, with_strata or with_target
        self.scorer = Scorer(saved.encoder, saved.predictor, saved.effects)
        na_values = [*saved.na_values, *listed(options.na_values)]
        # A pipe can be opened only once, so a table that is already open is taken as it is.
        options = replace(options, na_values=na_values)
        self.table = source if isinstance(source, Table) else Table(source, options)
        if self.table.is_sparse != (saved.indices is not None):
            kind = "LIBSVM rows" if saved.indices else "a table with columns"
            raise InputError(f"This model was fitted to {kind}, and {self.table.name} is not that.")
        for part in self.table.parts:
            part.keep_as_numbers(_columns_of_numbers(saved))
            part.prefer_names(saved.columns)
        self.said = [note for part in self.table.parts for note in (*part.notes, *part.doubts)]
        for part in self.table.parts:
            self._name_columns(part)
        self.carried = self.table.columns(keep, "--keep")
        self.parser = self._parser(self._roles(with_target, with_precision), like)
        self._forget()

    def _forget(self) -> None:
        """Start the counts again, so that no row is counted twice."""
        self.oddities: dict[tuple[int, str], Oddity] = {}  # by the term's place, and the kind
        self.dropped: Counter[str] = Counter()
        self.rows = self.blank_rows = self.unknown_indices = self.unsettled = 0
        self.gaps: Counter[int] = Counter()  # by the place of each term that had some in training
        self.unseen: Counter[str] = Counter()  # rows, by fixed effect

    @property
    def has_target(self) -> bool:
        columns = self._columns_of([self.saved.target.name])
        return None not in places_of(columns, self.table.names)

    def _roles(self, with_target: bool, with_precision: bool) -> dict[str, Reader]:
        saved, names = self.saved, self.table.names
        roles = {"target": saved.target.reader()} if with_target else {}
        if with_target and saved.weight:
            if find(saved.weight, names) is None:
                self.said.append(f"There is no {saved.weight!r}, so every row counts the same.")
            else:
                roles["weight"] = NumberReader(saved.weight)
        if with_target and saved.trials:
            roles["trials"] = self._required(saved.trials, "trials", "Add it.")
        if with_target and saved.comparisons:
            times = saved.comparisons.times.items()
            roles |= {role: self._required(name, "times", "Add it.") for role, name in times}
        if with_precision:
            assert saved.weight
            cure = "An interval's width depends on it. Add it, with each new observation's weight."
            roles["weight"] = self._required(saved.weight, "weight", cure)
        if saved.offset:
            cure = "Add it. To leave the offset out, give values that make it 0."
            roles["offset"] = self._required(saved.offset, "offset", cure)
        if saved.exposure:
            cure = "Add it. For rates, give it the value 1 in every row."
            roles["exposure"] = self._required(saved.exposure, "exposure", cure)
        return roles

    def _required(self, name: str, role: str, cure: str) -> Reader:
        """Return the reader of a role's values, after making sure that every file has them."""
        for part, column in itertools.product(self.table.parts, self._columns_of([name])):
            if find(column, part.names) is None:
                raise InputError(
                    f"{part.name} has no column {column!r}, from which the model takes its {role}. "
                    f"{nearest(column, part.names, 'Its columns')} {cure}"
                )
        return NumberReader(name)

    def _features(self) -> list[Reader]:
        return [self.saved.with_own_gaps(term.reader()) for term in self.saved.features]

    def _parser(self, roles: dict[str, Reader], like: Parser | None) -> Parser:
        saved, where = self.saved, like.where if like else None
        features = self._features()
        needed = [
            *self._columns_of([reader.name for reader in (*features, *roles.values())]),
            *(where.columns if where else ()),
        ]
        known = [*(like.inputs if like else ()), *(column.reader() for column in saved.inputs)]
        inputs = list(
            {reader.name: reader for reader in known[::-1] if reader.name in needed}.values()
        )
        strata = saved.comparisons.strata if saved.comparisons and self.with_strata else []
        keys = {
            "absorbed": [effect.readers() for effect in saved.absorbed],
            "stratum": [[column.reader()] for column in strata],
        }
        parser = Parser(
            features,
            roles,
            saved.predictor.family,
            self.carried,
            computed=saved.expressions,
            inputs=inputs,
            where=where,
            keys={role: readers for role, readers in keys.items() if readers},
            drops_gaps=self.rule_for_gaps == "drop",
        )
        survey = Survey(
            self.table,
            list(dict.fromkeys(reader.name for reader in parser.column_readers))
            or self.table.names,
        )
        parser = parser.settled(survey, as_trained=True)
        self.said += survey.notes
        return parser

    def _columns_of(self, names: list[str]) -> list[str]:
        nodes = self.saved.expressions
        return list(
            dict.fromkeys(
                column
                for name in names
                for column in (nodes[name].columns if name in nodes else [name])
            )
        )

    def _name_columns(self, part: Part) -> None:
        """Decide whether a file has a header, and name its columns if it has none.

        They are then the training file's, with or without its target.
        """
        columns = self.saved.columns
        terms = self.saved.features
        top = part.first_row()
        needed = self._columns_of([term.name for term in terms])
        if None not in places_of(needed, top):
            part.read_first_row(as_header=True)
        elif all(find(cell, columns) is None for cell in top[:100]) and any(
            term.mentions(set(top)) for term in terms
        ):
            part.read_first_row(as_header=False)
        if part.has_header:
            return
        fitting = [
            columns,
            [name for name in columns if name not in self._columns_of([self.saved.target.name])],
        ]
        names = next((layout for layout in fitting if len(layout) == len(part.names)), None)
        if names is None:
            raise InputError(
                f"{part.name} has {counted(len(part.names), 'column')} and no header, but the "
                f"training file had {len(columns)}. Add a header with "
                f"{listing(needed)}."
            )
        if columns[0] != "column1":
            self.said.append(
                f"{part.name} has no header, so its columns are taken as {listing(names)}."
            )
        part.names = names

    def scored(self) -> Iterator[tuple[Parsed, Array]]:
        """Yield each chunk in order, with its scores. They are NaN where no rows settle them."""
        for parsed in self.parsed():
            with computing():
                scores = self.scorer.scores(parsed.block)
                usable = np.isfinite(scores).all(axis=1)
                if parsed.block.offset is not None:  # an exposure of 0 gives a prediction of 0
                    usable |= np.isneginf(parsed.block.offset)
                usable &= np.isfinite(self.scorer.predictor.family.predict(scores))
            if not usable.all():
                place = parsed.cells.place(int(usable.argmin()))
                raise InputError(f"{place} has values too large to predict from. Correct them.")
            if (is_unsettled := in_empty_cells(self.saved, parsed.block)).any():
                scores[is_unsettled] = np.nan
                self.unsettled += int(is_unsettled.sum())
            yield parsed, scores

    def parts(self, block: Block) -> dict[str, Array]:
        """Return the parts of the score by term or, with several scores, by class and term."""
        parts = self.scorer.parts(block)
        classes = self.saved.target.classes or []
        if len(self.saved.scores) == 1:
            return {title: part[:, 0] for title, part in parts.items()}
        return {
            f"{label}: {title}": part[:, k]
            for k, label in enumerate(classes)
            for title, part in parts.items()
        }

    def tally(self) -> Tally:
        family = self.scorer.predictor.family
        baseline = np.array(self.saved.target.baseline)
        tally: Tally | None = None
        for parsed, scores in self.scored():
            rows = parsed.block
            if not (is_known := ~np.isnan(scores[:, 0])).all():
                rows, scores = rows[is_known], scores[is_known]
            if len(rows):
                own = family.tally(scores, rows, baseline)
                tally = merged([tally, own])
        if not tally or not tally.weight:
            raise InputError(
                f"No row of {self.table.name} has a value for {self.saved.target.name!r}."
            )
        if family.is_relative and tally.metrics()["concordance"] is None:
            raise InputError(
                f"{self.table.name} has no row where {self.saved.target.name!r} is 1 beside "
                "another that it can be compared with, so the model cannot be judged on it."
            )
        return tally

    def parsed(self) -> Iterator[Parsed]:
        rows = 0
        self._forget()
        try:
            for part in self.table.parts:
                pending = 0  # blank rows count only once a real row follows them
                for parsed in self.parser.read(part, min(4, thread_count(None))):
                    if len(lines := parsed.cells.lines):
                        within = sum(line < lines[-1] for line in parsed.cells.blank)
                        self.blank_rows += pending + within
                        pending = -within
                    pending += len(parsed.cells.blank)
                    rows += len(parsed.block)
                    self._compare(parsed := self._by_rule_for_gaps(parsed))
                    announce("pass", f"Read {rows:,} rows")
                    yield replace(parsed, block=self._with_classes(parsed))
        except UnreadableCell as error:
            message = error.with_flags.replace(IF_LABELS, "")
            target = self.saved.target
            if target.classes and error.column == target.name:
                message += f" The model's classes are {listing(target.classes)}."
            raise InputError(message) from None
        self.table.require_unchanged()

    def every_line(self) -> Array:
        """Return `Block.line` for every row, including those that would be left out."""
        lines = [
            parsed.block.line
            for part in self.table.parts
            for parsed in Parser([]).read(part, threads=1)
        ]
        return np.concatenate([line for line in lines if line is not None])

    def _by_rule_for_gaps(self, parsed: Parsed) -> Parsed:
        if self.rule_for_gaps == "impute" or not parsed.counts.first_missing:
            return parsed
        if self.rule_for_gaps == "error":
            name, place = next(iter(parsed.counts.first_missing.items()))
            raise InputError(
                f"{place}, column {name!r} has no value. Fill it in, or pass --missing impute or "
                "drop."
            )
        kept = ~np.isnan(parsed.block.X.dense()[:, : len(self.saved.features)]).any(axis=1)
        self.dropped["with a missing value"] += int(np.count_nonzero(~kept))
        carried = [list(itertools.compress(cells, kept)) for cells in parsed.carried]
        return replace(
            parsed, block=parsed.block[kept], cells=parsed.cells.rows(kept), carried=carried
        )

    def _with_classes(self, parsed: Parsed) -> Block:
        target = self.parser.roles.get("target")
        classes = self.saved.target.classes
        block = parsed.block
        if not (target and classes):
            return block
        numbers = class_lookup(target, classes).places(block.y)
        if (numbers < 0).any():
            row = int(numbers.argmin())
            spelt = usual_spellings(parsed.counts.spellings.get(target.name, {}))
            label = spelt.get(block.y[row], f"{block.y[row]:.15g}")
            raise InputError(
                f"{parsed.cells.place(row)}: the target is {label!r}, which is not one of the "
                f"model's classes, {listing(classes)}. Correct it, or pass --na-values {label!r} "
                "to leave out such rows."
            )
        return replace(block, y=numbers.astype(np.float64))

    def _compare(self, parsed: Parsed) -> None:
        X = parsed.block.X
        self.dropped += parsed.counts.dropped
        self.rows += len(parsed.block)
        for j, term in enumerate(self.saved.features):
            if term.has_missing:
                self.gaps[j] += int(np.count_nonzero(np.isnan(X.column(j))))
        if self.saved.indices:
            kept = self.scorer.encoder.encode(parsed.block)
            self.unknown_indices += int(np.count_nonzero(X.values) - np.count_nonzero(kept.values))
        if effects := self.scorer.effects:
            for effect, places in zip(self.saved.absorbed, effects.places(parsed.block)):
                self.unseen[effect.name] += int(np.count_nonzero(places < 0))
        for j, term in enumerate(self.saved.features):
            for new in term.oddities(X.column(j), parsed.counts.spellings.get(term.name, {})):
                old = self.oddities.get((j, new.kind), Oddity(new.kind, 0))
                examples = tuple(dict.fromkeys(old.examples + new.examples))[:3]
                self.oddities[j, new.kind] = Oddity(new.kind, old.rows + new.rows, examples)

    def _wholly_empty(self) -> Iterator[str]:
        """A column that had some gaps in training has no other note for them, however many."""
        shares = {summary.name: summary.gaps / summary.rows for summary in self.saved.summaries}
        for j, gaps in self.gaps.items():
            name = self.saved.features[j].name
            if gaps == self.rows > 1 and shares.get(name, 0.5) ** self.rows < 1e-4:
                yield f"{name!r} is empty in all {self.rows:,} rows. Check what feeds it."

    @property
    def notes(self) -> list[str]:
        notes = [f"Left out {counted(count, 'row')} {why}." for why, count in self.dropped.items()]
        if self.unsettled:
            notes.append(
                f"There is no prediction for {counted(self.unsettled, 'row')}, whose levels no "
                "training row has together. Leave their interaction out of the formula to get one."
            )
        if self.unknown_indices:
            values = counted(self.unknown_indices, "value")
            notes.append(f"Ignored {values} at indices that training never saw.")
        terms = self.saved.features
        notes += [
            terms[j].describe_oddity(oddity)
            for (j, _), oddity in self.oddities.items()
            if oddity.rows
        ]
        notes += [
            f"The fixed effect {name!r} has a level with no estimate in {counted(rows, 'row')}, "
            "given the training rows' average effect."
            for name, rows in (+self.unseen).items()
        ]
        notes += self._wholly_empty()
        if self.blank_rows:
            notes.append(
                f"Passed over {counted(self.blank_rows, 'blank row')} between the others. Write NA "
                "in one that should count."
            )
        return list(dict.fromkeys([*self.said, *notes]))


def _columns_of_numbers(saved: Saved) -> set[str]:
    """Name the columns that held plain numbers in training, as values or as levels."""
    readers = [column.reader() for column in (saved.target, *saved.inputs, *saved.features)]
    readers += [reader for effect in saved.absorbed for reader in effect.readers()]
    readers += [own.reader() for own in saved.comparisons.strata] if saved.comparisons else []
    return {reader.name for reader in readers if _held_numbers(reader)}


def _held_numbers(reader: Reader) -> bool:
    if not isinstance(reader, LabelReader):
        return reader.holds_amounts and reader.unit != DURATION
    if isinstance(reader.labelling, VersionTwo):
        return all(map(looks_like_number, reader.levels))
    return isinstance(reader.labelling, Numbers)
