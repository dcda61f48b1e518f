"""Makes a notebook from each page of the course. As a script, it rewrites them all."""

import doctest
import json
import re
from pathlib import Path

import jupytext

COURSE = Path(__file__).resolve().parent / "course"
FOLDER = COURSE / "notebooks"
_BLOCK = re.compile(r'(?ms)^```(\w+)(?: title="(\S+)")?\n(.*?)^```\n(\n!\[[^\]]*\]\(\S+\)\n)?')
_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def _cells_of_session(text):
    """Return the code of a `pycon` block, with a cell ending wherever something is printed."""
    cells = [""]
    for example in doctest.DocTestParser().get_examples(re.sub(r"\n+", "\n", text)):
        cells[-1] += example.source
        if example.want:
            cells.append("")
    return [cell for cell in cells if cell]


def _as_cells(block):
    """Rewrite a fenced block as Python cells. Its picture is left out, since a cell draws that."""
    language, file, text, _ = block.groups()
    if file:
        cells = [f"%%writefile {file}\n{text}"]
    elif language == "pycon":
        cells = _cells_of_session(text)
    elif language == "console":
        cells = [f"!{command}\n" for command in re.findall(r"(?m)^\$ (.*)", text)]
    elif language == "python":
        cells = [text]
    else:
        return block[0]
    return "\n".join(f"```python\n{cell}```\n" for cell in cells)


def _relinked(link):
    """Point a link at the next notebook if it was to a page, and otherwise up from the folder."""
    if page := re.fullmatch(r"(\d\d-[\w-]+)\.md(#.*)?", link[1]):
        return f"]({page[1]}.ipynb)"
    return link[0] if link[1].startswith("#") else f"](../{link[1]})"


def notebook(markdown):
    """Return the text of the notebook for a page. It has no outputs, so it is repeatable."""
    read = jupytext.reads(_BLOCK.sub(_as_cells, markdown), fmt="md")
    cells = []
    for number, cell in enumerate(read.cells, 1):
        source, running = cell.source, {"execution_count": None, "outputs": []}
        if cell.cell_type == "markdown":
            source, running = re.sub(r"\]\(([^)\s]+)\)", _relinked, source), {}
        lines = source.splitlines(keepends=True)
        fields = {"cell_type": cell.cell_type, "id": f"cell-{number}", "metadata": {}}
        cells.append(fields | running | {"source": lines})
    book = {"cells": cells, "metadata": {"kernelspec": _KERNEL}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(book, indent=1, ensure_ascii=False) + "\n"


def notebooks():
    """Return the text of every notebook, by the name of its file."""
    pages = sorted(COURSE.glob("[0-9]*.md"))
    return {f"{page.stem}.ipynb": notebook(page.read_text("utf-8")) for page in pages}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in notebooks().items():
        (FOLDER / name).write_text(text, "utf-8")
