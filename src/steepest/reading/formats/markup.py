"""What an xlsx sheet's own XML says that its cells' values do not."""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from xml.etree import ElementTree

_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):\1(\d+)"')
_ERROR = re.compile(rb"<v>(#[A-Z][A-Z0-9/_]*[!?]?)</v>")
_NEWER_ERROR = re.compile(rb"<v>#(?!(?:DIV/0|NULL|NUM|REF|VALUE)!)[A-Z_]+!</v>")
_HIDDEN = re.compile(rb'<row [^>]*hidden="(?:1|true)"[^>]*>')
_UNSAVED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


def markup_of(package: zipfile.ZipFile, sheet: str) -> bytes:
    if "xl/workbook.xml" not in package.namelist():  # another kind of workbook
        return b""
    book = ElementTree.fromstring(package.read("xl/workbook.xml"))
    links = ElementTree.fromstring(package.read("xl/_rels/workbook.xml.rels"))
    entry = next(
        element for element in book.iterfind(".//{*}sheet") if element.get("name") == sheet
    )
    key = next(value for name, value in entry.items() if name.endswith("}id"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    return package.read(posixpath.join("xl", target).lstrip("/"))


def with_known_errors(package: zipfile.ZipFile) -> bytes:
    """Copy the workbook with #VALUE! for each of Excel's newer errors, which the reader refuses."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as copy:
        for name in package.namelist():
            copy.writestr(name, _NEWER_ERROR.sub(b"<v>#VALUE!</v>", package.read(name)))
    return out.getvalue()


def errors_in(markup: bytes) -> Counter[str]:
    """Count the cells with each error.

    #N/A is left out, since that is how people mark a missing value.
    """
    return Counter(error.decode() for error in _ERROR.findall(markup) if error != b"#N/A")


def hidden_rows(markup: bytes) -> list[int]:
    tags = _HIDDEN.findall(markup)
    return [int(match[1]) for tag in tags if (match := re.search(rb' r="(\d+)"', tag))]


def merged_down(markup: bytes) -> Iterator[tuple[int, slice]]:
    """Yield the column and rows, from 0, of each cell that spans several rows of one column."""
    for letters, first, last in _MERGED_DOWN.findall(markup):
        column = sum((letter - 64) * 26**k for k, letter in enumerate(reversed(letters)))
        yield column - 1, slice(int(first) - 1, int(last))


def unsaved_formulas(markup: bytes) -> int:
    """Count the formulas that have no saved value.

    Excel saves a formula's value beside it, but a library that writes a workbook may not.
    """
    # A formula whose value is empty text is marked as text.
    starts = (markup.rfind(b"<c ", 0, match.start()) for match in _UNSAVED.finditer(markup))
    return sum(b't="str"' not in markup[at : markup.find(b">", at)] for at in starts)
