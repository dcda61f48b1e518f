"""Decides from a column's cells whether it holds numbers, dates or labels, and in what form."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steepest.errors import InputError
from steepest.reading.cells import (
    DATE_FORMATS,
    days_in,
    is_iso,
    is_missing,
    looks_like_date,
    number_in,
    signs_in,
    span_in,
)
from steepest.reading.columns import Reader, distinct_texts, plain_numbers, stored_kind
from steepest.reading.formats.part import Cells

_EITHER_WAY = r"^\s*[-+]?([1-9]\d{0,2}\.\d{3}|\d+)\s*$"  # 1.234 could be over a thousand
_COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$"
_WITH_UNIT = re.compile(r"(.*\d) ?([^\W\d_][^\s\d]{0,7}\d?|°[CF]?)")


@dataclass
class Evidence:
    """What the cells seen so far say about one column."""

    kind: str = "number"  # or "date", "category" or "nested"
    forms: list[str] = field(default_factory=list)  # those that fit best; none if any would do
    unit: str = ""
    doubt: str = ""  # a cell that the forms read differently
    example: str = ""  # a cell that the user should know how we read
    remark: str = ""  # and what there is to know
    rows: int = 0  # these three are counted only for labels
    distinct: int = 0
    words: float = 0.0  # in the average label

    @property
    def is_free_text(self) -> bool:
        return self.words >= 2.5 and self.distinct > max(20, self.rows / 3)

    def plain_form(self, reader: Reader) -> str | None:
        """The one form that fits, if the column is of this reader's kind."""
        return self.forms[0] if self.kind == reader.kind and len(self.forms) == 1 else None


def evidence_in(
    seen: Sequence[pa.Array], na_values: Sequence[str], date_format: str | None
) -> Evidence:
    typed = [column for column in seen if stored_kind(column) != "text"]
    if len(typed) == len(seen):
        kind = stored_kind(seen[0])
        return Evidence(kind, ["iso"] if kind == "date" else [])
    if any(pa.types.is_dictionary(c.type) or pa.types.is_boolean(c.type) for c in seen):
        return Evidence("category")
    column = pa.concat_arrays([each.cast(pa.string()) for each in seen])
    first = _first(column)
    dated = date_format is not None and days_in(first, date_format) is not None
    if not dated and plain_numbers(column, ".") is not None:
        return _bare_numbers(column)
    return _from_texts(column, na_values, date_format)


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


def _from_texts(column: pa.Array, na_values: Sequence[str], date_format: str | None) -> Evidence:
    texts, places = distinct_texts(column)
    cells: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(places).tolist()):
        if not is_missing(text) and text not in na_values:
            cells[text] += count
    if not cells:
        return Evidence("category" if any(not is_missing(t, True) for t in texts) else "number")
    found = (date_format and _dates(cells, [date_format])) or _numbers(cells, "")
    found = found or _dates(cells, DATE_FORMATS) or _spans(cells) or _with_unit(cells)
    words = sum((text.count(" ") + 1) * count for text, count in cells.items()) / cells.total()
    return found or Evidence("category", rows=cells.total(), distinct=len(cells), words=words)


def _first(column: pa.Array) -> str:
    return (column[0].as_py() or "").strip() if len(column) else ""


def _numbers(cells: Counter[str], unit: str) -> Evidence | None:
    read = {
        mark: {text: number_in(text.removesuffix(unit).rstrip(), mark) for text in cells}
        for mark in ".,"
    }
    found = _best("number", cells, read)
    if not found:
        return None
    values = read[found.forms[0] if found.forms else "."]
    if _are_labels(cells, values):
        return None
    found.unit = unit
    signs = {signs_in(text): text for text, value in values.items() if value}
    if "%" in signs:
        found.example, found.remark = signs["%"], f"is read as {values[signs['%']]:.15g}"
        if "" in signs:
            found.remark += f", but {signs['']!r} as it stands. Add any % that is missing"
    elif len(signs.keys() - {""}) > 1:
        first, found.example, *_ = (text for sign, text in signs.items() if sign)
        found.remark = f"is in another currency than {first!r}. Neither is converted"
    elif not unit:
        found.unit = "".join(signs)
    return found


def _are_labels(cells: Counter[str], values: dict[str, float | None]) -> bool:
    """Whole numbers mixed with words may be codes, or a scale such as 1, 2, "3+"."""
    numbers = [value for value in values.values() if value is not None]
    words = [text for text, value in values.items() if value is None]
    if not words or any(value % 1 for value in numbers):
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
    return Evidence(example=example, remark=remark)


def _with_unit(cells: Counter[str]) -> Evidence | None:
    """Many values such as "12 kg". A few, such as "36 months", do as well as labels."""
    units = Counter(found[2] for text in cells if (found := _WITH_UNIT.fullmatch(text)))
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
    found = _best("date", Counter({text: cells[text] for text in texts}), read) if forms else None
    if found and not found.forms:
        found.forms = forms[:1]
    return found


def _best(
    kind: str, cells: Counter[str], read: dict[str, dict[str, float | None]]
) -> Evidence | None:
    """The forms that read the most cells, if that is at least half of them."""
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
