"""Drives the playground in Chromium, and holds its numbers to `steepest.textbook`."""

import json
import os
import shutil
from urllib.parse import urlencode

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from support import ROOT, command, houses

from steepest import largest_stable_rate, textbook
from steepest.learning.playground.page import page as playground

READY = ROOT / "docs" / "play.html"
X = np.random.default_rng(0).normal(0.5, 1, (20, 2)).round(3)
LABELS = (X.sum(axis=1) + np.sin(np.arange(20) * 7) > 1) * 1
ONES = np.ones((20, 1))


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or pytest.skip("needs chromium on the path")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, chromium_sandbox=os.geteuid() != 0)


@pytest.fixture
def opened(browser):
    context, faults = browser.new_context(offline=True, has_touch=True), []

    def open_page(path=READY, width=1300, **state):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda each: each.url.startswith("file:") or faults.append(each.url))
        page.set_viewport_size({"width": width, "height": 1100})
        page.goto(f"{path.as_uri()}#{urlencode({k: json.dumps(v) for k, v in state.items()})}")
        return page

    yield open_page
    context.close()
    assert faults == []


def weights(page):
    cells = page.locator("#update td:nth-child(2)")
    return np.array(cells.evaluate_all("cells => cells.map(each => Number(each.title))"))


def own(classifies):
    if classifies:
        return {"inputs": ["a", "b"], "classes": ["0", "1"], "points": np.c_[X, LABELS].tolist()}
    return {"inputs": ["a"], "target": "b", "points": X.tolist()}


def perceptron():
    model = textbook.Perceptron(0.1, 3).fit(X, LABELS)
    return [*model.weights, model.bias]


LINE, PLANE = np.c_[X[:, 0], ONES], np.c_[X, ONES]
POWERS = X[:, :1] ** [1, 2, 3]
SCALED = np.c_[(POWERS - POWERS.mean(axis=0)) / POWERS.std(axis=0), ONES]
CASES = [
    ({"steps": 9}, textbook.batch_gradient_descent(LINE, X[:, 1], 0.1, 9)),
    (
        {"steps": 40, "descent": "stochastic"},
        textbook.stochastic_gradient_descent(LINE, X[:, 1], 0.1, 2),
    ),
    (
        {"steps": 9, "degree": 3, "scale": True},
        textbook.batch_gradient_descent(SCALED, X[:, 1], 0.1, 9),
    ),
    ({"steps": 9, "model": "adaline"}, textbook.batch_gradient_descent(PLANE, LABELS, 0.1, 9)),
    ({"steps": 9, "model": "logistic"}, textbook.logistic_gradient_descent(PLANE, LABELS, 0.1, 9)),
    ({"steps": 60, "model": "perceptron", "descent": "stochastic"}, perceptron()),
    (
        {"steps": 3000, "degree": 3, "scale": True, "penalty": 0.1},
        [*textbook.normal_equation(SCALED[:, :3], X[:, 1], 0.1 * 20), X[:, 1].mean()],
    ),
]


@pytest.mark.parametrize(("state", "wanted"), CASES, ids=[str(each[0]) for each in CASES])
def test_its_weights_are_the_textbooks(opened, state, wanted):
    page = opened(data="own", own=own("model" in state), rate=0.1, **state)
    np.testing.assert_allclose(weights(page), wanted, rtol=1e-9, atol=1e-12)


def test_stepping_and_the_address(opened):
    page = opened(data="own", own=own(False), rate=0.1)
    assert f"rate {largest_stable_rate(X[:, :1]):.3g}" in page.inner_text("#limit")
    for button in ("#step", "#step", "#step", "#back"):
        page.click(button)
    wanted = textbook.batch_gradient_descent(LINE, X[:, 1], 0.1, 2)
    page.wait_for_url("**/*steps=2*")
    page.reload()
    np.testing.assert_allclose(weights(page), wanted)
    page.click("#reset")
    assert not weights(page).any()
    page.click("#play")
    expect(page.locator("#back")).to_be_enabled()


def test_each_lesson_fits_a_phone(opened):
    page = opened(width=340)
    for button in page.locator("#lessons button").all():
        button.click()
        page.click("#step")
        assert page.inner_text("#status").startswith("After 1 step")
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert "blew up" in opened(rate=5, steps=500).inner_text("#status")


def test_points_and_weights_move_by_touch_and_by_keyboard(opened):
    page = opened()
    page.tap("#data", position={"x": 80, "y": 30})
    assert page.locator("#data .point").count() == 6
    page.focus("#data")
    before = page.inner_text("#status")
    page.keyboard.press("ArrowDown")
    assert page.inner_text("#status") != before
    page.keyboard.press("Delete")
    assert page.locator("#data .point").count() == 5
    page.focus("#surface")
    page.keyboard.press("ArrowRight")
    assert weights(page)[0] > 0 == weights(page)[1]


def test_a_pasted_table_and_names_that_look_like_html(opened, tmp_path):
    name, page = "<img src=x onerror=f()>", opened(degree="nonsense", own=[1], steps=-4)
    page.fill("#pasted", f"My flats\n\n{name};rent\n1,5;3\n2,5;NA\n3;7\n4;8\n")
    assert "Using 3 rows. Left out 2" in page.inner_text("#read")
    assert name in page.inner_text("#update") and not page.locator("img").count()

    houses().rename(columns={"area": "</script><b>"}).to_csv(tmp_path / "h.csv", index=False)
    assert command("play", tmp_path / "h.csv", "-o", tmp_path / "p.html").returncode == 0
    page = opened(tmp_path / "p.html")
    assert page.locator("#data .point").count() == 60
    assert "</script><b>" in page.inner_text("#update")


def test_the_ready_copy_is_current():
    assert READY.read_text("utf-8") == playground()
