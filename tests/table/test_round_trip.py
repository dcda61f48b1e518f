"""Awkward values give the same predictions from every format, from a saved model and in SQL.

The expected predictions come from least squares on each value's place in its list, so they depend
on nothing that steepest decides about labels.
"""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from databases import everywhere
from hypothesis import given, settings
from hypothesis import strategies as st
from support import seeds

from steepest import fit_table, load

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS = 60
NOON = pd.Timestamp("2024-03-09 12:00")
TEXT, NUMBERS = (
    {"csv", "xlsx", "json", "arff", "stata", "spss"},
    {"csv", "xlsx", "json", "stata", "spss"},
)

# For each kind of column: its values, and the formats besides Arrow's that can hold them.
LABELS = {
    "genotypes": (pd.Series(["AA", "Aa", "aa"]), TEXT),
    "mixed-case ids": (pd.Series(["aB3x", "Ab3x", "zz9q"]), TEXT),
    "versions": (pd.Series(["1.1", "1.10", "1.2"]), TEXT),
    "padded codes": (pd.Series(["007", "07", "7"]), TEXT),
    "codes and words": (pd.Series(["037833100", "38259P508", "1E5", "100000"]), TEXT),
    "regions": (pd.Series(["NA", "EU", "SA"]), TEXT - {"csv", "xlsx"}),
    "spaces and gap words": (pd.Series(["a", "a ", "null", "?"]), {"json", "arff"}),
    "accents and quotes": (pd.Series(["é", "e", "it's", 'a "b", c', "x\\y"]), TEXT),
    "long ids": (pd.Series([2**60 + 1, 2**60 + 2, -(2**62) - 1]), {"csv", "json"}),
    "long ids as text": (pd.Series([str(2**70 + k) for k in range(3)]), TEXT),
    "whole numbers": (pd.Series([-1, 0, 2020]), NUMBERS),
    "float32": (pd.Series([0.1, 0.2, 100.7], dtype="float32"), NUMBERS - {"json"}),
    "decimals": (pd.Series([decimal.Decimal(n) for n in ("0.10", "2.00", "2.35")]), {"csv"}),
    "booleans": (pd.Series([True, False]), NUMBERS),
    "dates": (pd.Series([datetime.date(2024, 2, d) for d in (1, 2, 29)]), NUMBERS - {"json"}),
    # pyreadstat writes wrong numbers for times that are stored in seconds.
    **{
        f"times in {unit}": (
            pd.Series([NOON, NOON.normalize(), NOON + pd.Timedelta("1s")], dtype=f"M8[{unit}]"),
            {"csv", "xlsx"} if unit == "s" else {"csv", "xlsx", "stata", "spss"},
        )
        for unit in ("s", "ms", "ns")
    },
    "zoned times": (pd.Series(pd.date_range(NOON, periods=3, tz="America/New_York")), {"csv"}),
    "times of day": (
        pd.Series([datetime.time(8, 30), datetime.time(0), datetime.time(23)]),
        {"csv"},
    ),
    "durations": (pd.Series(pd.to_timedelta(["1h", "25h", "49h"])), {"csv"}),
    "categories": (pd.Series(pd.Categorical(["hi", "lo", "Lo"], ["lo", "hi", "Lo"])), {"json"}),
}
# For each kind of quantity: how to make it from whole numbers, and the formats that can hold it.
QUANTITIES = {
    "float": (lambda k: k / 8, NUMBERS | {"arff"}),
    "float32": (lambda k: (k / 8).astype("float32"), NUMBERS),
    "decimal": (lambda k: k.map(lambda n: decimal.Decimal(int(n)) / 100), {"csv"}),
    "time": (lambda k: NOON + pd.to_timedelta(k, "D"), {"csv", "xlsx", "stata", "spss"}),
    "zoned time": (lambda k: NOON.tz_localize("Europe/Paris") + pd.to_timedelta(k, "D"), {"csv"}),
    "duration": (lambda k: pd.to_timedelta(k, "h"), {"csv"}),
}


def write_arff(frame, path):
    lines = [
        "@relation r",
        "@attribute g string",
        "@attribute x real",
        "@attribute y real",
        "@data",
    ]
    path.write_text("\n".join([*lines, *(f"{g!r},{x},{y}" for g, x, y in frame.to_numpy())]))


WRITERS = {
    "parquet": lambda frame, path: frame.to_parquet(path, row_group_size=25),
    "feather": lambda frame, path: frame.to_feather(path),
    "polars": lambda frame, path: pl.from_pandas(frame).write_ipc(path),
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "json": lambda frame, path: frame.to_json(path, double_precision=15),
    "arff": write_arff,
    "stata": lambda frame, path: pyreadstat.write_dta(frame, path),
    "spss": lambda frame, path: pyreadstat.write_sav(frame, path),
}


def drawn(labels, quantity, seed):
    rng = np.random.default_rng(seed)
    values, label_formats = LABELS[labels]
    places = rng.permutation(np.arange(ROWS) % len(values))
    steps = pd.Series(rng.integers(0, 200, ROWS))
    y = (3 * places + steps / 50 + rng.normal(size=ROWS)).round(3)
    make, formats = QUANTITIES[quantity]
    frame = pd.DataFrame({"g": values[places].reset_index(drop=True), "x": make(steps), "y": y})
    X = np.column_stack([np.eye(len(values))[places], steps])
    expected = pytest.approx(X @ np.linalg.lstsq(X, y)[0], abs=1e-8)
    return frame, expected, ["parquet", "feather", "polars", *sorted(label_formats & formats)]


@pytest.mark.parametrize("labels", LABELS)
@settings(max_examples=3)
@given(
    quantity=st.sampled_from(list(QUANTITIES)),
    formula=st.sampled_from(["y ~ x + factor(g)", "y ~ x | g"]),
    seed=seeds,
)
def test_every_format_gives_the_predictions_of_the_frame(
    labels, quantity, formula, seed, tmp_path, databases
):
    frame, expected, formats = drawn(labels, quantity, seed)
    sources = {"frame": frame}
    for kind in formats:
        sources[kind] = tmp_path / f"rows.{kind}"
        WRITERS[kind](frame, sources[kind])
    exported = list(sources)[seed % len(sources)]
    for trained_on, source in sources.items():
        fit_table(source, formula=formula, cv=0).save(tmp_path / "model.json")
        model = load(tmp_path / "model.json")
        for scored_on, rows in sources.items():
            assert model.predict(rows) == expected, (trained_on, scored_on)
        for target, results in (
            everywhere(model, frame, databases) if trained_on == exported else ()
        ):
            assert results["prediction"].to_numpy(float) == expected, (trained_on, target)
