"""Runs the examples in the docs. As a script, it redraws every picture from the code above it.

A `python` block is run, a `pycon` or `console` block must also print what it shows, and a block
with title="NAME" is saved as that file. Blocks of one page share their names and their folder.
"""

import contextlib
import doctest
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from matplotlib import pyplot

from steepest.learning.playground.page import page as playground

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_BLOCK = re.compile(r'(?ms)^```(\w*)(?: title="(\S+)")?\n(.*?)^```\n(?:\n!\[[^\]]*\]\((\S+)\))?')
_LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def _session(text, names):
    text = re.sub(r"\n+", "\n", text)  # doctest would end the expected output at a blank line
    test, said = doctest.DocTestParser().get_doctest(text, names, "example", None, 0), []
    doctest.DocTestRunner(optionflags=_LOOSELY).run(test, out=said.append, clear_globs=False)
    assert not said, "".join(said)
    names.update(test.globs)


def _commands(text):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for line, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text):
        done = subprocess.run(
            line,
            shell=True,
            env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        said = re.sub(r"(?m)^(Progress:|Note: Compiling).*\n", "", done.stdout)
        matches = doctest.OutputChecker().check_output(shown, said, _LOOSELY)
        assert matches if shown else done.returncode == 0, f"$ {line}\n{said}"


def run(page, redraw=False):
    names = {"__name__": "example"}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for language, file, text, picture in _BLOCK.findall(page.read_text("utf-8")):
            if file:
                Path(file).write_text(text, "utf-8")
            elif language == "python":
                exec(compile(text, page.name, "exec"), names)
            elif language == "pycon":
                _session(text, names)
            elif language == "console":
                _commands(text)
            if picture and language == "python":
                made = Path(Path(picture).name)
                if not made.exists():  # an animation saves itself
                    pyplot.savefig(made, dpi=90)
                if redraw:
                    (page.parent / picture).write_bytes(made.read_bytes())
            pyplot.close("all")


if __name__ == "__main__":
    pyplot.switch_backend("Agg")
    for each in PAGES:
        run(each, redraw=True)
    (ROOT / "docs" / "play.html").write_text(playground(), "utf-8")
