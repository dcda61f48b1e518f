"""Folders of solved exercises. The solutions share no code with those that mark them."""

import re
from pathlib import Path

import pytest

from steepest.learning.exercises.catalogue import EXERCISES
from steepest.learning.exercises.marking import mark


@pytest.fixture
def solve(tmp_path):
    """Return a function that writes the first `count` solutions of a style into `tmp_path`."""

    def write(style="with_arrays", count=None):
        text = Path(__file__).with_name(f"{style}.txt").read_text("utf-8")
        parts = re.split(r"(?m)^=== (\S+)\n", text)
        for file, code in list(zip(parts[1::2], parts[2::2]))[:count]:
            (tmp_path / file).write_text(f"import numpy as np\n{code}", "utf-8")
        return tmp_path

    return write


@pytest.fixture
def mark_edited(solve):
    """Return a function that marks a right solution after one edit to it."""

    def edit_and_mark(number, old, new, with_picture=False):
        exercise, folder = EXERCISES[number - 1], solve()
        path = folder / exercise.file
        assert old in path.read_text("utf-8")
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
        return mark(exercise, folder, with_picture)

    return edit_and_mark
