"""Gives each column its role, and loads the table into memory, onto disk or onto a cluster."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from steepest.data.block import Block
from steepest.data.source import Source
from steepest.data.spill import stored
from steepest.data.threads import thread_count
from steepest.errors import InputError, counted, listing
from steepest.progress import announce
from steepest.tables.coding import Census, Coder
from steepest.tables.options import FitOptions, budget_of
from steepest.tables.reading import Misfit, Reading
from steepest.tables.survey import Survey
from steepest.tables.table import Table, places_of

_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|key)|id[\W_].*|index|idx|#|no\.?|row([\W_]?(id|no|num|number))?)"
    r"|.*[a-z]I[dD]|Unnamed: \d+"
)


@dataclass(frozen=True)
class Loaded:
    source: Source
    coder: Coder
    census: Census
    chosen: set[str]  # the columns that the user asked for, which no rule of ours leaves out
    notes: list[str]
    digest: int  # of the rows, when there is a checkpoint to tell them apart for


def load_table(table: Table, target: object, options: FitOptions) -> Loaded:
    notes = list(dict.fromkeys(_notes_on_files(table)))
    target_name = table.names[-1] if target is None else table.column(target, "--target")
    if target is None and not table.is_sparse:
        notes.append(f"The target is the last column, {target_name!r}. --target chooses another.")
    weight = [] if options.weight is None else [table.column(options.weight, "--weight")]
    asked, dropped, labels = (
        table.columns(getattr(options, flag), f"--{flag}")
        for flag in ("features", "drop", "categorical")
    )
    if target_name in (*asked, *dropped, *weight):
        raise InputError(
            f"{target_name!r} is the target. Name it in no other role, or pass --target."
        )
    unwanted = {target_name, *weight, *dropped}
    names = [name for name in asked or table.names if name not in unwanted]
    survey = Survey(table, [*names, target_name, *weight])
    chosen = {*asked, *labels}
    own_forms: dict[tuple[str, str], str] = {}
    refused: list[tuple[Coder, str]] = []
    while True:
        left_out = {
            name: why for name in names if name not in chosen and (why := _useless(survey, name))
        }
        used = [name for name in names if name not in left_out]
        if not used and not table.is_sparse:
            raise InputError(
                f"{table.name} has no column to learn from besides {target_name!r}. "
                "Check --separator, --features and --drop."
            )
        readings = survey.readings(
            [
                Reading(
                    name,
                    _kind(survey, name, labels),
                    unit=survey.evidence[name].unit,
                    keep_case=options.keep_case,
                )
                for name in [*used, target_name]
            ]
            + [Reading(name, "number") for name in weight]
        )
        coder = replace(
            Coder.of(readings, len(used)), keep_totals=options.keep_totals, own_forms=own_forms
        )
        for earlier, refusal in refused:
            if earlier == coder:
                raise InputError(refusal)
        try:
            source, census, digest = _load(table, coder, options)
            break
        except Misfit as misfit:
            # Read again in the light of these cells, unless that leads where we have been.
            refused.append((coder, str(misfit)))
            reading = next(each for each in readings if each.name == misfit.column)
            key = misfit.cells.origin.rpartition(", ")[0], reading.form
            if key not in own_forms and (form := survey.own_form(reading, misfit.cells)):
                own_forms = own_forms | {key: form}
                notes.append(f"{key[0]} is read with {form!r} where the others have {key[1]!r}.")
            else:
                survey.add(misfit.column, misfit.cells)
    table.require_unchanged()
    notes += survey.notes + [f"Left out {name!r}: {why}." for name, why in left_out.items()]
    if census.blank:
        notes.append(f"Passed over {counted(census.blank, 'blank row')}.")
    if census.without_target:
        notes.append(f"Dropped {counted(census.without_target, 'row')} without a target.")
    if not source.n_rows:
        empty = f"No row has a value for the target {target_name!r}. Choose another --target."
        raise InputError(" ".join([empty, *table.parts[0].notes]))
    return Loaded(source, coder, census, chosen, notes, digest)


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


def _kind(survey: Survey, name: str, labels: list[str]) -> str:
    kind = survey.evidence[name].kind
    return "category" if name in labels or kind == "nested" else kind


def _useless(survey: Survey, name: str) -> str | None:
    """Why a column need not be read at all, if the first rows are enough to tell."""
    evidence, kept = survey.evidence[name], "--features keeps it"
    if evidence.kind == "nested":
        return "its cells are lists, records or bytes"
    if evidence.rows >= 1000 and evidence.distinct >= 0.995 * evidence.rows:
        return (
            f"{evidence.distinct:,} of its first {evidence.rows:,} values differ, as in an "
            "identifier or free text"
        )
    unnamed = survey.table.parts[0].has_header and name == "column1"
    if (
        evidence.kind != "number"
        or evidence.forms == [","]
        or not (unnamed or _IDENTIFIER.fullmatch(name))
    ):
        return None
    try:
        values = Reading(name, "number").read(survey.seen[name][0], 0)[0]
    except Misfit:
        return None
    whole = len(values) > 2 and len(np.unique(values)) == len(values) and not (values % 1).any()
    return f"it is an identifier, with a different number in each row ({kept})" if whole else None


def _load(table: Table, coder: Coder, options: FitOptions) -> tuple[Source, Census, int]:
    if options.scheduler:
        from steepest.tables.cluster import load_on_cluster

        return load_on_cluster(table, coder)
    census, digest, budget = Census(), 0, budget_of(options.memory)

    def blocks() -> Iterator[Block]:
        nonlocal digest
        threads = min(thread_count(None), max(1, budget >> 27))  # each holds a few chunks
        for part in table.parts:
            for coded in coder.read(part, threads):
                census.include(coded.census)
                digest = digest_of(coded.block, digest) if options.checkpoint else 0
                assert census.profile
                announce("pass", f"Read {census.profile.rows:,} rows")
                yield coded.block

    return stored(blocks(), budget), census, digest


def digest_of(block: Block, digest: int = 0) -> int:
    X = block.X
    for array in (
        block.y,
        block.weights,
        *([X] if isinstance(X, np.ndarray) else [X.data, X.indices, X.indptr]),
    ):
        digest = zlib.crc32(np.ascontiguousarray(array).data, digest)
    return digest
