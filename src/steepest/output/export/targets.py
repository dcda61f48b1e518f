"""The formats that a model can be exported to."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from steepest.arguments import is_word, require
from steepest.errors import InputError, needing
from steepest.output.export.dialects import dialect_named
from steepest.output.export.outputs import outputs_of
from steepest.output.export.python import to_python
from steepest.output.export.sql import to_sql
from steepest.table.stored.schema import Saved

EXPECTED = {
    "sql": (
        "The query does no cleaning. Store numbers as numbers, dates as dates or ISO text in UTC, "
        "and gaps as NULL. Spell labels as in training."
    ),
    "python": (
        "The module does little cleaning. Give numbers as numbers or plain text, dates as dates or "
        "ISO text, labels as in training, and None for a gap."
    ),
    "onnx": (
        "The graph does no cleaning. Give numbers as doubles, with NaN for a gap. Give labels as "
        "in training, and dates as ISO text in UTC, with '' for a gap."
    ),
}


def format_for(path: object) -> str:
    """Return the format that a file's name ends with. Any other name is for SQL."""
    return {".onnx": "onnx", ".py": "python"}.get(Path(str(path)).suffix.lower(), "sql")


def exported(
    saved: Saved, to: str, dialect: str | None, table: str | None, keep: Sequence[str]
) -> str | bytes:
    require(is_word(to, *EXPECTED), "--to", to, "sql, python or onnx")
    if to == "sql":
        named = dialect_named(dialect or "duckdb")
        return to_sql(outputs_of(saved), named, table or "data", keep, saved.stored_names)
    if dialect or table or keep:
        raise InputError("--dialect, --table and --keep are for --to sql. Leave them out.")
    if to == "python":
        return to_python(outputs_of(saved), saved.stored_names, saved.target.class_values())
    with needing("export", "Export to ONNX"):
        from steepest.output.export.graph import to_onnx
    return to_onnx(outputs_of(saved), saved.stored_names)
