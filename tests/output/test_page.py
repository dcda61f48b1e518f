import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from support import houses

from steepest import fit_table, load

# Frames let one browser lay the page out at two widths, one narrower than a window can be.
_MEASURE = """<script>onload = () => document.body.textContent = JSON.stringify(
  Array.from(frames, frame => ({
    text: frame.document.body.innerText,
    overflow: frame.document.documentElement.scrollWidth - frame.innerWidth,
    pictures: Array.from(frame.document.images, image => image.naturalWidth),
    scripts: frame.document.scripts.length,
    fetched: frame.performance.getEntriesByType("resource").length,
  })))</script>"""
_OFFLINE = "--disable-background-networking --disable-component-update --disable-sync"


def shown(model, folder):
    """The report's text and its number of pictures, once a browser has found it sound."""
    browser = shutil.which("chromium") or pytest.skip("needs chromium on the path")
    model.report(folder / "report.html")
    page = html.escape((folder / "report.html").read_text("utf-8"))
    frames = "".join(f'<iframe width={w} srcdoc="{page}"></iframe>' for w in (1200, 340))
    (folder / "frames.html").write_text(f"<meta charset=utf-8>{_MEASURE}{frames}", "utf-8")
    flags = f"--headless --disable-gpu --disable-quic --no-first-run {_OFFLINE} --dump-dom".split()
    flags += ["--no-sandbox"] * (os.geteuid() == 0)  # Chromium will not start as root otherwise
    line = [browser, *flags, f"--user-data-dir={folder / 'profile'}", folder / "frames.html"]
    dom = subprocess.run(line, capture_output=True, check=True, timeout=120).stdout.decode()
    wide, narrow = json.loads(html.unescape(re.search(r"(?s)<body>(.*)</body>", dom)[1]))
    for view in (wide, narrow):
        assert view["overflow"] <= 0
        assert view["scripts"] == view["fetched"] == 0
        assert all(view["pictures"])
    return wide["text"], len(wide["pictures"])


def test_a_regression(tmp_path):
    table = houses()
    table.loc[:2, "area"] = np.nan
    model = fit_table(table)
    text, pictures = shown(model, tmp_path)
    assert f"explains {model.metrics['cv']['r2']:.1%} of the variation in price" in text
    assert "3 missing values" in text and "town=Oak" in text and "95% from" in text
    assert pictures == 7 + len(model.importance)  # the estimates, the folds, and five of the errors


@pytest.mark.filterwarnings("ignore::steepest.SelectionWarning")
def test_a_classifier_trained_by_descent(tmp_path):
    model = fit_table("sample:iris", solver="batch", alpha=[0.01, 0.1])
    text, _ = shown(model, tmp_path)
    for part in ("Confusion matrix", "top left corner", "face value", "chose the alpha"):
        assert part in text
    assert "path of gradient descent" in text and "below the line cannot blow up" in text
    assert re.search(r"setosa\s+50\s+0\s+0", text)


@pytest.mark.parametrize("target", ["price", "town"])
def test_names_stay_text(target, tmp_path):
    names = ["<script>alert(1)</script>", "$x^$", "a\"b'c&amp;", "=1+1", "[bold]" + "w" * 90]
    table = houses(120).replace({"Ash": "</td><script>", "Oak": "$y_$"})
    renamed = dict(zip(table.columns, names))
    text, _ = shown(fit_table(table.rename(columns=renamed), renamed[target]), tmp_path)
    assert [name for name in (*names, "</td><script>", "$y_$") if name not in text] == []


def test_a_loaded_model_has_a_report_with_only_its_forest_plot(tmp_path):
    fit_table(houses()).save(tmp_path / "m.json")
    text, pictures = shown(load(tmp_path / "m.json"), tmp_path)
    assert ("town=Oak" in text, pictures) == (True, 1)
