"""The address holds the state, through a reload, the Back button and a later release."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

# The playground of release 6904f30 wrote these addresses while it showed these weights.
RELEASED = json.loads(Path(__file__).with_name("released_addresses.json").read_text())


@pytest.mark.parametrize("case", RELEASED, ids=lambda case: case["address"][:30])
def test_a_released_address_shows_what_it_showed(opened, case):
    page = opened(case["address"])
    assert page.is_hidden("#warning")
    assert page.weights() == pytest.approx(case["weights"])
    page.reload()
    assert page.weights() == pytest.approx(case["weights"])


def test_a_reload_keeps_the_very_last_change(opened):
    page = opened(lesson="xor")
    page.choose(degree="2", rule="adam")
    page.select_option("#up", "3")
    page.dblclick("#step")
    weights = page.weights()
    page.reload()
    assert page.figures()[0] == 2 and (page.weights() == weights).all()
    assert page.input_value("#up") == "3"


def test_the_address_keeps_up_during_play(opened):
    page = opened()
    page.click("#play")
    page.wait_for_url(lambda url: int(url.partition("steps=")[2].partition("&")[0] or 0) > 40)
    assert page.inner_text("#play") == "Pause"
    page.reload()
    assert 40 < page.figures()[0] < 20000


def test_back_returns_to_the_page_before_a_lesson(opened):
    page = opened()
    page.dblclick("#step")
    page.click("#lessons [value=momentum]")
    page.go_back()
    expect(page.locator("[aria-pressed=true]")).to_have_text("A line")
    assert page.figures()[0] == 2
    page.go_forward()
    expect(page.locator("[aria-pressed=true]")).to_have_text("Momentum")


def test_a_link_that_was_cut_short_says_so(opened):
    page = opened()
    page.fill("#pasted", "x,y\n1,2\n2,3\n3,5\n")
    address = page.evaluate("location.hash")[1:]
    assert opened(address).is_hidden("#warning")
    for length in (address.index("&rate"), len(address) - 30, len(address) - 2):
        assert "cut short" in opened(address[:length]).inner_text("#warning")
    assert "points are missing" in opened(RELEASED[-1]["address"][:-20]).inner_text("#warning")


def test_settings_that_make_no_sense_are_named_and_the_rest_are_used(opened):
    page = opened(degree="nonsense", steps=-4, rate=0.02)
    assert "passed over: degree, steps" in page.inner_text("#warning")
    assert page.input_value("#rate-value") == "0.02"
