"""Decides from a column's cells whether it holds numbers, dates or labels, and in what form."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steepest.errors import InputError, listing
from steepest.reading.arrays import ZERO
from steepest.reading.cells import (
    DATE_FORMATS,
    days_in,
    is_iso,
    is_missing,
    looks_like_date,
    moment_in,
    number_in,
    signs_in,
    span_in,
    unflagged,
)
from steepest.reading.columns import (
    AS_WRITTEN,
    DURATION,
    Reader,
    distinct_texts,
    plain_numbers,
    stored_kind,
)
from steepest.reading.formats.part import Cells, ReadOptions
from steepest.reading.labels import EXACT
from steepest.reading.spellings import are_versions

_EITHER_WAY = r"^\s*[-+]?([1-9]\d{0,2}\.\d{3}|\d+)\s*$"  # 1.234 could be over a thousand
_COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$"
_LETTERED = r"^\s*\d+[A-Za-z]\s*$"  # as the family 136A is, which comes after 136
_WHOLE = re.compile(r"-?[0-9]{1,100}")
_CODE = re.compile(r"[A-Za-z]+[\d.]+|\d+(\.\d+){2,}")
_OFFSET = re.compile(r":\d\d(\.\d+)? ?[-+]\d")
_WITH_UNIT = re.compile(r"(.*\d) ?([^\W\d_][^\s\d]{0,7}\d?|°[CF]?)")


@dataclass
class Evidence:
    """This records what the cells seen so far say about one column."""

    kind: str = "number"  # or "date", "category" or "nested"
    forms: list[str] = field(default_factory=list)  # those that fit best; none if any would do
    unit: str = ""
    zone: str = ""  # of dates
    gaps: set[str] = field(default_factory=set)  # how numbers or dates that are missing are written
    version: str = ""  # a cell such as 1.10, which may or may not be the column's 1.1
    doubt: str = ""  # a cell that the forms read differently
    example: str = ""  # a cell that the user should know how we read
    remark: str = ""  # what the user should know about that cell
    rows: int = 0  # these three are counted only for labels
    distinct: int = 0
    words: float = 0.0  # in the average label

    @property
    def is_free_text(self) -> bool:
        return self.words >= 2.5 and self.distinct > max(20, self.rows / 3)

    def plain_form(self, reader: Reader) -> str | None:
        """Return the one form that fits, if the column is of this reader's kind."""
        return self.forms[0] if self.kind == reader.kind and len(self.forms) == 1 else None


def evidence_in(seen: Sequence[Cells], options: ReadOptions, is_key: bool = False) -> Evidence:
    """Work out what a column holds. Each of `seen` has some of its cells, at place 0.

    A column `is_key` if it is named like a subject or a group.
    """
    columns = [cells.columns[0] for cells in seen]
    if all(stored_kind(column) != "text" for column in columns):
        return _from_type(columns[0])
    if any(pa.types.is_dictionary(c.type) or pa.types.is_boolean(c.type) for c in columns):
        return Evidence("category")
    column = pa.concat_arrays([piece.cast(pa.string()) for piece in columns])
    date_format, is_typed = options.date_format, all(cells.is_typed for cells in seen)
    is_dated = date_format is not None and days_in(_first(column), date_format) is not None
    if is_dated or (numbers := plain_numbers(column, ".")) is None:
        if is_key and pc.any(pc.match_substring_regex(column, _LETTERED)).as_py():
            return _labels(Counter(filter(None, column.to_pylist())))
        return _from_texts(column, options.na_values, date_format, is_typed)
    evidence = _bare_numbers(column)
    if np.isnan(numbers).any():
        evidence.gaps = {"NaN"}
    if np.abs(numbers).max(initial=0) >= EXACT or pc.any(_is_padded(column)).as_py():
        texts, places = distinct_texts(column)
        return _with_codes_found(evidence, Counter(dict(zip(texts, np.bincount(places)))), is_typed)
    return evidence


def _from_type(column: pa.Array) -> Evidence:
    kind = stored_kind(column)
    if kind == "date":
        zone = getattr(column.type, "tz", None) or ""
        return Evidence(kind, ["iso"], zone="" if zone in ("UTC", "Etc/UTC", "+00:00") else zone)
    if pa.types.is_time(column.type) or pa.types.is_duration(column.type):
        return Evidence(unit=DURATION)
    is_whole = pa.types.is_integer(column.type) or pa.types.is_decimal(column.type)
    if is_whole and (pc.max(pc.abs(column.cast(pa.float64(), safe=False))).as_py() or 0) >= EXACT:
        texts, places = distinct_texts(column)
        return _with_codes_found(Evidence(), Counter(dict(zip(texts, np.bincount(places)))), True)
    return Evidence(kind)


