"""Writes a table for a paper: as text, Markdown, LaTeX, HTML or CSV. Users' text stays text.

A table is three sections of rows, which are its heading, its estimates and its other figures.
"""

from __future__ import annotations

import csv
import html
import io
import itertools
import re
import unicodedata
from collections.abc import Callable

from steepest.text import aligned, inert, printable

Rows = list[list[str]]


def _text(sections: list[Rows], notes: list[str]) -> str:
    rows = [row for section in sections for row in section]
    # Leave room for the stars, so that the digits line up.
    padded = [
        [
            row[0],
            *(
                cell + " " * (3 - len(re.sub(r".*?(\**|[)\]])$", r"\1", cell, count=1)))
                for cell in row[1:]
            ),
        ]
        for row in rows
    ]
    lines = aligned(padded).split("\n")
    rule = "-" * max(map(len, lines))
    for end in reversed(list(itertools.accumulate(map(len, sections)))):
        lines.insert(end, rule)
    return "\n".join([*lines, *map(printable, notes)])


def _markdown(sections: list[Rows], notes: list[str]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|~&$!#])", r"\\\1", printable(text))

    head, *rows = (
        f"| {' | '.join(map(escaped, row))} |" for section in sections for row in section
    )
    rule = "|:--|" + "--:|" * (len(sections[0][0]) - 1)
    return "\n".join([head, rule, *rows, *(f"\n{escaped(note)}" for note in notes)])


_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {"[": "{[}", "]": "{]}", "*": "{*}", "²": "$^2$"}
_LATEX |= {
    c: f"\\text{name}{{}}"
    for c, name in zip(
        "\\~^<>|", ("backslash", "asciitilde", "asciicircum", "less", "greater", "bar")
    )
}


_LATEX |= {"×": "$\\times$", "≤": "$\\le$", "≥": "$\\ge$", "−": "$-$", "±": "$\\pm$", "–": "--"}
_LATEX |= {"-": "{-}", "`": "{`}", '"': "{''}", "°": "$^\\circ$", "µ": "$\\mu$", "£": "\\pounds{}"}
_LATEX |= {
    "ß": "\\ss{}",
    "ø": "\\o{}",
    "Ø": "\\O{}",
    "æ": "\\ae{}",
    "Æ": "\\AE{}",
    "ł": "\\l{}",
    "Ł": "\\L{}",
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc")
)


def _in_latex(letter: str) -> str:
    if letter in _LATEX or letter.isascii():
        return _LATEX.get(letter, letter)
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    if "α" <= letter <= "ω" and letter not in "ος":
        name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
        return f"$\\{name}$"
    # pdfLaTeX has no fonts for other scripts, and would stop. XeLaTeX and LuaLaTeX take them.
    return f"\\ifdefined\\Umathcode {letter}\\else{{[}}U+{ord(letter):04X}{{]}}\\fi{{}}"


def _latex(sections: list[Rows], notes: list[str]) -> str:
    def escaped(text: str) -> str:
        return "".join(map(_in_latex, printable(text)))

    def figure(text: str) -> str:
        text = re.sub(r"(?<![^ \[}])\{-\}(?=\d)", "$-$", escaped(text))
        return re.sub(
            r"(?<=\d)(\{\*\})+$", lambda stars: f"$^{{{'*' * stars[0].count('*')}}}$", text
        )

    lines = [f"\\begin{{tabular}}{{l{'c' * (len(sections[0][0]) - 1)}}}"]
    for section in sections:
        rows = (" & ".join([escaped(row[0]), *map(figure, row[1:])]) for row in section)
        lines += ["\\hline", *(f"{row} \\\\" for row in rows)]
    below = (f"\\par{{\\footnotesize {escaped(note)}\\par}}" for note in notes)
    return "\n".join([*lines, "\\hline", "\\end{tabular}", *below])


def _html(sections: list[Rows], notes: list[str]) -> str:
    """Write a page that Word opens or pastes with its rules, since the styles are on the cells."""
    lines = []
    for number, section in enumerate(sections):
        for place, row in enumerate(section):
            rules = "border-top:1px solid black;" * (number == place == 0)
            rules += "border-bottom:1px solid black;" * (place == len(section) - 1)
            cells = (
                f'<td style="{rules}padding:1pt 8pt;text-align:{"center" if k else "left"}">'
                f"{html.escape(printable(cell))}</td>"
                for k, cell in enumerate(row)
            )
            lines.append(f"<tr>{''.join(cells)}</tr>")
    below = (f'<p style="font-size:9pt">{html.escape(printable(note))}</p>' for note in notes)
    start = '<!doctype html>\n<meta charset="utf-8">\n<table style="border-collapse:collapse">'
    return "\n".join([start, *lines, "</table>", *below])


def _csv(sections: list[Rows], notes: list[str]) -> str:
    """Write the table as CSV, without brackets or stars.

    A spreadsheet would read (0.5) as a negative number, and a starred one as text.
    """
    rows, out = Rows(), io.StringIO()
    for row in sections[1]:
        is_interval = any(cell.startswith("[") for cell in row[1:])
        title = row[0] or f"{rows[-1][0]} ({'interval' if is_interval else 'standard error'})"
        rows.append([title, *(cell.strip("()*") for cell in row[1:])])
    csv.writer(out, lineterminator="\n").writerows(
        map(inert, row) for row in [*sections[0], *rows, *sections[2]]
    )
    return out.getvalue().removesuffix("\n")


STYLES: dict[str, Callable[[list[Rows], list[str]], str]] = {
    "text": _text,
    "markdown": _markdown,
    "latex": _latex,
    "html": _html,
    "csv": _csv,
}
