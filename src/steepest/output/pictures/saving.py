"""Writes a figure to a file, in the format that its name ends with."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from typing import IO, Any

import matplotlib
from matplotlib.figure import Figure

from steepest.errors import InputError
from steepest.files import replacing

# No date is written, so the same figure always makes the same file.
_METADATA: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}


def format_of(path: str | os.PathLike[str]) -> str:
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in _METADATA:
        raise InputError(f"A figure is SVG, PDF or PNG. End {os.fspath(path)} with one of those.")
    return kind


def write_figure(figure: Figure, stream: IO[bytes], kind: str) -> None:
    # Journals ask for TrueType fonts in a PDF, and not for Matplotlib's usual Type 3.
    settings: Any = {"pdf.fonttype": 42, "svg.hashsalt": "steepest"}
    with warnings.catch_warnings(), matplotlib.rc_context(settings):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables' own text has it
        figure.savefig(stream, format=kind, dpi=150, metadata=_METADATA[kind])


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    kind = format_of(path)
    with replacing(path) as stream:
        write_figure(figure, stream, kind)
