import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from steepest import InputError, fit_table

TABLE = pd.DataFrame({"x": [1.5, 1.5, 2.5, 2.5, 4.0, 4.0], "y": [2.9, 3.1, 4.9, 5.1, 7.9, 8.1]})


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(list(row))
    return book


@pytest.mark.parametrize(
    ("cells", "texts", "hours"),
    [
        (
            [datetime.time(h, 30) for h in (0, 9, 14)],
            ["0:30", "09:30:00", "2:30 PM"],
            [0.5, 9.5, 14.5],
        ),
        (
            [datetime.timedelta(hours=h) for h in (-5.5, 3, 30)],
            ["-5:30", "3:00", "30:00:00"],
            [-5.5, 3, 30],
        ),
        (
            [datetime.timedelta(days=d) for d in (400, 59, 900)],
            ["9600:00", "59 days 00:00:00", "21600:00"],
            [9600, 1416, 21600],
        ),
    ],
)
def test_times_and_durations_are_days_in_every_format(cells, texts, hours, tmp_path):
    y = [1 + h for h in hours]
    workbook([("A title",), (), ("t", "y"), *zip(cells, y)]).save(tmp_path / "t.xlsx")
    pd.DataFrame({"t": texts, "y": y}).to_csv(tmp_path / "t.csv", index=False)
    for source in (tmp_path / "t.xlsx", tmp_path / "t.csv", pd.DataFrame({"t": cells, "y": y})):
        model = fit_table(source, cv=0)
        assert [model.intercept, model.coefficients["t"]] == pytest.approx([1, 24], rel=1e-6)


def test_real_dates_of_1900_stay_dates(tmp_path):
    days = [datetime.datetime(1900, month, 5) for month in (4, 6, 9, 12)]
    workbook([("t", "y"), *zip(days, [1, 3, 2, 5])]).save(tmp_path / "t.xlsx")
    assert any("is dates" in note for note in fit_table(tmp_path / "t.xlsx", cv=0).notes)


def test_hidden_rows_and_errors_are_remarked(tmp_path):
    book = workbook([("x", "y"), *TABLE.to_numpy().tolist(), (3, 0)])
    book.active["B8"], book.active.row_dimensions[3].hidden = "#SPILL!", True
    book.active["B8"].data_type = "e"
    book.save(tmp_path / "t.xlsx")
    model = fit_table(tmp_path / "t.xlsx", cv=0)
    assert model.coefficients["x"] == pytest.approx(2)
    assert all(each in " ".join(model.cautions) for each in ("#SPILL!", "--drop-lines 3"))


def test_parquet_keeps_integer_categories_and_passes_over_binary_keys(tmp_path):
    table = pa.Table.from_pandas(TABLE.assign(x=pd.Categorical([0, 0, 1, 1, 2, 2])))
    keys = pa.array([bytes([200 + k]) * 16 for k in range(6)], pa.binary(16))
    pq.write_table(table.append_column("key", keys), tmp_path / "t.parquet")
    assert fit_table(tmp_path / "t.parquet", "y", cv=0).coefficients == pytest.approx(
        {"x=1": 2, "x=2": 5}
    )


def test_two_stars_reach_every_depth(tmp_path):
    for folder in ("a", "b/c"):
        (tmp_path / folder).mkdir(parents=True)
        TABLE.to_csv(tmp_path / folder / "t.csv", index=False)
    assert fit_table(f"{tmp_path}/**/*.csv", cv=0).rows == 12


def test_libsvm_with_several_labels_is_refused(tmp_path):
    (tmp_path / "t").write_text("".join(f"{k % 3},{k % 4} 1:{k} 2:{k % 5}\n" for k in np.arange(9)))
    with pytest.raises(InputError, match="several labels"):
        fit_table(tmp_path / "t")


def test_a_pickle_is_refused(tmp_path):
    TABLE.to_pickle(tmp_path / "t")
    with pytest.raises(InputError, match="text"):
        fit_table(tmp_path / "t")
