import csv
import gzip
import re
import warnings
import zipfile
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file
from support import houses, least_squares, problem

from steepest import DataWarning, InputError, LogisticRegression, fit_table
from steepest.reading.formats import stream, workbook

TABLE = houses()
CLEAN = TABLE.to_csv(index=False)
HEAD, *ROWS = CLEAN.splitlines()
EXPECTED = pytest.approx(least_squares(TABLE), rel=1e-8)


def lines(*rows):
    return "\n".join(rows) + "\n"


def formatted(form, **options):
    return TABLE.assign(area=TABLE.area.map(form)).to_csv(index=False, **options)


ORDINARY = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces around": CLEAN.replace(",", " , "),
    "aligned": TABLE.to_string(index=False).replace("Elm Row", '"Elm Row"'),
    "aligned with gaps": CLEAN.replace(",", "   "),
    "all quoted": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "single quotes": TABLE.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, quotechar="'"),
    "decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "thousands": formatted("{:,}".format),
    "german thousands": formatted(
        lambda x: f"{x:,}".translate(str.maketrans(",.", ".,")), sep=";", decimal=","
    ),
    "money": formatted("${:,.2f}".format),
    "units in cells": formatted("{} m2".format),
    "day first": TABLE.to_csv(index=False, date_format="%d/%m/%Y"),
    "month first": TABLE.to_csv(index=False, date_format="%m/%d/%Y %H:%M"),
    "month names": TABLE.to_csv(index=False, date_format="%b %d, %Y"),
    "title": lines("Sales, 2024", "", HEAD, *ROWS),
    "padded titles": lines("Sales,,,,", "Exported,2024-05-01,,,", ",,,,", HEAD, *ROWS),
    "units under the names": lines(HEAD, ",m2,,n,EUR", *ROWS),
    "one unit under the names": lines(HEAD, ",-,,-,$", *ROWS),
    "groups above the names": lines("Place,Inputs,,,Output", HEAD, *ROWS),
    "groups, names and units": lines("a,b,b,b,c", HEAD, ",(m2),,-,[EUR]", *ROWS),
    "other names above": lines("c1,c2,c3,c4,c5", HEAD, *ROWS),
    "questions under the names": lines(
        HEAD, 'Where?,"How big,\nin m2?",When?,Rooms?,Paid?', "{a},{b},{c},{d},{e}", *ROWS
    ),
    "a logger's four rows": lines("LOG,site 4,v2", HEAD, "-,m2,TS,n,EUR", ",Avg,,Smp,Avg", *ROWS),
    "long prose": lines(
        *['Sold "as is", in 2023, and 2024; see "notes.', "", "More"] * 40, HEAD, *ROWS
    ),
    "comments": lines(*[f"# sensor {k}, 12, 5, 7, 9" for k in range(90)], HEAD, *ROWS),
    "prose above spaces": "Sales of houses in the three towns (2023)\na, b, c, d, e\n"
    + CLEAN.replace(",", " ").replace("Elm Row", '"Elm Row"'),
    "a marked header": "Data: " + CLEAN.replace(",", " ").replace("Elm Row", '"Elm Row"'),
    "the header again": lines(HEAD, *ROWS[:20], HEAD, *ROWS[20:]),
    "flags": formatted(lambda x: f"{x} {['', 'p', 'e', 'bu'][int(x) % 4]}"),
    "footnotes": formatted(lambda x: f"{x}{['', '', '*', ' (p)', '[1]'][int(x) % 5]}"),
    "marks for gaps": CLEAN
    + "".join(f"Oak,1,2024-01-01,2,{m}\n" for m in (":", "***", ": c", "…")),
    "excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": lines(HEAD, *ROWS[:9], "", "  ", ",,,,", *ROWS[9:], ",,,,", ""),
    "empty last columns": CLEAN.replace("\n", ",,\n"),
    "a separator ends each row": lines(HEAD, *(row + "," for row in ROWS)),
    "a level in another case": CLEAN.replace("Oak", "OAK", 1),
    "percentages": formatted(lambda x: f"{round(x * 100)}%"),
    "numpy's header": "# " + CLEAN.replace(",", " ").replace("Elm Row", '"Elm Row"'),
    "r's row names": lines(HEAD, *(f'"{k}",{row}' for k, row in enumerate(ROWS, 1))),
    "some dates typed": TABLE.assign(
        sold=[f"{day:%d/%m/%Y}" if day.day > 20 else day.date() for day in TABLE.sold]
    ).to_csv(index=False),
    "an index": TABLE.to_csv(),
    "identifiers": TABLE.assign(
        house_id=range(100, 160), note=[f"a b\n{k}" for k in range(60)]
    ).to_csv(index=False),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="d[1].csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding) if isinstance(text, str) else text)
        return tmp_path / name

    return save


