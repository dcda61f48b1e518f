"""Tables and figures say what a reader needs, in a form that a paper can take."""

import re
import shutil
import subprocess
import warnings

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from support import command, houses

from steepest import InputError, fit_table
from steepest.output.comparison import compare
from steepest.text import with_error

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")
TRIAL = pd.DataFrame(
    {"arm": np.repeat(["a", "b"], 2000), "y": np.repeat([1, 0] * 2, [100, 1900, 200, 1800])}
)
NAMES = ["a_b & 5% #1 $x$ {y}", "\\input{secret} ~^ <i>|", "[*]--é ñ ß α 中 😀", '<script>"`']


@pytest.mark.parametrize(
    ("value", "error", "written"),
    [
        (6.500051, 0.7429884, "6.500"),
        (123456.7, 2345.0, "123460"),
        (-0.00001, 0.09996, "0.000"),
        (3.14159e-12, 2e-13, "3.142e-12"),
        (1.23456789, np.nan, "1.235"),
    ],
)
def test_a_figure_is_rounded_by_its_error(value, error, written):
    assert with_error(value, error) == written


def test_an_odds_ratio_stands_beside_its_own_interval():
    """The interval is Woolf's."""
    ratio, error = 200 / 1800 * 1900 / 100, np.sqrt(1 / 100 + 1 / 1900 + 1 / 200 + 1 / 1800)
    expected = [f"{ratio * np.exp(k * 1.96 * error):.2f}" for k in (0, -1, 1)]
    model = fit_table(TRIAL, formula="y ~ arm", cv=0)
    (line,) = (line for line in str(model).splitlines() if line.startswith("arm=b (vs a)"))
    assert line.split()[-3:] == expected
    assert f"[{expected[1]}, {expected[2]}]" in compare({"m": model._saved}, "text", True)
    assert "Standard errors: classical." in str(model) and str(model).count("onverged") == 1
    assert f"<td>{expected[2]}</td>" in model._repr_html_()


def test_terms_take_the_files_titles(tmp_path):
    table = houses().drop(columns="sold")
    pyreadstat.write_dta(
        table, str(tmp_path / "t.dta"), column_labels={"town": "Town of sale", "area": "Area (m²)"}
    )
    model = fit_table(tmp_path / "t.dta", formula="price ~ town * area")
    assert "Town of sale: Oak (vs Ash)" in str(model)
    assert "Town of sale: Oak × Area (m²)" in str(model)
    assert "town=Oak:area" in model.coefficients


def oddly_named():
    table = houses(200).assign(town=np.resize(NAMES, 200)).rename(columns={"area": NAMES[0]})
    return table, fit_table(table, "price", drop="sold", cv=0)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_whatever_the_names(tmp_path):
    saved = oddly_named()[1]._saved
    table = compare({NAMES[1]: saved, NAMES[2]: saved}, "latex")
    document = f"\\documentclass{{article}}\\begin{{document}}\n{table}\n\\end{{document}}"
    (tmp_path / "t.tex").write_text(document, "utf-8")
    line = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "t.tex"]
    assert subprocess.run(line, cwd=tmp_path, check=False).returncode == 0
    assert "\\input" not in table


def test_names_stay_text_in_html_and_in_figures(tmp_path):
    table, model = oddly_named()
    for page in (compare({NAMES[3]: model._saved}, "html"), model._repr_html_()):
        assert "<script>" not in page and "<i>" not in page and "&lt;i&gt;" in page
    model.means(table, "town", plot=tmp_path / "means.svg")
    assert "<script" not in (tmp_path / "means.svg").read_text()


def test_compare_writes_the_format_that_the_name_ends_with(tmp_path):
    fit_table(TRIAL, formula="y ~ arm", cv=0).save(tmp_path / "m.json")
    command("compare", "m.json", "--ratio", "-o", "t.html", cwd=tmp_path)
    assert re.search(r"<td[^>]*>2\.11\*\*\*</td>", (tmp_path / "t.html").read_text())
    assert command("compare", "m.json", "-o", "m.json", cwd=tmp_path).returncode == 2
    with pytest.raises(InputError, match="logit or a log link"):
        compare({"m": fit_table(houses())._saved}, "text", True)


def test_the_report_of_a_formula_leads_with_its_estimates(tmp_path):
    fit_table(TRIAL, formula="y ~ arm").report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "arm=b (vs a): odds ratio 2.11 (95% interval 1.65 to 2.71)" in page
    assert page.index("Estimates, in") < page.index("How well it predicts")
    assert "picks the right class" not in page


def test_each_figure_is_saved_alone(tmp_path):
    model = fit_table(houses(), formula="price ~ town * rooms + sold")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.report(tmp_path / "r.html", figures=tmp_path / "figures")
    for name in ("estimates", "town", "rooms-by-town", "residuals-over-time"):
        assert (tmp_path / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert "<svg" in (tmp_path / "figures" / f"{name}.svg").read_text()
    assert "town=Oak (vs Ash), where rooms is 0:" in (tmp_path / "r.html").read_text()


def test_a_wrong_name_gets_the_nearest_right_ones():
    with pytest.raises(InputError, match=r"Did you mean 'price'\?"):
        fit_table(houses(), "prize")
    with pytest.raises(InputError, match="Did you mean 'model'") as error:
        fit_table(houses(), modle="linear")
    assert "scheduler" not in str(error.value)
