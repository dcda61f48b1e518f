"""Each lesson shows what its sentence says, when the learner does as it says."""

import re

import numpy as np
import pytest
from support import ROOT

HOURS = [1, 2, 3, 4, 5]
BEST_LINE = np.polyfit(HOURS, [2, 4, 5, 4, 5], 1)

# This gives the width and the height, in pixels, of the palest region of the loss surface.
LOWEST_REGION = """canvas => {
  const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const isWhite = (at) => data[4 * at] === 255 && data[4 * at + 2] === 255;
  const places = [...Array(data.length / 4).keys()].filter(
    (at) => [0, 1, 2, width, 2 * width].every((next) => isWhite(at + next)),
  );
  const span = (values) => Math.max(...values) - Math.min(...values);
  return [span(places.map((at) => at % width)), span(places.map((at) => Math.floor(at / width)))];
}"""


def loss(page):
    return page.figures()[1]


def mistakes(page):
    return page.figures()[2]


def points_of(page):
    """Return the sample's points. Copying and removing one puts them in the address."""
    page.focus("#data")
    for key in ("Space", "Enter", "Delete"):
        page.keyboard.press(key)
    return np.array(page.reloaded_data()["points"])


def least_loss(points):
    x, y = points.T
    return np.mean((np.polyval(np.polyfit(x, y, 1), x) - y) ** 2) / 2


def test_every_link_from_the_docs_opens_its_lesson(opened):
    text = "".join(path.read_text("utf-8") for path in (ROOT / "docs").rglob("*.md"))
    addresses = set(re.findall(r"play\.html#([^)\s]+)", text))
    assert addresses
    for address in addresses:
        page = opened(address)
        assert f"lesson={page.get_attribute('[aria-pressed=true]', 'value')}" in address
        assert page.is_hidden("#warning")


def test_a_line_is_in_sight_from_the_start_and_the_numbers_are_of_the_step_just_taken(opened):
    page = opened()
    frame = page.locator("#data .frame").bounding_box()
    assert frame["y"] < page.centre("#data .fit")[1] < frame["y"] + frame["height"]
    page.step()
    # The mean of hours × score is 13.2 and the mean score is 4, and the rate is 0.1.
    assert page.inner_text("#equation").replace("\xa0", " ") == "score = 1.32·hours + 0.4"
    page.step()
    assert page.inner_text("#status").startswith("After 2 steps")
    assert page.inner_text("#which").startswith("step 2, just taken")
    assert page.inner_text("#update-words").endswith(f"to {loss(page)}.")


def test_the_rate_that_blows_up_overshoots_by_more_each_time(opened):
    rows = np.c_[HOURS, np.ones(5)]
    across_valley = np.linalg.eigh(rows.T @ rows).eigenvectors[:, -1]
    page, overshoots = opened(lesson="blowup"), []
    for _ in range(4):
        page.step()
        overshoots.append((page.weights() - BEST_LINE) @ across_valley)
    assert (np.divide(overshoots[1:], overshoots[:-1]) < -1).all()
    page = opened(lesson="blowup", steps=1000)
    assert "blew up" in page.inner_text("#status")
    page.fill("#rate-value", "0.16")
    assert loss(page) == 0.24


@pytest.mark.parametrize(
    ("descent", "ringed", "least", "most"),
    [("stochastic", 1, 0.03, 1), ("mini", 8, 0.003, 0.06), ("batch", 0, 0, 1e-9)],
)
def test_noisy_steps_never_rest(opened, descent, ringed, least, most):
    page, path = opened(lesson="batches", descent=descent, steps=1000), []
    for _ in range(8):
        page.step()
        path.append(page.weights())
    assert page.locator("#data .ring").count() == ringed
    assert least <= np.linalg.norm(np.diff(path, axis=0), axis=1).mean() <= most


@pytest.mark.parametrize("device", ["desktop", "phone"])
def test_scaling_turns_a_trench_into_a_round_bowl(opened, device):
    page = opened(lesson="scaling", steps=10, device=device)
    width, height = page.eval_on_selector("#surface canvas", LOWEST_REGION)
    assert height > 1.5 * width and abs(page.weights()[1]) < 1
    page.check("[name=scale]")
    width, height = page.eval_on_selector("#surface canvas", LOWEST_REGION)
    assert width == pytest.approx(height, rel=0.1)
    page.fill("#rate-value", "0.5")
    assert loss(page) == pytest.approx(least_loss(points_of(page)), rel=0.002)


