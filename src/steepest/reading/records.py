"""Records as a program hands them over: a dict, a list of dicts, or one row of a frame."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

_PLAIN = {str, int, float, bool, type(None)}


def records_in(source: Any) -> Sequence[Mapping[Any, Any]] | None:
    """Return the records, or None if the source is of another kind, such as a dict of columns."""
    if isinstance(source, Mapping):
        is_row = _PLAIN.issuperset(map(type, source.values())) or not all(
            map(_is_column, source.values())
        )
        return [source] if is_row and source else None
    if isinstance(source, list | tuple):
        return source if all(isinstance(record, Mapping) for record in source) else None
    is_series = hasattr(source, "iloc") and source.ndim == 1
    return [source.to_dict()] if is_series else None


def _is_column(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes)


def as_columns(records: Sequence[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    """JSON often leaves out what is null, so a key that some records lack is a gap in them."""
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}
