"""Takes the README's pictures of the playground and of a report. It needs `chromium`."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from steepest import fit_table

DOCS = Path(__file__).resolve().parent

with sync_playwright() as driver, tempfile.TemporaryDirectory() as folder:
    browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1400, "height": 1070})
    page.goto(f"{(DOCS / 'play.html').as_uri()}#lesson=line&steps=30")
    page.wait_for_timeout(500)
    page.screenshot(path=DOCS / "pictures" / "playground.png")

    fit_table("sample:diabetes", auto=True, cv=0).report(report := Path(folder, "report.html"))
    page.goto(report.as_uri())
    curves = page.locator("figure", has_text="The average prediction")
    first, second = (curves.nth(k).bounding_box() for k in (0, 1))
    area = first | {"width": second["x"] + second["width"] - first["x"]}
    page.screenshot(path=DOCS / "pictures" / "curves.png", clip=area, full_page=True)
