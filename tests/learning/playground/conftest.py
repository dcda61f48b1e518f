"""One browser for all of the playground's tests, and the ways in which they read its page."""

import json
import os
import shutil
from urllib.parse import parse_qsl, urlencode, urlsplit

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from support import ROOT

READY = ROOT / "docs" / "play.html"


class Tab:
    """A page of Playwright's, with what a user would read from the playground or do to it."""

    def __init__(self, page):
        self.page = page

    def __getattr__(self, name):
        return getattr(self.page, name)

    def weights(self):
        """Return the weights in full, from the table of the step on show."""
        column = "last-child" if "just taken" in self.inner_text("#which") else "nth-child(2)"
        cells = self.locator(f"#update td:{column}")
        return np.array(cells.evaluate_all("cells => cells.map(cell => Number(cell.title))"))

    def figures(self):
        """Return the numbers in the status: the steps, the loss, and whatever follows them."""
        words = self.inner_text("#status").replace("−", "-").split()
        return [float(word.rstrip(",.")) for word in words if word[0].isdigit()]

    def data(self):
        """Return the points in the address, which gets those of a new table at once."""
        address = dict(parse_qsl(urlsplit(self.evaluate("location.href")).fragment))
        return json.loads(address[address["data"]])

    def reloaded_data(self):
        """Return the points on show after a reload."""
        self.reload()
        return self.data()

    def step(self, count=1):
        """Press Step, or Step back, by a key, which is quicker than Playwright's careful click."""
        for _ in range(abs(count)):
            self.press("#step" if count > 0 else "#back", "Enter")

    def choose(self, **values):
        for name, value in values.items():
            self.select_option(f"select[name={name}]", value)

    def chosen(self, *names):
        return [self.text_content(f"select[name={name}] option:checked") for name in names]

    def centre(self, selector, index=0):
        box = self.locator(selector).nth(index).bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


class Device:
    """A browser context and its tabs, which are used again because opening one is slow."""

    def __init__(self, browser, **options):
        self.viewport = options["viewport"]
        self.context = browser.new_context(offline=True, **options)
        self.idle, self.faults, self.visits = [], [], 0
        self.context.on("weberror", lambda fault: self.faults.append(fault.error))
        self.context.on("request", self.note_request)

    def note_request(self, request):
        if not request.url.startswith("file:"):
            self.faults.append(request.url)

    def visit(self, path, address):
        page = self.idle.pop() if self.idle else self.context.new_page()
        page.bring_to_front()  # A tab in the background is drawn only once a second.
        page.set_viewport_size(self.viewport)
        page.emulate_media(color_scheme="light")
        # Without a new query, the browser would keep the page and change only its address.
        self.visits += 1
        page.goto(f"{path.as_uri()}?{self.visits}#{address}")
        return page


@pytest.fixture(scope="package")
def devices():
    path = shutil.which("chromium") or pytest.skip("needs chromium on the path")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, chromium_sandbox=os.geteuid() != 0)
        touch = {"has_touch": True, "is_mobile": True}
        yield {
            "desktop": Device(browser, viewport={"width": 1280, "height": 900}),
            "phone": Device(browser, viewport={"width": 390, "height": 800}, **touch),
        }


@pytest.fixture
def opened(devices):
    """Open the page at an address, or at some settings. It may raise nothing and fetch nothing."""
    visits = []

    def open_tab(address="", *, path=READY, device="desktop", **settings):
        if settings:
            parts = urlencode({name: json.dumps(value) for name, value in settings.items()})
            address = f"v=2&{parts}&end=1"
        page = devices[device].visit(path, address)
        visits.append((devices[device], page))
        return Tab(page)

    yield open_tab
    faults = []
    for device, page in visits:
        device.idle.append(page)
        faults += device.faults
        device.faults.clear()
    assert faults == []
