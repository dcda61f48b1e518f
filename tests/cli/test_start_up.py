"""A small job loads none of the libraries that are slow to load, and so compiles nothing."""

import subprocess
import sys

import pytest
from support import houses

SCRIPT = """
import atexit, sys
slow = {"numba", "pandas", "sklearn", "matplotlib", "scipy.stats", "scipy.optimize"}
atexit.register(lambda: print("Loaded:", sorted(slow & sys.modules.keys())))
from steepest.cli import main
main()
"""


@pytest.mark.parametrize(
    "words",
    [
        ["fit", "sample:iris", "--cv", "0"],
        ["fit", "houses.csv", "--target", "price", "-o", "model.json"],
        ["fit", "houses.csv", "--target", "town", "--solver", "batch", "--cv", "0"],
        ["fit", "houses.csv", "--formula", "rooms ~ log(area) | town", "--model", "poisson"],
        ["fit", "houses.csv", "--formula", "price ~ s(area) + (1 | town)"],
        ["explain", "sample:diabetes"],
    ],
)
def test_a_small_job(words, tmp_path):
    table = houses()
    table.loc[3, "area"] = None
    table.to_csv(tmp_path / "houses.csv", index=False)
    line = [sys.executable, "-c", SCRIPT, *words]
    done = subprocess.run(line, capture_output=True, text=True, cwd=tmp_path, check=True)
    assert done.stdout.endswith("Loaded: []\n")
