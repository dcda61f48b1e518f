"""Reads a script as Python does, or a notebook as IPython does, into statements."""

from __future__ import annotations

import ast
import codecs
import contextlib
import json
import re
import tokenize
from collections.abc import Iterator
from pathlib import Path

from steepest.errors import InputError

# These magics run their text as Python. Any other, such as %%script or %%writefile, does not.
_RUNNING = r"(?:time|capture|prun)\b"


def cells_of(file: str) -> list[str]:
    try:
        data = Path(file).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the path.") from error
    if file.lower().endswith(".ipynb"):
        try:
            cells = [cell for cell in json.loads(data)["cells"] if cell["cell_type"] == "code"]
            return ["".join(cell["source"]) + "\n" for cell in cells]
        except (ValueError, KeyError, TypeError) as error:
            message = f"{file} is not a notebook that can be read. Save it again."
            raise InputError(message) from error
    with contextlib.suppress(SyntaxError, UnicodeError), tokenize.open(file) as stream:
        return [stream.read() + "\n"]
    # PowerShell writes UTF-16 when a starter is redirected to a file.
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return [data.decode("utf-16" if is_wide else "utf-8", "replace").replace("\r\n", "\n") + "\n"]


def parsed(cell: str, file: str, lines_above: int) -> list[ast.stmt]:
    for text in _spellings(cell):
        try:
            return ast.parse("\n" * lines_above + text, file).body
        except (SyntaxError, ValueError) as error:
            fault = error
    raise fault


def _spellings(cell: str) -> Iterator[str]:
    """Yield the cell as it is, then without IPython's syntax, and then without Python 2's."""
    yield cell
    from IPython.core.inputtransformer2 import TransformerManager

    cell = re.sub(rf"(?m)^%%{_RUNNING}.*", "", cell)
    cell = re.sub(rf"(?m)^([ \t]*)%{_RUNNING} *", r"\1", cell)
    # IPython drops blank lines at the start, which would change the numbers of the others.
    blank_lines = cell[: len(cell) - len(cell.lstrip())].count("\n")
    cell = "\n" * blank_lines + TransformerManager().transform_cell(cell)
    yield cell
    cell = re.sub(r"(?m)^([ \t]*)print(?:[ \t]+[^ \t(=].*|[ \t]*$)", r"\1pass", cell)
    yield cell
    yield cell.expandtabs()