def _is_padded(column: pa.Array) -> pa.Array:
    """Mark the cells with a zero that a number would not need, as 07 and 1.10 have."""
    starts = pc.and_not(pc.starts_with(column, "0"), pc.starts_with(column, "0."))
    starts = pc.and_(starts, pc.not_equal(column, ZERO))
    ends = pc.and_not(pc.ends_with(column, "0"), pc.ends_with(column, ".0"))
    ends = pc.and_(ends, pc.match_substring(column, "."))
    # Measurements with two decimals or more soon show a zero just after the point.
    is_measured = pc.any(pc.match_substring_regex(column[:2000], r"\.0\d")).as_py()
    return starts if is_measured else pc.or_(starts, ends)


def _with_codes_found(evidence: Evidence, cells: Counter[str], is_typed: bool) -> Evidence:
    """Cells are labels if reading them as numbers would make different values one."""
    whole = [text for text in cells if _WHOLE.fullmatch(text)]
    padded = [text for text in whole if len(text) > 1 and text.startswith("0")]
    is_repeated = 2 * len(cells) <= cells.total()
    is_rounded = any(float(text) != int(text) for text in whole)
    are_merged = len(set(map(float, whole))) < len(whole)
    if len(whole) == len(cells) - ("" in cells):
        if (is_rounded and (is_repeated or are_merged)) or (padded and is_typed):
            return _labels(cells)
        if any(_has_rival(text, cells) for text in padded):
            return _labels(cells)
    if are_versions({text: rows for text, rows in cells.items() if text}):
        if is_typed:
            return _labels(cells)
        evidence.version = next(text for text in cells if "." in text and text[:-1] in cells)
    return evidence


def _has_rival(padded: str, cells: Counter[str]) -> bool:
    """007 beside 07 is a code. 07 beside 7 is a number that was not always padded."""
    return padded[1:].startswith("0") and len(padded) > 2 and padded[1:] in cells


def _labels(cells: Counter[str]) -> Evidence:
    words = sum((text.count(" ") + 1) * count for text, count in cells.items()) / cells.total()
    return Evidence("category", rows=int(cells.total()), distinct=len(cells), words=words)


def _bare_numbers(column: pa.Array) -> Evidence:
    if not pc.all(pc.match_substring_regex(column, _EITHER_WAY)).as_py():
        return Evidence(forms=["."])
    padded = column.filter(pc.match_substring_regex(column, r"^0\d{3,}$"))
    if len(padded):
        remark = "looks like a code, but is read as a quantity. --categorical makes it a label"
        return Evidence(example=padded[0].as_py(), remark=remark)
    if pc.all(pc.match_substring_regex(column, _COMPACT_DATE)).as_py():
        remark = "looks like a date, but is read as a number. --date-format %Y%m%d makes it one"
        return Evidence(example=_first(column), remark=remark)
    dotted = column.filter(pc.match_substring(column, "."))
    return (
        Evidence(forms=[".", ","], doubt=dotted[0].as_py().strip()) if len(dotted) else Evidence()
    )


def _from_texts(
    column: pa.Array, na_values: Sequence[str], date_format: str | None, is_typed: bool
) -> Evidence:
    texts, places = distinct_texts(column)
    cells: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(places).tolist()):
        if not is_missing(text) and text not in na_values:
            cells[text] += count
    if not cells:
        return Evidence("category" if any(not is_missing(t, True) for t in texts) else "number")
    measures = (date_format and _dates(cells, [date_format])) or _numbers(cells, "")
    measures = measures or _dates(cells, DATE_FORMATS) or _spans(cells) or _with_unit(cells)
    if not measures:
        return _labels(cells)
    measures.gaps = {text for text in texts if is_missing(text, as_label=True)}
    return _with_codes_found(measures, cells, is_typed) if measures.kind == "number" else measures


def _first(column: pa.Array) -> str:
    return (column[0].as_py() or "").strip() if len(column) else ""