@pytest.mark.parametrize("form", ORDINARY)
def test_an_ordinary_file_gives_the_clean_result(form, saved):
    model = fit_table(saved(ORDINARY[form]), "PRICE", cv=0)
    assert (model.rows, model.coefficients) == (60, EXPECTED)


def test_every_format_gives_the_same_result(saved, tmp_path):
    TABLE.to_parquet(tmp_path / "t.parquet", row_group_size=7)
    TABLE.assign(area=TABLE.area * 1e-12).to_excel(
        tmp_path / "t.xlsx", index=False, startrow=2, startcol=1
    )
    shouted = TABLE[30:].iloc[:, ::-1].rename(columns=str.upper).to_csv(index=False, sep=";")
    halves = [saved(lines(HEAD, *ROWS[:30]), "a.csv"), saved(shouted, "b.csv")]
    packed = saved(gzip.compress(CLEAN.encode()), "t.gz")
    for source in (
        TABLE,
        pl.from_pandas(TABLE),
        tmp_path / "t.parquet",
        packed,
        halves,
        tmp_path / "[ab].csv",
    ):
        assert fit_table(source, cv=0).coefficients == EXPECTED
    area = fit_table(tmp_path / "t.xlsx").coefficients["area"]
    assert area * 1e-12 == pytest.approx(EXPECTED.expected["area"], rel=1e-9)


def test_a_survey_with_a_column_for_each_choice(saved):
    rng = np.random.default_rng(0)
    picks, happy = rng.random((60, 2)) < 0.5, rng.choice(["Yes", "No"], 60)
    rows = [
        f"{900 + k},{'Bus' * a},{'Bike' * b},{c}"
        for k, ((a, b), c) in enumerate(zip(picks.tolist(), happy))
    ]
    path = saved(lines("ID,Which do you use?,,Happy?", ",Bus,Bike,Response", *rows))
    model = fit_table(path, cv=0)
    assert (model.rows, model.target, model.classes) == (60, "Happy?", ["No", "Yes"])
    assert list(model.coefficients) == [f"Which do you use? {n}=(missing)" for n in ("Bus", "Bike")]


def test_a_first_row_with_one_stray_word_is_not_a_header(saved):
    with pytest.raises(InputError, match="line 2, column 'area': 'ask'"):
        fit_table(saved(lines(HEAD, "Oak,ask,,,", *ROWS)), "area")


@pytest.mark.parametrize("cell", ["5 k", "2 bn", "20 in", "5 cr"])
def test_letters_that_could_scale_a_number_are_no_flag(cell, saved):
    with pytest.raises(InputError, match=f"'{cell}' is not a finite number"):
        fit_table(saved(CLEAN + f"Oak,{cell},2024-01-01,2,3\n"))


BODY = [f"{'AB'[k % 2]},{k * 7 % 11},{k * 5 % 13}" for k in range(20)]


@pytest.mark.parametrize(
    ("top", "options", "target", "rows"),
    [
        (["C,NA,NA"], {}, "column3", 20),
        (["class,400,410"], {}, "410", 20),
        (["#t,x,y", "#tag,m/s,degC"], {}, "y", 20),
        (["t,x,y", "C,tbd,rare"], {"na_values": "tbd,rare"}, "y", 20),
        (["t,x,y", "C,low,high"], {"header": True, "categorical": "x,y", "alpha": 1}, "y", 21),
    ],
)
def test_where_the_header_ends(top, options, target, rows, saved):
    model = fit_table(saved(lines(*top, *BODY)), cv=0, **options)
    assert (model.target, model.rows) == (target, rows)
    assert any("are its header" in note for note in model.notes) == top[0].startswith("#")


def test_a_censored_first_row_is_not_a_header(saved):
    with pytest.raises(InputError, match=r"line 2, column 'y': '<0\.01'"):
        fit_table(saved(lines("t,x,y", "blank,ND,<0.01", *BODY)))


def test_a_first_row_of_one_label_gets_its_prediction(saved):
    model = fit_table(saved(lines("t,x,y", *BODY)), cv=0)
    with pytest.warns(DataWarning):
        assert len(model.predict(saved(lines("C,", "A,3", "B,4")))) == 3


def test_questions_above_answers_that_are_all_text(saved):
    rows = [f"{'AB'[k % 2]},{['yes', 'no', 'no'][k % 3]}" for k in range(30)]
    path = saved(lines("Q1,Q2", "Which team?,Happy?", "{id:1},{id:2}", *rows))
    assert fit_table(path, cv=0).classes == ["no", "yes"]


