"""The page under a mouse, a finger and a keyboard, on screens of each size and theme."""

import pytest
from support import ROOT

from steepest.learning.playground.page import page as playground

CUT_OFF = """() => [document.documentElement, ...document.querySelectorAll(".scroll")]
  .filter((box) => box.scrollWidth > box.clientWidth).length"""


def points(page):
    return page.locator("#data .point").count()


def slide_finger(page, start, right, down):
    """Playwright can only tap, so a moving finger is sent through Chromium's own protocol."""
    chromium = page.context.new_cdp_session(page.page)
    for k in range(6):
        finger = {"x": start[0] + right * k / 5, "y": start[1] + down * k / 5}
        kind = "touchMove" if k else "touchStart"
        chromium.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    chromium.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_a_double_click_by_an_unsteady_hand_removes_a_point(opened):
    page = opened()
    x, y = page.centre("#data .point", 1)
    for count in (1, 2):
        page.mouse.move(x, y)
        page.mouse.down(click_count=count)
        page.mouse.move(x + 1, y + 1)
        page.mouse.up(click_count=count)
    assert page.reloaded_data()["points"] == [[1, 2], [3, 5], [4, 4], [5, 5]]


def test_rewind_keeps_edits_and_reset_undoes_them(opened):
    page = opened()
    page.dblclick("#data", position={"x": 90, "y": 30})
    page.click("#surface", position={"x": 90, "y": 30})
    page.click("#step")
    page.click("#rewind")
    assert page.figures()[0] == 0 and points(page) == 6 and page.weights().all()
    page.click("#reset")
    assert points(page) == 5 and not page.weights().any()


@pytest.mark.parametrize("mark", ["#data .frame", "#data .point", "#surface .here"])
def test_a_swipe_over_a_chart_scrolls_the_page_and_changes_nothing(opened, mark):
    page = opened(device="phone")
    page.locator(mark).first.evaluate("mark => mark.scrollIntoView({ block: 'center' })")
    top = page.evaluate("scrollY")
    slide_finger(page, page.centre(mark), 0, -150)
    page.wait_for_function(f"() => scrollY > {top + 50}")
    assert page.chosen("data") == ["Five students"] and not page.weights().any()


def test_a_finger_adds_drags_and_removes_a_point(opened):
    page = opened(device="phone")
    page.tap("#data", position={"x": 90, "y": 30})
    x, y = page.centre("#data .point", 5)
    slide_finger(page, (x, y), 0, 60)
    page.wait_for_function(
        f"() => document.querySelector('.picked').getBoundingClientRect().top > {y + 35}"
    )
    assert points(page) == 6
    page.tap("#remove")
    assert points(page) == 5


def test_points_and_weights_move_by_keyboard(opened):
    page = opened()
    page.focus("#data")
    for key in ("Space", "ArrowDown", "Space", "Delete"):
        page.keyboard.press(key)
    first, *others = page.reloaded_data()["points"]
    assert first[0] == 1 and 1.8 < first[1] < 2 and others == [[3, 5], [4, 4], [5, 5]]
    page.focus("#surface")
    page.keyboard.press("ArrowRight")
    assert page.weights()[0] > 0 == page.weights()[1]


def test_a_button_with_nothing_left_to_do_keeps_the_focus(opened):
    page = opened(steps=1)
    page.press("#back", "Enter")
    assert page.is_disabled("#back") and page.evaluate("document.activeElement.id") == "back"


def test_a_rate_that_is_no_rate_is_refused(opened):
    page = opened()
    page.fill("#rate-value", "-1")
    page.press("#rate-value", "Tab")
    assert "still 0.1" in page.inner_text("#rate-fault")


@pytest.mark.parametrize("width", [340, 390, 820, 1280])
def test_no_number_is_cut_off(opened, width):
    page = opened()
    page.set_viewport_size({"width": width, "height": 900})
    for button in page.locator("#lessons button").all():
        button.press("Enter")
        page.step()
        assert page.evaluate(CUT_OFF) == 0, button.inner_text()
    names = "the length of the sepal in cm,the_width_of_the_petal_in_cm,kind"
    page.fill("#pasted", f"{names}\n0.000123,-5123.4,a\n0.000234,7e5,b\n-0.0004,9,a\n0.0005,1,b")
    page.choose(degree="2", rule="adam")
    page.fill("#rate-value", "0.000123")
    page.dblclick("#step")
    assert page.evaluate(CUT_OFF) == 0


def test_the_dark_theme_reaches_the_charts(opened):
    page = opened()
    page.emulate_media(color_scheme="dark")
    page.wait_for_function("""() => {
      const canvas = document.querySelector("#surface canvas");
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      return data.every((value, at) => at % 4 > 0 || value < 100);
    }""")
    background = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/g)")
    assert max(map(int, background)) < 50


def test_the_ready_copy_is_current():
    assert (ROOT / "docs" / "play.html").read_text("utf-8") == playground()