def test_momentum_arrives_five_times_as_soon(opened):
    page = opened(lesson="momentum", steps=200)
    assert page.locator("#surface .plain").count() == page.locator("#curve .plain").count() == 1
    grey = page.inner_text("#compared")
    distance = np.linalg.norm(page.weights() - BEST_LINE)
    page.choose(momentum="0")
    assert grey.endswith(f"rate of 0.02, whose loss is now {loss(page)}.")
    plain = opened(lesson="momentum", momentum=0, steps=1000)
    assert distance < 0.1
    assert distance < np.linalg.norm(plain.weights() - BEST_LINE) < 2 * distance


def test_adam_reaches_the_bottom_where_plain_descent_stalls(opened):
    page = opened(lesson="adam", steps=500)
    rate, stalled = map(float, re.findall(r"\d+(?:\.\d+)?", page.inner_text("#compared")))
    points = points_of(page)
    assert loss(page) == pytest.approx(least_loss(points), rel=0.005)
    assert stalled > 4 * loss(page)
    assert rate > 0.85 * 2 / np.mean(points[:, 0] ** 2)  # Plain descent was given a fair rate.


def test_overfitting_is_cured_by_a_penalty_or_a_lower_degree(opened):
    _, early_seen, early_unseen = opened(lesson="overfitting", steps=400).figures()
    page = opened(lesson="overfitting")
    steps, seen, unseen = page.figures()
    assert f"{steps:,.0f} steps" in page.inner_text("#advice")
    assert seen < early_seen / 3 and unseen > 5 * early_unseen
    page.choose(penalty="0.01")
    assert page.figures()[2] < unseen / 8
    page.choose(penalty="0", degree="3")
    assert page.figures()[2] < unseen / 8


def test_only_a_mistake_moves_the_perceptron(opened):
    page, outcomes = opened(lesson="perceptron"), set()
    for _ in range(12):
        before = page.weights()
        page.step()
        _, activation, y, _ = page.locator("#forwards td").all_inner_texts()
        outcomes.add((activation != y, (page.weights() != before).any()))
    assert outcomes == {(True, True), (False, False)}
    sooner, later = (opened(lesson="perceptron", steps=steps) for steps in (400, 4000))
    assert mistakes(sooner) == 0 and (sooner.weights() == later.weights()).all()


def test_overlapping_classes_settle_only_under_adaline(opened):
    sooner, later = (opened(lesson="overlap", steps=steps) for steps in (4000, 4020))
    assert mistakes(sooner) > 0 and np.abs(sooner.weights() - later.weights()).max() > 0.01
    for page in (sooner, later):
        page.choose(model="adaline", descent="batch")
    np.testing.assert_allclose(sooner.weights(), later.weights())


@pytest.mark.parametrize("triangle", [0, 2, 5])
def test_a_point_far_into_its_own_side_spoils_adaline(opened, triangle):
    page = opened(lesson="adaline")
    assert mistakes(page) == 0
    frame = page.locator("#data .frame").bounding_box()
    page.mouse.move(*page.centre("#data .second", triangle))
    page.mouse.down()
    page.mouse.move(frame["x"] + frame["width"] - 10, frame["y"] + 10)
    page.mouse.up()
    assert mistakes(page) >= 2 and page.figures()[3] == 12
    page.choose(model="logistic")
    assert mistakes(page) == 0


def test_logistic_regression_sharpens_ever_more_slowly(opened):
    pages = [opened(lesson="logistic", steps=steps) for steps in (0, 150, 300)]
    first, middle, last = (np.linalg.norm(page.weights()[:2]) for page in pages)
    assert last > 10 * first and 0 < last - middle < (middle - first) / 3


def test_xor_needs_the_second_degree(opened):
    page = opened(lesson="xor", steps=200)
    assert mistakes(page) >= 12
    page.choose(degree="2")
    assert mistakes(page) == 0