def test_no_header(saved):
    model = fit_table(saved(lines(*ROWS)))
    assert (model.rows, model.target) == (60, "column5")
    assert model.coefficients["column2"] == pytest.approx(EXPECTED.expected["area"])


def test_libsvm(tmp_path):
    X, y = problem(classes=2)
    X[np.abs(X) < 0.8] = 0
    dump_svmlight_file(X, 2 * y - 1, str(tmp_path / "d"), zero_based=False, comment="made up")
    model, peer = fit_table(tmp_path / "d"), LogisticRegression().fit(X, 2 * y - 1)
    assert list(model.coefficients.values()) == pytest.approx(peer.coef_[0])
    assert (model.predict(tmp_path / "d") == peer.predict(X)).all()
    (tmp_path / "bare").write_text("1:2 3:-1\n2:0.5\n1:-3 4:1\n")
    expected = peer.predict_proba([[2, 0, -1, 0], [0, 0.5, 0, 0], [-3, 0, 0, 1]])
    assert model.predict_proba(tmp_path / "bare") == pytest.approx(expected)


FIRST_NINE = TABLE[["area", "rooms", "price"]][:9].sum()
DOUBTFUL = [
    (
        CLEAN + "Total,1,,2,3\n",
        "line 62 looks like a row of totals.*drop_lines=62",
        {"drop_lines": "62"},
    ),
    (
        CLEAN + f",{TABLE.area.sum()},,{TABLE.rooms.sum()},{TABLE.price.sum()}\n",
        "line 62.*totals",
        {"drop_lines": 62},
    ),
    (
        CLEAN + "Oak,ask,2024-01-01,2,3\n",
        "line 62, column 'area': 'ask'.*na_values",
        {"na_values": "ask", "missing": "drop"},
    ),
    (
        CLEAN + "Total,1,,2,3\nSource: our books,,,,\n",
        "line 62 looks like a row of totals.*'Total'",
        {"drop_lines": [62, 63]},
    ),
    (
        lines(HEAD, *ROWS[:9], "Ash total,{},,{},{}".format(*FIRST_NINE), *ROWS[9:]),
        "line 11 looks like a row of totals",
        {"drop_lines": 11},
    ),
    (CLEAN + "Oak,1,2024-01-01,2,3,4\n", "line 62 has 6 cells", {"drop_lines": 62}),
    (lines(HEAD, "Oak,1", *ROWS), "line 2 has 2 cells", {"drop_lines": 2}),
    (
        lines(HEAD, *ROWS[:5], 'Oak,1,2024-01-01,2,"3', *ROWS[5:]),
        "line 7 has a quote",
        {"drop_lines": 7},
    ),
    (CLEAN + "Oak,inf,2024-01-01,2,3\n", "line 62, column 'area'", {"drop_lines": 62}),
    (CLEAN.encode("utf-16"), "line 1 is not utf-8.*encoding", {"encoding": "utf-16"}),
]


@pytest.mark.parametrize(
    ("text", "message", "remedy"), DOUBTFUL, ids=[case[1] for case in DOUBTFUL]
)
def test_a_doubt_is_named_and_its_flag_settles_it(text, message, remedy, saved):
    with pytest.raises(InputError, match=message):
        fit_table(saved(text))
    assert fit_table(saved(text), cv=0, **remedy).coefficients == EXPECTED


def test_ambiguous_numbers_and_dates(saved):
    numbers = saved("x;y\n1.000;1\n2.000;3\n3.000;8\n")
    with pytest.raises(InputError, match=r"line 2, column 'x': '1.000'.*decimal="):
        fit_table(numbers)
    assert fit_table(numbers, decimal=",").coefficients == {"x": pytest.approx(0.0035)}
    dates = saved("x,y\n01/02/2024,1\n02/02/2024,3\n03/02/2024,8\n")
    with pytest.raises(InputError, match=r"line 2, column 'x': '01/02/2024'.*date_format"):
        fit_table(dates)
    assert fit_table(dates, date_format="%d/%m/%Y").coefficients == {"x": pytest.approx(3.5)}


@pytest.mark.filterwarnings("ignore::steepest.CollinearityWarning")
def test_what_only_a_late_row_shows(saved, monkeypatch):
    monkeypatch.setattr("steepest.reading.formats.delimited.RUN", 64)
    early = ["1;01/02/2024;;1", "2;02/02/2024;;3", "4;04/02/2024;;4"] * 40
    model = fit_table(
        saved(lines("x;day;tag;y", *early, *["2,5;13/02/2024;new;2", "1,5;14/02/2024;old;7"] * 3))
    )
    numbers, days = model._saved.features[:2]
    assert (numbers.form, days.high - days.low) == (",", 13)
    assert "tag=old" in model.coefficients


