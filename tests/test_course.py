import json
import re
import runpy

import nbformat
import pytest
from support import ROOT

from steepest.learning.exercises.catalogue import EXERCISES

MAKER = runpy.run_path(str(ROOT / "docs" / "notebooks.py"))
COURSE, FOLDER = MAKER["COURSE"], MAKER["FOLDER"]


def test_the_notebooks_are_current():
    stored = {path.name: path.read_text("utf-8") for path in FOLDER.glob("*.ipynb")}
    assert stored == MAKER["notebooks"](), "Run: python docs/notebooks.py"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.name)
def test_a_notebook_is_valid_and_its_links_lead_somewhere(path):
    book = nbformat.read(path, as_version=4)
    nbformat.validate(book)
    prose = "\n".join(cell.source for cell in book.cells if cell.cell_type == "markdown")
    assert "```" not in prose
    assert all((FOLDER / name).exists() for name in re.findall(r"\]\(([^)#]+)", prose))


def test_every_kind_of_example_becomes_a_cell():
    page = (
        "# Title\n\n```pycon\n>>> x = 1\n>>> x\n1\n>>> x + 1\n2\n```\n\n"
        "```python\ndraw()\n```\n\n![A picture](a.png)\n\n"
        '```python title="a.py"\npass\n```\n\n```console\n$ ls\na.py\n```\n\n[Next](02-b.md)\n'
    )
    cells = json.loads(MAKER["notebook"](page))["cells"]
    assert ["".join(cell["source"]) for cell in cells] == [
        "# Title",
        "x = 1\nx",
        "x + 1",
        "draw()",
        "%%writefile a.py\npass",
        "!ls",
        "[Next](02-b.ipynb)",
    ]


def test_pages_and_exercises_name_each_other():
    named = [
        (file, page.name)
        for page in sorted(COURSE.glob("[0-9]*.md"))
        for file in re.findall(r"`(e\d\d_\w+\.py)`", page.read_text("utf-8"))
    ]
    assert named == [(exercise.file, exercise.page) for exercise in EXERCISES]
    rows = re.findall(
        r"\]\((\d\S+)\) \|.*\| ([\d, ]+) \|", (COURSE / "README.md").read_text("utf-8")
    )
    listed = [(int(number), page) for page, numbers in rows for number in numbers.split(",")]
    assert listed == [(exercise.number, exercise.page) for exercise in EXERCISES]
