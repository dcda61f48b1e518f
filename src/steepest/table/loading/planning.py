"""Decides how to read each column, and loads the rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.keys import Numbering
from steepest.data.naming import names_identifier, names_subject
from steepest.data.source import Source
from steepest.errors import InputError, counted, listing
from steepest.formula.terms import CALLED
from steepest.formula.terms.category import levels_asked_for
from steepest.formula.terms.curve import Curve
from steepest.formula.terms.indexed import BY
from steepest.inference.clusters import key_in
from steepest.notes import Note
from steepest.reading.bands import Bands, outermost_bands
from steepest.reading.columns import (
    AS_WRITTEN,
    ClockReader,
    DateReader,
    NumberReader,
    Reader,
    TextReader,
    UnreadableCell,
)
from steepest.reading.expressions import is_test
from steepest.reading.label_reader import READERS, LabelReader
from steepest.reading.parser import Parser
from steepest.reading.rows import Counts
from steepest.reading.survey import Survey
from steepest.reading.syntax import Node
from steepest.reading.table import Table, places_of
from steepest.table.loading.absent_labels import absent_labels
from steepest.table.loading.events import conditioning, event_value
from steepest.table.loading.guesses import likely_groups, likely_time, named_as_codes
from steepest.table.loading.labellings import Labellings
from steepest.table.loading.leaving_out import leaving_out
from steepest.table.loading.loader import Rows, load_locally
from steepest.table.loading.roles import Feature, Roles
from steepest.table.loading.summarising import TrainingRows, settle_expressions
from steepest.table.options import FitOptions

_MOST_GROUPS = 4  # columns by which the rows may be alike
_SEASONS = {"yday": False, "weekday": True, "hour": False}  # and whether each is labels


@dataclass(frozen=True)
class Loaded:
    """A table whose rows have been parsed, with the plan by which they were read."""

    table: Table
    parser: Parser
    source: Source
    counts: Counts
    digest: int
    roles: Roles
    features: dict[int, Feature]  # those that were read, by their places in `roles.features`
    survey: Survey
    labellings: Labellings
    numbering: Numbering
    notes: list[Note]
    target: object  # as the user gave it
    coded: list[str]  # the columns of numbers whose names made them labels
    has_summaries: bool  # whether an expression learnt from the rows, as `mean(x)` does
    training: TrainingRows | None  # the rows that it learnt from, if not simply all

    @property
    def level_numbers(self) -> list[range]:
        """Return the numbers that the levels of each fixed effect have in `Block.absorbed`."""
        return self.numbering.spans("absorbed")

    @property
    def groups(self) -> dict[str, Callable[[Block], Array]]:
        """Return the keys of each column by which the rows may be alike, the likeliest first."""
        if named := self.parser.roles.get("group"):
            return {named.name: attrgetter("group")}
        readers = enumerate(self.parser.likely_groups)
        return {reader.name: partial(key_in, "likely_groups", k) for k, reader in readers}


def load_table(
    table: Table,
    target: object,
    options: FitOptions,
    is_untyped: bool,
    labels: Sequence[str] = (),
    training: TrainingRows | None = None,
) -> Loaded:
    """Plan how to read a table, and read it.

    `is_untyped` reads labels as the checkpoints of version 2 did. `labels` are columns of numbers
    that an earlier fit showed to be codes.
    """
    roles = Roles(table, target, options)
    notes = list(dict.fromkeys(_notes_on_files(table)))
    name = roles.special["target"]
    if target is None and not table.is_sparse and not roles.formula:
        notes.append(f"The target is the last column, {name!r}. --target chooses another.")
    planner = _Planner(table, roles, options, is_untyped, labels)
    has_summaries = settle_expressions(roles, planner.read, training)
    parser, (source, counts, digest) = planner.load(planner.whole_parser)
    # The rows may show that they are matched sets, or that the events are not marked by a 1.
    if matched := None if is_untyped else conditioning(roles, options, source, counts):
        roles.condition_on_effect()
        planner = _Planner(table, roles, options, is_untyped, labels)
        parser, (source, counts, digest) = planner.load(planner.whole_parser)
    if source.n_rows and (
        event := event_value(roles, parser.roles["target"], counts, planner.labellings)
    ):
        roles.mark_events(event)
        planner = _Planner(table, roles, options, is_untyped, labels)
        parser, (source, counts, digest) = planner.load(planner.whole_parser)
    table.require_unchanged()
    absent = list(absent_labels(parser, counts))
    if not source.n_rows:
        empty = f"No row has a value for the target {name!r}. Choose another --target."
        if set(counts.dropped) - {"without a target"}:
            empty = f"Every row is {' or '.join(counts.dropped)}. Check the columns that you named."
        raise InputError(" ".join([empty, *(note.cause for note in absent), *table.parts[0].notes]))
    said = [Note(text) for text in notes + planner.notes + planner.survey.notes]
    said += dict.fromkeys(filter(None, [matched, *absent]))
    said += planner.useless().values()
    said += [Note(text, topic="unread cells") for part in table.parts for text in part.doubts]
    if counts.blank:
        said.append(Note(f"Passed over {counted(counts.blank, 'blank row')}."))
    said += [Note(f"Dropped {counted(n, 'row')} {why}.") for why, n in counts.dropped.items()]
    numbering = Numbering({role: [own.keys for own in keys] for role, keys in counts.keys.items()})
    source = source.map(numbering).computed() if parser.keys else source
    return Loaded(
        table=table,
        parser=parser,
        source=source,
        counts=counts,
        digest=digest,
        roles=roles,
        features=planner.used(),
        survey=planner.survey,
        labellings=planner.labellings,
        numbering=numbering,
        notes=said,
        target=target,
        coded=planner.coded,
        has_summaries=has_summaries,
        training=training,
    )


class _Planner:
    """Plans how to read each column from the first rows, and again if later rows disagree."""

    def __init__(
        self,
        table: Table,
        roles: Roles,
        options: FitOptions,
        is_untyped: bool,
        labels: Sequence[str],
    ) -> None:
        self.table, self.roles, self.options = table, roles, options
        self.survey = Survey(table, roles.columns)
        self.survey.unquoted = roles.only_tested
        self.labellings = Labellings(self.survey, roles, options, is_untyped)
        self.coded = [] if is_untyped else named_as_codes(self.survey, roles)
        roles.read_as_labels([*self.coded, *labels])
        if "trials" in roles.special and not self._has_fractions(roles.special["target"]):
            roles.count_successes()
        for feature in [
            feature
            for feature in roles.features
            if feature.is_automatic and feature.name in self.survey.evidence
        ]:
            if self.survey.evidence[feature.name].kind == DateReader.kind and not feature.is_label:
                roles.add_seasons(feature.name, _SEASONS)
        model = "binomial" if "trials" in roles.special else roles.model or options.model
        self.family = options.recipe(model).family if model else None
        self.own_forms: dict[tuple[str, str], str] = {}
        self.notes: list[str] = []

    def read(self, nodes: Sequence[Node], where: Node | None, weight: str | None) -> Source:
        """Read just these expressions, in the rows that meet a condition."""
        computed = {f"I({node})" if node.kind == "name" else str(node): node for node in nodes}
        used = [name for node in (*nodes, *filter(None, [where])) for name in node.columns]

        def parser() -> Parser:
            return Parser(
                list(map(NumberReader, computed)),
                {"weight": NumberReader(weight)} if weight else {},
                own_forms=self.own_forms,
                computed=computed,
                inputs=list(map(self._reader, dict.fromkeys(used))),
                where=where,
                drops_gaps=self.options.rule_for_gaps == "drop",
            ).settled(self.survey)

        return self.load(parser)[1][0]

    def load(self, plan: Callable[[], Parser]) -> tuple[Parser, Rows]:
        refused: list[tuple[Parser, str]] = []
        while True:
            parser = plan()
            for earlier, refusal in refused:
                if earlier == parser:  # the cell that could not be read has changed nothing
                    raise InputError(refusal)
            try:
                rows = self._load(parser)
            except UnreadableCell as error:
                refused.append((parser, error.with_flags))
                self._learn_from(error, parser.column_readers)
                continue
            if self.labellings.hold_for(rows[1]):
                return parser, rows
            del rows  # so that two copies of the table are never held

    def _load(self, parser: Parser) -> Rows:
        if not (self.options.scheduler or any(part.is_on_cluster for part in self.table.parts)):
            return load_locally(self.table, parser, self.options)
        from steepest.table.loading.cluster import load_on_cluster

        return load_on_cluster(self.table, parser, bool(self.options.checkpoint))

    def _learn_from(self, error: UnreadableCell, readers: list[Reader]) -> None:
        reader = next(candidate for candidate in readers if candidate.name == error.column)
        file, usual = key = error.cells.origin.rpartition(", ")[0], reader.form
        if key not in self.own_forms and (form := self.survey.own_form(reader, error.cells)):
            self.own_forms = self.own_forms | {key: form}
            self.notes.append(f"{file} is read with {form!r} where the others have {usual!r}.")
        else:
            self.survey.add(error.column, error.cells)

    def _has_fractions(self, name: str) -> bool:
        """Return whether a column holds proportions, going by the first rows.

        A column of successes has only whole numbers.
        """
        if name in self.roles.computed:
            return self.roles.computed[name].is_operator("/") or self.roles.computed[name].is_call(
                "I"
            )
        (reader,) = self.survey.readers([NumberReader(name)])
        return bool((reader.read(self.survey.seen[name][0], 0)[0] % 1 > 0).any())

    def used(self) -> dict[int, Feature]:
        useless = self.useless()
        return {
            k: feature
            for k, feature in enumerate(self.roles.features)
            if feature.is_chosen or feature.name not in useless
        }

    def whole_parser(self) -> Parser:
        roles, used = self.roles, list(self.used().values())
        if not used and not self.table.is_sparse and not roles.formula:
            raise InputError(
                f"{self.table.name} has no column to learn from besides "
                f"{roles.special['target']!r}. Check --separator, --features and --drop."
            )
        inputs = [self._reader(name) for name in roles.inputs]
        features = [self._feature_reader(feature) for feature in used]
        # The inputs of a computed feature are kept too, so that their effects can be worked out.
        needed = {
            name
            for feature in used
            if feature.name in roles.computed
            for name in roles.computed[feature.name].columns
        }
        features += [
            reader for reader in inputs if reader.name in needed and reader not in features
        ]
        features += [
            ClockReader(reader.name)
            for reader in inputs
            if isinstance(reader, DateReader)
            and reader.zone == AS_WRITTEN
            and reader.name in needed
        ]
        curves = [
            j
            for j, feature in enumerate(used)
            if feature.call and issubclass(CALLED[feature.call.function], Curve)
        ]
        special = {role: self._role_reader(role, name) for role, name in roles.special.items()}
        groups = list(filter(self._needs_own_keys, likely_groups(self.survey, roles)))
        if time := likely_time(self.survey, roles):
            special["time"] = time
        keys = {
            role: [[self._key_reader(name) for name in key] for key in role_keys]
            for role, role_keys in (
                ("absorbed", roles.absorbed),
                ("cluster", [[name] for name in roles.clusters]),
                ("stratum", [[name] for name in roles.outcome.strata]),
            )
            if role_keys
        }
        parser = Parser(
            features,
            special,
            self.family,
            keep_totals=self.options.keep_totals,
            own_forms=self.own_forms,
            computed=roles.computed,
            inputs=inputs,
            where=roles.where,
            keys=keys,
            likely_groups=list(map(self._key_reader, groups[:_MOST_GROUPS])),
            curves=() if self.labellings.is_untyped else curves,
            drops_gaps=self.options.rule_for_gaps == "drop",
            needs_time="time" in roles.special,
        )
        return parser.settled(self.survey)

    def _needs_own_keys(self, name: str) -> bool:
        """A column of labels that stays a feature already says which rows share a level."""
        features = [feature for feature in self.roles.features if feature.name == name]
        is_label = any(self._feature_reader(feature).holds_labels for feature in features)
        return not is_label or (
            names_subject(name) and (self.options.auto or not self.roles.formula)
        )

    def _key_reader(self, name: str) -> Reader:
        return LabelReader(name, labelling=self.labellings.of(name, is_key=True), is_key=True)

    def _role_reader(self, role: str, name: str) -> Reader:
        if role == "group":
            return self._key_reader(name)
        if role in ("start", "stop") and self._reader(name).kind == DateReader.kind:
            raise InputError(
                f"Surv() needs times that have elapsed, and {name!r} is dates. Subtract the date "
                "from which they count, as in Surv(left - joined, event)."
            )
        if role not in ("target", "time"):
            return NumberReader(name)
        reader = self._reader(name, role == "target" and name in self.roles.labels)
        if role == "time" or (self.family and not self.family.classifies):
            reader = self._as_quantity(reader)
        if role == "time" and reader.holds_labels:
            raise InputError(
                f"--cv-time needs numbers or dates, but {name!r} is labels. Choose another column, "
                "or pass --cv-time order if the rows are in time order."
            )
        return reader

    def _is_text(self, feature: Feature) -> bool:
        if feature.call and CALLED[feature.call.function].reads_text:
            if feature.name in self.roles.computed:
                raise InputError(f"{feature.call.written} needs a column's name.")
            return True
        evidence = self.survey.evidence.get(feature.name)
        return bool(
            feature.is_automatic and not feature.is_label and evidence and evidence.is_free_text
        )

    def _feature_reader(self, feature: Feature) -> Reader:
        if self._is_text(feature):
            return TextReader(feature.name)
        reader = self._reader(feature.name, feature.is_label)
        call = feature.call
        if isinstance(reader, LabelReader) and (levels := levels_asked_for(call)) is not None:
            return replace(reader, labelling=reader.labelling.with_only(levels))
        if not call or feature.is_label or call.function in ("s", BY):
            return reader
        reader = self._as_quantity(reader)
        if reader.holds_labels and not CALLED[call.function].takes_labels:
            raise InputError(
                f"{call.written} needs numbers, but {feature.name!r} is labels. If it has "
                "words among its numbers, pass --na-values."
            )
        return reader

    def _reader(self, name: str, is_label: bool = False) -> Reader:
        if node := self.roles.computed.get(name):
            if bands := outermost_bands(node):
                return self._band_reader(name, bands, is_label)
            return LabelReader(name) if is_label or is_test(node) else NumberReader(name)
        evidence = self.survey.evidence[name]
        is_label = is_label or name in self.roles.labels
        if is_label or self._is_labelled(name) or evidence.kind not in ("number", "date"):
            return LabelReader(name, labelling=self.labellings.of(name))
        if evidence.version and not self.table.options.decimal:
            raise InputError(
                f"{name!r} has both {evidence.version[:-1]!r} and {evidence.version!r}, which are "
                f"one number but two versions. Pass --categorical {name!r} if they are labels, or "
                "--decimal . if they are numbers."
            )
        if evidence.kind == DateReader.kind:
            return DateReader(name, zone=evidence.zone)
        return NumberReader(name, unit=evidence.unit)

    def _band_reader(self, name: str, bands: Bands, is_label: bool) -> Reader:
        column = bands.inner.bare
        if column.kind == "name" and self.survey.evidence[column.value].kind == DateReader.kind:
            raise InputError(
                f"{name} needs numbers, but {column.value!r} is dates. Cut year({column}), or "
                f"write factor(year({column}))."
            )
        is_label = is_label or bool(bands.labels)
        return LabelReader(name, labelling=bands.labelling) if is_label else NumberReader(name)

    def _is_labelled(self, name: str) -> bool:
        return name in self.table.parts[0].labelled_names

    def _as_quantity(self, reader: Reader) -> Reader:
        """Read booleans and labelled codes as numbers, for a place where only a number will do."""
        is_coded = isinstance(reader, LabelReader) and (
            reader.labelling.counts_as_number or reader.name in self.roles.computed
        )
        return (
            NumberReader(reader.name)
            if is_coded and reader.name not in self.roles.labels
            else reader
        )

    def useless(self) -> dict[str, Note]:
        """Return the columns that need not be read at all, each with a note that says why."""
        names = (
            feature.name
            for feature in self.roles.features
            if not (feature.is_chosen or self._is_text(feature))
        )
        return {name: why for name in names if (why := _why_useless(self.survey, name))}


def _notes_on_files(table: Table) -> Iterator[str]:
    first, seen = table.parts[0], set()
    for part in table.parts:
        yield from part.notes
        if part.name in seen and part.name in table.short_names.values():
            yield f"{part.name} is given more than once, so its rows count more than once."
        seen.add(part.name)
        if len(part.names) > len(first.names):
            shared = set(places_of(first.names, part.names))
            extra = [name for j, name in enumerate(part.names) if j not in shared]
            yield f"Left out {listing(extra)}: the first file, {first.name}, has no such column."
    if not first.has_header:
        yield "There is no header, so the columns are column1, column2... --header changes that."


def _why_useless(survey: Survey, name: str) -> Note | None:
    """Return why a column need not be read, or None. This goes by the first rows alone."""
    evidence = survey.evidence[name]
    if evidence.kind not in READERS:
        cause = f"Left out {name!r}: its cells are lists, records or bytes."
        return Note(cause, columns=(name,), topic="left out")
    if evidence.rows >= 1000 and evidence.distinct >= 0.995 * evidence.rows:
        why = f"{evidence.distinct:,} of its first {evidence.rows:,} values differ"
        return leaving_out(name, f"{why}, as in an identifier or free text", "categorical")
    is_unnamed = survey.table.parts[0].has_header and name == "column1"
    if not (is_unnamed or names_identifier(name)):
        return None
    if name in survey.table.parts[0].labelled_names:
        return None
    if not READERS[evidence.kind].holds_amounts or evidence.forms == [","]:
        return None
    try:
        values = NumberReader(name).read(survey.seen[name][0], 0)[0]
    except UnreadableCell:
        return None
    if len(values) > 2 and len(np.unique(values)) == len(values) and not (values % 1).any():
        why = "it is an identifier, with a different number in each row"
        return leaving_out(name, why, "numeric")
    return None