@given(
    labels=st.lists(st.text("ab,;\"' \n|", min_size=1, max_size=5), min_size=2, max_size=2),
    mark=st.sampled_from(",;\t|"),
)
def test_whatever_pythons_writer_writes_is_read_back(labels, mark, tmp_path):
    table = TABLE.assign(town=[f"x{labels[k % 2]}{k % 2}" for k in range(60)])
    table.to_csv(tmp_path / "t.csv", index=False, sep=mark)
    typed = fit_table(table, cv=0).coefficients
    tidied = {" ".join(name.split()): value for name, value in typed.items()}
    assert fit_table(tmp_path / "t.csv", cv=0).coefficients == tidied


def test_limits_are_refused(saved, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="limit is 50,000"):
        fit_table(saved(lines(*[",".join("1" * 50_001)] * 3)))
    with pytest.raises(InputError, match="line 2 is longer than the limit"):
        fit_table(saved("a,b\n" + "1" * (stream.MAX_LINE + 1_000_000)))
    with pytest.raises(InputError, match="over 100,000 levels"):
        fit_table(
            pd.DataFrame({"a": np.arange(100_001), "y": np.arange(100_001) % 3}), categorical="a"
        )
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 1000)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/workbook.xml", "0" * 2000)
    with pytest.raises(InputError, match="unpacks to 2,000 bytes"):
        fit_table(tmp_path / "big.xlsx")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        (HEAD, "no rows"),
        (b"PAR1junk", "Parquet"),
        (b"PK\x03\x04junk", "workbook"),
        (gzip.compress(CLEAN.encode())[:200], "Cannot read"),
        ("1 1:2\n0 1:3\n1 2:x\n", "line 3"),
        ("y\n1\n2\n", "no column to learn from"),
    ],
    ids=lambda value: re.sub(r"\W", "", str(value))[:12],
)
def test_an_unusable_file(content, cause, saved):
    with pytest.raises(InputError, match=cause):
        fit_table(saved(content))


def test_a_level_may_be_called_total(saved):
    assert fit_table(saved(CLEAN.replace("Oak", "Total loss")), cv=0).rows == 60


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        ("5% 7% 9 2%", "'2%' is read as 0.02, but '9' as it stands"),
        ("$5 $7 €9 $2", "line 4, column 'x': '€9' is in another currency"),
        ("20231230 20240102 20240103 20240301", "--date-format %Y%m%d"),
        ("25/03/55 25/03/62 25/03/75 25/03/90", "from 1975-03-25 to 2062-03-25"),
        ("01234 90210 10001 02134", "'01234' looks like a code"),
        ("1 2 3 tbc tbc 1 2 3", r"read as labels because of 'tbc' \(.*line 5"),
    ],
)
def test_a_reading_that_may_surprise_is_noted(cells, note, saved):
    rows = (f"{cell},{k * k}" for k, cell in enumerate(cells.split()))
    assert re.search(note, " ".join(fit_table(saved(lines("x,y", *rows)), cv=0).notes))


def test_a_workbook_of_text_numbers_durations_and_dated_names(tmp_path):
    rng, book = np.random.default_rng(0), openpyxl.Workbook()
    book.active.append([datetime(2024, 1, 1), "typed", "took", "y"])
    for a, b, c in rng.integers(1001, 9000, (12, 3)).tolist():
        typed, took = f"{b / 100}".replace(".", ","), timedelta(minutes=c)
        book.active.append([a / 1000, typed, took, (a + 20 * b + 3 * c / 1.44) / 1000])
    book.save(tmp_path / "b.xlsx")
    for options in ({}, {"decimal": ","}):
        with pytest.warns(DataWarning, match="leak"):
            model = fit_table(tmp_path / "b.xlsx", cv=0, **options)
        assert list(model.coefficients.values()) == pytest.approx([1, 2, 3], rel=1e-5)


def test_intervals_and_periods_of_pandas(tmp_path):
    table = TABLE.assign(town=pd.cut(TABLE.area % 10, 3), sold=TABLE.sold.dt.to_period("D"))
    plain = TABLE.assign(town=table.town.astype(str))
    assert fit_table(table, cv=0).coefficients == pytest.approx(least_squares(plain))


