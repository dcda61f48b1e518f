"""Small tables that need no file.

scikit-learn ships all but XOR. Its files are read directly, since importing it takes a second.
"""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow as pa

from steepest.errors import InputError
from steepest.reading.arrays import as_arrow, text_column
from steepest.reading.formats.columnar import Frame

_OF_NUCLEI = (
    *("radius", "texture", "perimeter", "area", "smoothness", "compactness", "concavity"),
    *("concave_points", "symmetry", "fractal_dimension"),
)


def sample(name: str) -> Frame:
    columns = _columns(name.removeprefix("sample:").lower())
    return Frame(pa.Table.from_arrays(list(columns.values()), list(columns)), name)


def _columns(name: str) -> dict[str, pa.Array]:
    if name == "xor":  # repeated, so that every fold sees all four corners
        a = np.tile([0, 0, 1, 1], 10)
        b = np.tile([0, 1, 0, 1], 10)
        return {"a": as_arrow(a), "b": as_arrow(b), "xor": as_arrow(a ^ b)}
    if name == "diabetes":
        names = ["age", "sex", "bmi", "bp", "s1", "s2", "s3", "s4", "s5", "s6", "progression"]
        files = "diabetes_data_raw.csv.gz", "diabetes_target.csv.gz"
        values = np.column_stack([np.loadtxt(_shipped(file)) for file in files])
        return dict(zip(names, map(as_arrow, values.T)))
    if name == "iris":
        names = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
        return _with_classes("iris.csv", names, "species")
    if name == "cancer":
        names = [
            form.format(of) for form in ("mean_{}", "{}_error", "worst_{}") for of in _OF_NUCLEI
        ]
        return _with_classes("breast_cancer.csv", names, "diagnosis")
    raise InputError(
        f"There is no sample:{name}. Use sample:iris, sample:diabetes, sample:cancer or sample:xor."
    )


def _with_classes(file: str, names: list[str], target: str) -> dict[str, pa.Array]:
    """Read a file whose first line has its shape and then the names of its classes."""
    first, *lines = _shipped(file).read_text().splitlines()
    *values, numbers = np.loadtxt(lines, delimiter=",").T
    classes = first.split(",")[2:]
    labels = text_column([classes[int(number)] for number in numbers])
    return dict(zip(names, map(as_arrow, values))) | {target: labels}


def _shipped(file: str) -> Path:
    package = find_spec("sklearn")
    assert package and package.origin
    return Path(package.origin).parent / "datasets" / "data" / file
