"""The user's table, and what they chose of it, outlast whatever else they do."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from support import command, houses

from steepest import textbook

FLATS = "area,rooms,rent\n30,1,700\n45,3,850\n50,2,990\n80,4,1250\n95,3,1600\n"
POINTS = [[30, 700], [45, 850], [50, 990], [80, 1250], [95, 1600]]


@pytest.fixture
def page(opened):
    tab = opened()
    tab.fill("#pasted", FLATS)
    return tab


def test_a_classifier_splits_a_target_of_numbers_and_says_so(page):
    page.choose(model="perceptron")
    assert page.chosen("data") == ["Your own"]
    assert "“rent” up to 990 and above 990" in page.inner_text("#adapted")
    assert page.locator("#data .second").count() == 2
    page.choose(model="linear")
    assert page.reloaded_data()["points"] == POINTS


def test_linear_regression_keeps_a_table_of_classes(opened):
    page = opened()
    page.fill("#pasted", "a,b,kind\n1,2,cat\n2,1,cat\n4,5,dog\n5,3,dog\n")
    page.choose(model="linear")
    assert page.reloaded_data()["classes"] == ["cat", "dog"]
    assert page.chosen("model", "data") == ["Linear regression", "Your own"]


def test_a_lesson_and_a_click_on_its_chart_leave_the_table(page):
    page.click("[value=xor] >> nth=0")
    page.click("#data", position={"x": 200, "y": 130})
    assert page.locator("#data .point").count() == 49
    page.reload()
    assert "the charts now show other points" in page.inner_text("#read")
    assert "700" not in page.evaluate("location.href")
    page.choose(data="own")
    assert "Using 5 rows" in page.inner_text("#read") and page.reloaded_data()["points"] == POINTS


def test_the_latest_table_outlasts_going_back_and_a_reload(page):
    page.click("[value=xor] >> nth=0")
    page.press("#pasted", "Control+End")
    page.keyboard.insert_text("60,2,1000")
    page.go_back()
    page.go_back()
    page.wait_for_function("document.querySelectorAll('#data .point').length == 5")
    page.reload()
    assert page.input_value("#pasted") == FLATS + "60,2,1000"


def test_edits_go_to_a_copy(page):
    page.click("#data", position={"x": 100, "y": 30})
    assert page.locator("#data .point").count() == 6
    page.click("#show-table")
    assert page.reloaded_data()["points"] == POINTS


def test_choosing_columns_keeps_the_settings_and_the_focus_and_outlasts_a_reload(page):
    page.fill("#rate-value", "0,002")
    page.uncheck("[name=scale]")
    page.focus("[name=first]")
    page.keyboard.press("ArrowDown")
    assert page.evaluate("document.activeElement.name") == "first"
    page.choose(target="0")
    page.reload()
    assert page.chosen("target", "first") == ["area", "rooms"]
    assert page.input_value("#rate-value") == "0.002" and not page.is_checked("[name=scale]")
    assert page.input_value("#pasted") == FLATS

    page.fill("#pasted", FLATS + "60,2,1000\n")
    assert page.chosen("target", "first") == ["area", "rooms"]
    assert page.input_value("#rate-value") == "0.002"


def test_a_mistake_in_the_text_leaves_the_charts(page):
    page.fill("#pasted", FLATS + "70,3,1,100\n")
    assert "Line 7" in page.inner_text("#fault")
    assert page.reloaded_data()["points"] == POINTS


def test_a_shared_link_shows_the_points_without_the_choosers(page, opened):
    page.choose(first="1")
    page.reload()
    other = opened(page.evaluate("location.hash")[1:])
    assert other.is_hidden("#columns") and "give the table again" in other.inner_text("#read")
    assert other.reloaded_data()["inputs"] == ["rooms"]


def test_two_species_of_iris_at_a_tiny_rate(opened, tmp_path):
    assert command("play", "sample:iris", "-o", tmp_path / "iris.html").returncode == 0
    page = opened(path=tmp_path / "iris.html")
    page.choose(model="adaline")
    page.uncheck("[name=scale]")
    page.fill("#rate-value", "0.0001")
    page.choose(second="2", positive="versicolor", negative="setosa")
    page.step(3)
    page.reload()
    iris = load_iris()
    X = np.c_[iris.data[:100, [0, 2]], np.ones(100)]
    wanted = textbook.batch_gradient_descent(X, iris.target[:100], 0.0001, 3)
    np.testing.assert_allclose(page.weights(), wanted)
    assert page.chosen("negative", "positive") == ["setosa", "versicolor"]
    assert page.chosen("second")[0].startswith("petal")


def test_names_that_look_like_html_stay_text(opened, tmp_path):
    name, page = "<img src=x onerror=f()>", opened()
    page.fill("#pasted", f"{name};kind\n1;{name}\n2;b\n3;b\n4;{name}\n")
    for place in ("#update", "#equation", "#read"):
        assert name in page.inner_text(place)
    assert not page.locator("img").count()

    houses().rename(columns={"area": "</script><b>"}).to_csv(tmp_path / "h.csv", index=False)
    assert command("play", tmp_path / "h.csv", "-o", tmp_path / "p.html").returncode == 0
    page = opened(path=tmp_path / "p.html")
    assert page.locator("#data .point").count() == 60
    assert "</script><b>" in page.inner_text("#update")
