"""Numbers and tables as plain text."""

from __future__ import annotations

import codecs
import html
import math
import re
import sys
from collections.abc import Sequence

_PLAIN = {"−": "-", "–": "-", "∂": "d", "·": "*", "×": "x", "≥": ">=", "±": "+-", "‖": "||"}
_PLAIN |= {"ε": "eps", "σ": "sigma", "λ": "lambda", "Σ": "sum", "√": "sqrt"}
_PLAIN |= {"²": "^2", "ᵀ": ".T", "⁻": "^-", "ᶻ": "z"}


def _plainly(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    letter = error.object[error.start]
    return _PLAIN.get(letter) or letter.encode(
        "ascii", "backslashreplace"
    ).decode(), error.start + 1


PLAINLY = "steepest.plainly"  # an error handler that spells out a symbol which an encoding lacks
codecs.register_error(PLAINLY, _plainly)


def for_terminal(text: str) -> str:
    """Return the text with only characters that standard output can take."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return (
        text.replace("eᶻ", "eᶻ" if encoding.lower().startswith("utf") else "e^z")
        .encode(encoding, PLAINLY)
        .decode(encoding)
    )


def number(value: float | None, digits: int = 7) -> str:
    """Write a value with that many significant digits. What is unknown is a dash."""
    if value is None or math.isnan(value):
        return "-"
    text = f"{value + 0.0:.{digits}g}"
    return f"{float(text):.0f}" if 1 <= abs(value) < 1e9 and "e" in text else text


def printable(text: str) -> str:
    """Spell out the text's control characters, so that a name cannot drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def inert(text: str) -> str:
    """Put a quote before a cell that starts like a formula, or a spreadsheet would run it."""
    is_number = re.fullmatch(r"[-+]? ?[$€£]?[\d,]*\.?\d+\.?([eE][-+]?\d+)?%?", text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not is_number else text


def aligned(rows: Sequence[Sequence[str]], last_is_text: bool = False, names: int = 1) -> str:
    """Lay out a table whose first columns are `names` and whose others are figures."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    widths[-1:] = [0] if last_is_text else widths[-1:]
    lines = (
        [*map(str.ljust, row[:names], widths), *map(str.rjust, row[names:], widths[names:])]
        for row in cells
    )
    return "\n".join("  ".join(line).rstrip() for line in lines)


def html_table(rows: Sequence[Sequence[str]]) -> str:
    """Return the rows as an HTML table for a notebook, with the first as its heading."""
    tags = ["th", *["td"] * len(rows)]
    lines = (
        "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
        for tag, row in zip(tags, rows)
    )
    return f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table>"


def with_error(value: float | None, error: float | None) -> str:
    """Write a value to the place of its standard error's third digit, past which it is noise."""
    if value is None or error is None or not (math.isfinite(value) and 0 < error < math.inf):
        return number(value, 7 if error == 0 else 4)
    places = 2 - math.floor(math.log10(float(f"{error:.3g}")))
    if places <= 8 and abs(value) < 1e12:
        return f"{round(value, places) + 0.0:.{max(places, 0)}f}"
    size = math.floor(math.log10(abs(value))) if value else -places
    return f"{value:.{min(max(size + places, 0), 15)}e}"


def as_ratio(logarithm: float, error: float) -> str:
    """Write the ratio that has this logarithm, whose standard error is the ratio's relative one."""
    ratio = math.inf if logarithm > 709 else math.exp(logarithm)
    if not 1e-4 < ratio < 1000:
        return number(ratio, 3)
    digits = 1 - math.floor(math.log10(error)) if 0 < error < 0.01 else 3
    return f"{ratio:#.{min(digits, 12)}g}".rstrip(".")


def p_value(p: float | None) -> str:
    return "<1e-300" if p == 0 else number(p, 2)
