"""Gives each column its role, decides how to read it, and loads the rows."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from steepest.data.source import Source
from steepest.errors import InputError, counted, listing
from steepest.notes import Note
from steepest.reading.columns import (
    READERS,
    KeyReader,
    LabelReader,
    NumberReader,
    Reader,
    UnreadableCell,
)
from steepest.reading.parser import Counts, Parser
from steepest.reading.survey import Survey
from steepest.reading.table import Table, find, places_of
from steepest.tables.loader import Rows, load_locally
from steepest.tables.options import FitOptions

_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|key)|id[\W_].*|index|idx|#|no\.?|row([\W_]?(id|no|num|number))?)"
    r"|.*[a-z]I[dD]|Unnamed: \d+"
)
# A name that says that rows with the same value are measurements of one subject.
SUBJECT = re.compile(
    r"(?i:(.*[\W_])?(id|subj(ect)?|patient|person|participant|individual|respondent|user|customer"
    r"|client|household|student|child|animal|firm|company|speaker|player)([\W_]?(id|no|num|number))?)"
    r"|.*[a-z]I[dD]"
)


@dataclass(frozen=True)
class Roles:
    features: list[str]
    special: dict[str, str]  # the column that is the "target", and any with another role
    labels: list[str]  # those that the user said are labels
    chosen: set[str]  # those that the user asked for, which no rule of ours leaves out

    @classmethod
    def of(cls, table: Table, target: object, options: FitOptions) -> Roles:
        target = table.names[-1] if target is None else table.column(target, "--target")
        others = {
            role: table.column(given, f"--{role}")
            for role in ("weight", "exposure")
            if (given := getattr(options, role)) is not None
        }
        asked, dropped, labels = (
            table.columns(getattr(options, flag), f"--{flag}")
            for flag in ("features", "drop", "categorical")
        )
        if target in (*asked, *dropped, *others.values()):
            raise InputError(
                f"{target!r} is the target. Name it in no other role, or pass --target."
            )
        unwanted = {target, *others.values(), *dropped}
        features = [name for name in asked or table.names if name not in unwanted]
        special = {
            "target": target,
            **others,
            **_fold_columns(table, options, {target, *others.values(), *features}),
        }
        return cls(features, special, labels, {*asked, *labels})


def _fold_columns(table: Table, options: FitOptions, used: set[str]) -> dict[str, str]:
    """These may be features too."""
    if options.cv_group is not None:
        return {"group": table.column(options.cv_group, "--cv-group")}
    if options.cv_time is None:
        # An unused column that names a subject is read too, to check the folds against.
        unused = (name for name in table.names if name not in used and SUBJECT.fullmatch(name))
        return {"group": name} if options.cv and (name := next(unused, None)) else {}
    if options.cv_time == "order" and find("order", table.names) is None:
        return {}
    return {"time": table.column(options.cv_time, "--cv-time")}


@dataclass(frozen=True)
class Loaded:
    table: Table
    parser: Parser
    source: Source
    counts: Counts
    digest: int
    chosen: set[str]
    notes: list[Note]


def load_table(table: Table, target: object, options: FitOptions) -> Loaded:
    notes, roles = list(dict.fromkeys(_notes_on_files(table))), Roles.of(table, target, options)
    name = roles.special["target"]
    if target is None and not table.is_sparse:
        notes.append(f"The target is the last column, {name!r}. --target chooses another.")
    planner = _Planner(table, roles, options)
    parser, (source, counts, digest) = planner.load()
    table.require_unchanged()
    if not source.n_rows:
        empty = f"No row has a value for the target {name!r}. Choose another --target."
        if set(counts.dropped) - {"without a target"}:
            empty = f"Every row is {' or '.join(counts.dropped)}. Check the columns that you named."
        raise InputError(" ".join([empty, *table.parts[0].notes]))
    said = [Note(text) for text in notes + planner.notes + planner.survey.notes]
    said += [
        Note(f"Left out {c!r}: {why}.", columns=(c,), topic="left out")
        for c, why in planner.useless().items()
    ]
    said += [Note(text, topic="unread cells") for part in table.parts for text in part.doubts]
    if counts.blank:
        said.append(Note(f"Passed over {counted(counts.blank, 'blank row')}."))
    said += [Note(f"Dropped {counted(n, 'row')} {why}.") for why, n in counts.dropped.items()]
    return Loaded(table, parser, source, counts, digest, roles.chosen, said)


class _Planner:
    """Plans how to read each column from the first rows, and again if later rows disagree."""

    def __init__(self, table: Table, roles: Roles, options: FitOptions) -> None:
        self.table, self.roles, self.options = table, roles, options
        self.survey = Survey(table, [*roles.features, *roles.special.values()])
        if (
            options.cv_group is None
            and "group" in roles.special
            and self.survey.evidence[roles.special["group"]].kind not in READERS
        ):
            del roles.special["group"]  # it was only a guess, and it cannot be read
        self.family = options.recipe(options.model).family if options.model else None
        self.own_forms: dict[tuple[str, str], str] = {}
        self.notes: list[str] = []

    def load(self) -> tuple[Parser, Rows]:
        refused: list[tuple[Parser, str]] = []
        while True:
            parser = self._parser()
            for earlier, refusal in refused:
                if earlier == parser:  # the cell that could not be read has changed nothing
                    raise InputError(refusal)
            try:
                return parser, self._load(parser)
            except UnreadableCell as error:
                refused.append((parser, str(error)))
                self._learn_from(error, [*parser.features, *parser.roles.values()])

    def _load(self, parser: Parser) -> Rows:
        if not self.options.scheduler:
            return load_locally(self.table, parser, self.options)
        from steepest.tables.cluster import load_on_cluster

        return load_on_cluster(self.table, parser)

    def _learn_from(self, error: UnreadableCell, readers: list[Reader]) -> None:
        reader = next(each for each in readers if each.name == error.column)
        file, usual = key = error.cells.origin.rpartition(", ")[0], reader.form
        if key not in self.own_forms and (form := self.survey.own_form(reader, error.cells)):
            self.own_forms = self.own_forms | {key: form}
            self.notes.append(f"{file} is read with {form!r} where the others have {usual!r}.")
        else:
            self.survey.add(error.column, error.cells)

    def _parser(self) -> Parser:
        useless, target = self.useless(), self.roles.special["target"]
        used = [name for name in self.roles.features if name not in useless]
        if not used and not self.table.is_sparse:
            raise InputError(
                f"{self.table.name} has no column to learn from besides {target!r}. "
                "Check --separator, --features and --drop."
            )
        wanted = [
            *map(self._reader, used),
            *itertools.starmap(self._role_reader, self.roles.special.items()),
        ]
        readers = self.survey.readers(wanted)
        special = dict(zip(self.roles.special, readers[len(used) :]))
        keep_totals = self.options.keep_totals
        return Parser(readers[: len(used)], special, self.family, (), keep_totals, self.own_forms)

    def _role_reader(self, role: str, name: str) -> Reader:
        if role == "group":
            return KeyReader(name, keep_case=bool(self.options.keep_case))
        reader = self._reader(name) if role in ("target", "time") else NumberReader(name)
        if role == "time" and reader.holds_labels:
            raise InputError(
                f"--cv-time needs numbers or dates, but {name!r} is labels. Choose another column, "
                "or pass --cv-time order if the rows are in time order."
            )
        return reader

    def _reader(self, name: str) -> Reader:
        evidence = self.survey.evidence[name]
        reader = (
            LabelReader if name in self.roles.labels else READERS.get(evidence.kind, LabelReader)
        )
        return reader(name, unit=evidence.unit, keep_case=bool(self.options.keep_case))

    def useless(self) -> dict[str, str]:
        """The columns that need not be read at all, each with the reason."""
        names = (name for name in self.roles.features if name not in self.roles.chosen)
        return {name: why for name in names if (why := _why_useless(self.survey, name))}


def _notes_on_files(table: Table) -> Iterator[str]:
    first, seen = table.parts[0], set()
    for part in table.parts:
        yield from part.notes
        if part.name in seen and os.path.isfile(part.name):
            yield f"{part.name} is given more than once, so its rows count more than once."
        seen.add(part.name)
        if len(part.names) > len(first.names):
            shared = set(places_of(first.names, part.names))
            extra = [name for j, name in enumerate(part.names) if j not in shared]
            yield f"Left out {listing(extra)}: the first file, {first.name}, has no such column."
    if not first.has_header:
        yield "There is no header, so the columns are column1, column2... --header changes that."


def _why_useless(survey: Survey, name: str) -> str | None:
    """It goes by the first rows alone."""
    evidence = survey.evidence[name]
    if evidence.kind not in READERS:
        return "its cells are lists, records or bytes"
    if evidence.rows >= 1000 and evidence.distinct >= 0.995 * evidence.rows:
        return (
            f"{evidence.distinct:,} of its first {evidence.rows:,} values differ, as in an "
            "identifier or free text"
        )
    is_unnamed = survey.table.parts[0].has_header and name == "column1"
    if not (is_unnamed or _IDENTIFIER.fullmatch(name)):
        return None
    if not READERS[evidence.kind].holds_amounts or evidence.forms == [","]:
        return None
    try:
        values = NumberReader(name).read(survey.seen[name][0], 0)[0]
    except UnreadableCell:
        return None
    if len(values) > 2 and len(np.unique(values)) == len(values) and not (values % 1).any():
        return "it is an identifier, with a different number in each row (--features keeps it)"
    return None
