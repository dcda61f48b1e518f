"""An option is declared once, and is seen alike as a flag, as a keyword and by a type checker."""

import dataclasses
import re

import pandas as pd
import pytest
from support import ROOT, command, houses

from steepest import InputError, fit_table, options
from steepest.api import keywords


@pytest.mark.parametrize(
    ("typed", "declared"),
    [
        (keywords.FitKeywords, [options.Fitting, options.Reading]),
        (keywords.ScoreKeywords, [options.Scoring, options.Reading]),
    ],
)
def test_the_typed_keywords_are_the_declared_options(typed, declared):
    names = {field.name for declaration in declared for field in dataclasses.fields(declaration)}
    assert typed.__optional_keys__ == names


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        (
            "Pass --drop-lines 2,40, or --keep-totals.",
            "Pass drop_lines=[2, 40], or keep_totals=True.",
        ),
        ("Use --no-intercept or --ignore-case.", "Use fit_intercept=False or keep_case=False."),
        ("--alpha cv, or --na-values '--drop'", "alpha=\"cv\", or na_values='--drop'"),
        ("Leave it out with --drop.", "Leave it out with `drop`."),
        ("The cell '--drop' or --other.", "The cell '--drop' or --other."),
    ],
)
def test_a_flag_is_reworded_as_its_keyword(written, in_python):
    assert options.in_python(written) == in_python


def test_each_front_names_an_option_in_its_own_way(tmp_path):
    table = pd.DataFrame({"t": ["01/02/2024", "03/04/2024"] * 3, "y": range(6)})
    with pytest.raises(InputError, match="date_format='%d/%m/%Y'"):
        fit_table(table)
    table.to_csv(tmp_path / "t.csv", index=False)
    assert "--date-format '%d/%m/%Y'" in command("fit", tmp_path / "t.csv").stderr


PROGRAM = """
import steepest as st
model: st.TableModel = st.fit_table("a.csv", "y", model="poisson", alpha=[0, 1], drop=["id"])
model.predict("b.csv", missing="drop", decimal=",")
st.PoissonRegression(link="identity", alpha="cv").fit([[1]], [1], offset=[0]).outcome_.status
st.LogisticRegression(solver=st.GradientDescent(rule="adam")).fit([[1]], [1]).predict_proba([[1]])
st.fit_table("a.csv", modle="linear")  # wrong
st.LinearRegresion()  # wrong
st.HuberRegression(alfa=1)  # wrong
model.predict("b.csv", cv=3)  # wrong
"""


def test_a_type_checker_finds_just_the_mistakes(tmp_path):
    api = pytest.importorskip("mypy.api")
    (program := tmp_path / "program.py").write_text(PROGRAM)
    options = ["--follow-imports", "silent", "--cache-dir", str(ROOT / ".mypy_cache")]
    report = api.run([str(program), *options])[0]
    wrong = {k for k, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"program.py:(\d+): error", report))) == wrong


@pytest.mark.parametrize("loss", ["log", "squared"])
@pytest.mark.parametrize("model", [None, "linear", "poisson"])
def test_a_loss_that_the_family_has_no_use_for_is_refused(model, loss):
    with pytest.raises(InputError, match="`loss` is for logistic regression"):
        fit_table(houses(), "price", model=model, loss=loss)
