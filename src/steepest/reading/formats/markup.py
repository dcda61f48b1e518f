"""What an xlsx sheet's own XML says that its cells' values do not."""

from __future__ import annotations

import posixpath
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):\1(\d+)"')
_UNSAVED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


def markup_of(package: zipfile.ZipFile, sheet: str) -> bytes:
    if "xl/workbook.xml" not in package.namelist():  # another kind of workbook
        return b""
    book = ElementTree.fromstring(package.read("xl/workbook.xml"))
    links = ElementTree.fromstring(package.read("xl/_rels/workbook.xml.rels"))
    entry = next(each for each in book.iterfind(".//{*}sheet") if each.get("name") == sheet)
    key = next(value for name, value in entry.items() if name.endswith("}id"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    return package.read(posixpath.join("xl", target).lstrip("/"))


def merged_down(markup: bytes) -> Iterator[tuple[int, slice]]:
    """The column and rows, from 0, of each cell that spans several rows of one column."""
    for letters, first, last in _MERGED_DOWN.findall(markup):
        column = sum((letter - 64) * 26**k for k, letter in enumerate(reversed(letters)))
        yield column - 1, slice(int(first) - 1, int(last))


def unsaved_formulas(markup: bytes) -> int:
    """Excel saves a formula's value beside it, but a library that writes a workbook may not."""
    # A formula whose value is empty text is marked as text.
    starts = (markup.rfind(b"<c ", 0, found.start()) for found in _UNSAVED.finditer(markup))
    return sum(b't="str"' not in markup[at : markup.find(b">", at)] for at in starts)
