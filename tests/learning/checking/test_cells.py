"""Notebooks are read as IPython reads them, and scripts as Python does."""

import json

import pytest

from steepest import check

NUMPY = "import numpy as np\n"
DESCEND = """def descend(X, y, lr=0.01, epochs=100):
    w = np.zeros(X.shape[1])
    for _ in range(epochs):
        w -= lr * X.T @ (X @ w - y) / len(y)
    return w
"""
UPHILL = DESCEND.replace("-=", "+=")
NOTEBOOKS = {
    "spaced shell": [NUMPY + "! pip install numpy\n", DESCEND],
    "captured shell": [NUMPY + "files = !ls\n", DESCEND],
    "help": [NUMPY + "np.zeros?\n", DESCEND],
    "disabled cell": [NUMPY, DESCEND, "%%script false --no-raise-error\n" + UPHILL],
    "written to a file": [NUMPY, DESCEND, "%%writefile old.py\n" + UPHILL],
    "timed cell": [NUMPY, "%%time\n" + DESCEND],
    "a remainder on its own line": ["%pwd\n" + NUMPY + "k = (7\n%len('ab'))\n", DESCEND],
}


def reviewed(cells, tmp_path):
    book = {"nbformat": 4, "cells": [{"cell_type": "code", "source": cell} for cell in cells]}
    (tmp_path / "a.ipynb").write_text(json.dumps(book))
    return check(tmp_path / "a.ipynb")


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_ipythons_syntax(name, tmp_path):
    review = reviewed(NOTEBOOKS[name], tmp_path)
    assert (review.verdict, review.not_checked) == ("passed", ())


def test_a_cell_that_cannot_be_read_is_named(tmp_path):
    review = reviewed([NUMPY, "\n%pwd\nx = = 1", DESCEND], tmp_path)
    assert review.ok
    assert review.not_checked == ("the cell with line 5, which Python cannot read",)


@pytest.mark.parametrize(
    ("first_line", "encoding"),
    [("# -*- coding: latin-1 -*-\n", "latin-1"), ("", "utf-8-sig"), ("", "utf-16")],
)
def test_a_scripts_encoding(first_line, encoding, tmp_path):
    text = first_line + NUMPY + DESCEND.replace("epochs", "époques")
    (tmp_path / "a.py").write_bytes(text.encode(encoding))
    assert check(tmp_path / "a.py").ok
