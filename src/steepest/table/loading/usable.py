"""Finds the columns that a fit can use, and notes why any other is left out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from steepest.data.naming import names_codes
from steepest.errors import InputError, counted
from steepest.formula.terms.base import Call, Column
from steepest.notes import Note
from steepest.reading.cells import looks_like_number
from steepest.reading.columns import Reader
from steepest.reading.label_reader import LabelReader
from steepest.reading.profile import MAX_LEVELS, MAX_SPARSE_COLUMNS, Profile
from steepest.reading.spellings import Spellings, usual_spellings, without_gaps
from steepest.reading.syntax import quoted
from steepest.table.loading.leaving_out import leaving_out
from steepest.table.loading.planning import Loaded
from steepest.table.loading.roles import Feature


class UsableColumns:
    def __init__(self, loaded: Loaded, profile: Profile, notes: list[Note]) -> None:
        """Choose the usable columns, and add each decision to `notes`."""
        self.loaded, self.counts, self.profile, self.notes = loaded, loaded.counts, profile, notes
        self.columns = [self._column(*usable) for usable in list(self._usable())]

    def _usable(self) -> Iterator[tuple[int, Reader, Feature]]:
        if len(self.profile.used) > MAX_SPARSE_COLUMNS:
            raise InputError(
                f"The rows use over {MAX_SPARSE_COLUMNS:,} indices, which is the limit. Hash them "
                "into fewer."
            )
        for j, (reader, feature) in enumerate(
            zip(self.loaded.parser.features, self.loaded.features.values())
        ):
            name, column = reader.name, self.profile.column(j)
            present = self.counts.too_many_levels.get(name, column.rows - column.missing)
            levels = len(column.levels)
            most = 0.9 if feature.is_automatic else 0.5  # shrinking makes rare levels safe
            is_unique = levels == present > 2 or levels > max(20, most * present)
            is_unique |= levels >= 8 and levels > max(most, 0.75) * present
            if not present:
                self._leave_out(name, f"it is empty in all {column.rows:,} rows.")
            elif is_unique and not feature.is_chosen:
                why = f"it has {levels:,} different values in {present:,} rows"
                why += ", like an identifier or free text"
                self.notes.append(leaving_out(name, why, "categorical"))
            elif name in self.counts.too_many_levels:
                raise InputError(
                    f"{name!r} has over {MAX_LEVELS:,} levels, which is the limit. Leave it out "
                    "with --drop, or absorb it as a fixed effect, as in 'y ~ x | column'."
                )
            else:
                yield j, reader, feature

    def _leave_out(self, name: str, why: str) -> None:
        self.notes.append(Note(f"Left out {name!r}: {why}", columns=(name,), topic="left out"))

    def _column(self, place: int, reader: Reader, feature: Feature) -> Column:
        spellings = self.counts.spellings.get(reader.name, {}) if reader.holds_labels else {}
        labels = self.labels(reader) if reader.holds_labels else {}
        if isinstance(reader, LabelReader) and reader.labelling.is_text and not feature.is_label:
            _require_no_stray_words(reader.name, list(labels.values()), spellings)
        spelt = reader.name if reader.name in self.loaded.roles.computed else quoted(reader.name)
        call = Call(f"s({spelt})", "s", {}) if feature.is_automatic else feature.call
        return Column(
            reader,
            place,
            spellings,
            labels,
            feature.is_chosen,
            call,
            self.in_order(reader, labels.values()),
            self.counts.set_aside.get(reader.name, ()),
            spelt=spelt,
            is_told_labels=feature.is_label,
            is_automatic=feature.is_automatic,
        )

    def in_order(
        self, reader: Reader, levels: Iterable[str], key: Callable[[str], str] = str
    ) -> list[str]:
        if not isinstance(reader, LabelReader):
            return sorted(levels, key=float)
        return self.loaded.labellings.in_order(reader.name, reader.labelling, levels, key)

    def labels(self, reader: Reader) -> dict[float, str]:
        """Return the usual spelling of each code, and note any that were merged into it."""
        spellings = without_gaps(self.counts.spellings.get(reader.name, {}))
        usual = usual_spellings(spellings)
        if odd := [name for name, spelling in spellings.items() if usual[spelling.code] != name]:
            rows, first = (
                counted(sum(spellings[name].rows for name in odd), "row"),
                spellings[odd[0]],
            )
            is_text = isinstance(reader, LabelReader) and reader.labelling.is_text
            how = "letter case or a final full stop" if is_text else "how they are written"
            cause = (
                f"In {reader.name!r}, levels that differ only in {how} are one ({rows}): "
                f"{odd[0]!r} ({first.first}) is read as {usual[first.code]!r}."
            )
            cure = "--keep-case keeps them apart." if is_text else ""
            self.notes.append(Note(cause, cure, columns=(reader.name,), topic="spellings"))
        return usual


def _require_no_stray_words(name: str, levels: list[str], spellings: Spellings) -> None:
    """Stop at a few words among many numbers, where labels and a quantity give different fits."""
    words = [level for level in levels if not looks_like_number(level)]
    if words and len(levels) - len(words) >= max(15, 4 * len(words)) and not names_codes(name):
        raise InputError(
            f"{name!r} has numbers, but also words such as {words[0]!r} "
            f"({spellings[words[0]].first}). If it is a quantity, pass --na-values for such words, "
            f"or --drop-lines. If it is labels, pass --categorical {name!r}."
        )