def _numbers(cells: Counter[str], unit: str) -> Evidence | None:
    bare = {text: text.removesuffix(unit).rstrip() if unit else unflagged(text) for text in cells}
    flagged = [text for text in cells if bare[text] != text and not unit]
    if 2 * sum(cells[text] for text in flagged) > cells.total() and len(cells) <= 10:
        return None  # a few values such as "1 b" and "2 b" do as well as labels
    read = {mark: {text: number_in(bare[text], mark) for text in cells} for mark in ".,"}
    evidence = _best("number", cells, read)
    if not evidence:
        return None
    values = read[evidence.forms[0] if evidence.forms else "."]
    if _are_labels(cells, values):
        return None
    evidence.unit = unit
    if flagged := [text for text in flagged if values[text] is not None]:
        evidence.example = flagged[0]
        flags = dict.fromkeys(text[len(bare[text]) :].strip() for text in flagged)
        evidence.remark = (
            f"is read as {values[flagged[0]]:.15g}. Numbers lose the flags {listing(flags)}, in "
            f"{sum(cells[text] for text in flagged):,} of the first {cells.total():,} cells"
        )
    signs = {signs_in(text): text for text, value in values.items() if value}
    if "%" in signs:
        evidence.example, evidence.remark = signs["%"], f"is read as {values[signs['%']]:.15g}"
        if "" in signs:
            evidence.remark += f", but {signs['']!r} as it stands. Add any % that is missing"
    elif len(signs.keys() - {""}) > 1:
        first, evidence.example, *_ = (text for sign, text in signs.items() if sign)
        evidence.remark = f"is in another currency than {first!r}. Neither is converted"
    elif not unit:
        evidence.unit = "".join(signs)
    return evidence


def _are_labels(cells: Counter[str], values: dict[str, float | None]) -> bool:
    """Whole numbers mixed with words may be codes, or a scale such as 1, 2, "3+"."""
    numbers = [value for value in values.values() if value is not None]
    words = [text for text, value in values.items() if value is None]
    is_coded = any(_CODE.fullmatch(text) for text in words) and len(cells) <= cells.total() / 5
    if not words or (any(value % 1 for value in numbers) and not is_coded):
        return False
    share = sum(cells[text] for text in words) / cells.total()
    are_strays = share <= 0.03 or all(cells[text] == 1 for text in words)
    return (len(numbers) <= 10 and not are_strays) or (share > 0.1 and len(words) > 10)


def _spans(cells: Counter[str]) -> Evidence | None:
    days = {text: span_in(text) for text in cells}
    if 10 * sum(cells[text] for text, value in days.items() if value is None) > cells.total():
        return None
    example = next((text for text, value in days.items() if value), next(iter(days)))
    remark = f"is read as hours and minutes, which is {days[example] or 0:.6g} of a day"
    return Evidence(unit=DURATION, example=example, remark=remark)


def _with_unit(cells: Counter[str]) -> Evidence | None:
    """Read many values such as "12 kg" as numbers.

    A few, such as "36 months", do as well as labels.
    """
    units = Counter(match[2] for text in cells if (match := _WITH_UNIT.fullmatch(text)))
    return _numbers(cells, units.most_common(1)[0][0]) if units.total() > 10 else None


def _dates(cells: Counter[str], forms: Sequence[str]) -> Evidence | None:
    texts = list(cells)
    others = [text for text in texts if not is_iso(text)]
    some = others[:: max(1, len(others) // 5)]
    if len(forms) > 1:
        some = list(filter(looks_like_date, some))
    fitting = [form for form in forms if any(days_in(text, form) is not None for text in some)]
    forms = fitting or (list(forms[:1]) if len(others) < len(texts) else [])
    texts = texts[:: max(1, len(texts) // 5000)]
    read = {form: {text: days_in(text, form) for text in texts} for form in forms}
    evidence = (
        _best("date", Counter({text: cells[text] for text in texts}), read) if forms else None
    )
    if evidence and not evidence.forms:
        evidence.forms = forms[:1]
    moments = (moment_in(text, "iso") for text in texts if _OFFSET.search(text))
    if evidence and any(moment and moment.utcoffset() for moment in moments):
        evidence.zone = AS_WRITTEN
    return evidence


def _best(
    kind: str, cells: Counter[str], read: dict[str, dict[str, float | None]]
) -> Evidence | None:
    """Return evidence for the forms that read the most cells, if that is at least half of them."""
    fits = {
        form: sum(cells[text] for text, value in values.items() if value is not None)
        for form, values in read.items()
    }
    most = max(fits.values())
    if 2 * most < cells.total() or not most:
        return None
    forms = [form for form in read if fits[form] == most]
    doubt = next((t for t in cells if len({read[form][t] for form in forms}) > 1), "")
    return Evidence(kind, forms if doubt or len(forms) == 1 else [], doubt=doubt)


def where(text: str, seen: Sequence[Cells]) -> str:
    def places() -> Iterator[str]:
        for cells in seen:
            texts, rows = distinct_texts(cells.columns[0])
            if text in texts:
                yield cells.place(int(np.argmax(rows == texts.index(text))))

    return next(places(), seen[0].origin)


def ambiguous(reader: Reader, evidence: Evidence, seen: Sequence[Cells]) -> InputError:
    choices = " or ".join(f"{reader.form_flag} {form!r}" for form in evidence.forms)
    return InputError(
        f"{where(evidence.doubt, seen)}, column {reader.name!r}: {evidence.doubt!r} is "
        f"ambiguous. It could {reader.doubt}, and nothing in the file says which. Pass {choices}."
    )