def test_each_row_to_predict_gets_its_prediction_or_a_warning(saved):
    model = fit_table(saved("x,y\n0,1\n1,2\n2,2\n5,7\n,3\n"), cv=0)
    expected = model.predict(pd.DataFrame({"x": [4.5, None, 3.25]}))
    for text in ('x\n4.5\n""\n3.25\n\n', "x\n4,5\nNA\n3,25\n"):
        assert model.predict(saved(text)) == pytest.approx(expected)
    with pytest.warns(DataWarning, match="1 blank row between"):
        assert model.predict(saved("x\n4.5\n\n3.25\n")) == pytest.approx(expected[::2])


def test_the_model_settles_whether_rows_to_predict_have_a_header(saved):
    X, y = problem(d=2)
    model = fit_table(pd.DataFrame(X).assign(y=y), cv=0)
    assert len(model.predict(saved("0,1\n1,2\n0,0\n"))) == 2
    words = saved(lines(*["red,big,yes", "red,big,no", "blue,small,no", "blue,big,yes"] * 2))
    model = fit_table(words, alpha=0.1, cv=0)
    assert len(model.predict(saved("red,small\nblue,big\n"))) == 2


@pytest.mark.parametrize("order", [1, -1])
def test_each_file_has_its_own_decimal_mark_and_date_order(order, saved):
    american = TABLE[:30].to_csv(index=False, date_format="%m/%d/%Y")
    european = TABLE[30:].to_csv(index=False, date_format="%d/%m/%Y", sep=";", decimal=",")
    files = [saved(american, "us.csv"), saved(european, "eu.csv")][::order]
    assert fit_table(files, cv=0).coefficients == EXPECTED
    with pytest.raises(InputError, match="is not a finite number"):
        fit_table(files, cv=0, decimal=".")


@given(st.lists(st.sampled_from(["1.5", "2,5", "1.234", "3", "13/01/2024", "01/13/2024", "a"])))
def test_any_mix_of_forms_ends(cells):
    frames = [pd.DataFrame({"x": [cell] * 2, "y": [k, k + 0.5]}) for k, cell in enumerate(cells)]
    with warnings.catch_warnings(action="ignore"):
        try:
            assert fit_table(frames, model="linear", cv=0).rows == 2 * len(cells)
        except InputError as error:
            assert re.search("line|row|No file|column", str(error))


def test_files_that_differ_or_repeat_are_noted(saved):
    plain, wider = saved(CLEAN, "a.csv"), saved(TABLE.assign(promo=1).to_csv(index=False), "b.csv")
    notes = " ".join(fit_table([plain, wider, plain], cv=0).notes)
    assert "Left out 'promo'" in notes and "a.csv is given more than once" in notes
    assert "The index, 'town', is not used" in fit_table(TABLE.set_index("town"), cv=0).notes[0]


def test_money_and_dates_unlike_those_of_training(saved):
    text = lines(
        "x,d,y", " $ -  ,01/15/2024,1", "$2,03/20/2024,4", "$4,06/25/2024,6", "$5,1/1/2024,9"
    )
    model, days = fit_table(saved(text), cv=0), [14, 79, 176, 0]
    expected = np.linalg.lstsq(np.column_stack([[0, 2, 4, 5], days, [1] * 4]), [1, 4, 6, 9])[0]
    assert list(model.coefficients.values()) == pytest.approx(expected[:2])
    with pytest.warns(DataWarning, match=r"is in '€', but was in '\$'"):
        model.predict(saved(lines("x,d", "€2,01/15/2024")))
    with pytest.warns(DataWarning, match="read as %d/%m/%Y.*%m/%d/%Y in training"):
        model.predict(saved(lines("x,d", "2,01/04/2024", "2,25/04/2024")))


def test_merged_cells_and_unsaved_formulas(tmp_path):
    table, path = TABLE.sort_values("town", kind="stable"), tmp_path / "b.xlsx"
    table.set_index(["town", "area"]).to_excel(path, startrow=1, startcol=2)
    book = openpyxl.load_workbook(path)
    assert book.active["C4"].value is None
    book.active["H2"], book.active["H3"] = "double", "=2*G3"
    book.save(path)
    model = fit_table(path, "price", cv=0)
    assert model.coefficients == EXPECTED
    assert "1 formula with no saved value" in " ".join(model.notes)


@pytest.mark.parametrize("footer", [["", "Count,,,,60"], ["Source: ONS,,,,2024"]])
def test_a_footer_with_a_number_is_not_fitted(footer, saved):
    path, line = saved(lines(HEAD, *ROWS, *footer)), 61 + len(footer)
    with pytest.raises(InputError, match=f"line {line} looks like a footer"):
        fit_table(path)
    assert fit_table(path, drop_lines=line, cv=0).coefficients == EXPECTED
