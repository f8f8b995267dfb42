"""The pages in headless Chromium. Screenshots are left in pytest's temporary folder."""

import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright

from survlab.data.synthetic import Synthetic

NAME = "<script>alert(1)</script>"
DATA = ["data=file", "data.path=<b>.csv", "data.time=time", "data.event=event"]


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    Synthetic(400).frame().rename(columns={"x0": NAME}).to_csv(folder / "<b>.csv", index=False)
    for command in [
        ["train", *DATA, "model=cox,rsf,nmtlr", "seeds=4", "logger=none"],
        ["report"],
        ["fit", *DATA, "model=cox", "save=m"],
        ["evaluate", "load=m", "input=<b>.csv"],
    ]:
        subprocess.run([sys.executable, "-m", "survlab", *command], cwd=folder, check=True)
    return folder / "runs/report"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.fail("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("width", [1280, 390], ids=["laptop", "phone"])
@pytest.mark.parametrize("name", ["index", "fit_m", "evaluate_m_<b>"])
def test_a_page_is_quiet_self_contained_and_fits(browser, pages, tmp_path, name, width):
    alone = shutil.copy(pages / f"{name}.html", tmp_path / "mailed.html")
    page, events, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
    for kind in ("console", "pageerror", "dialog", "requestfailed"):
        page.on(kind, lambda event: events.append(event))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(alone.as_uri())
    for fold in page.locator("summary").all():
        fold.click()
    page.screenshot(path=tmp_path / "page.png", full_page=True)

    assert events == []
    assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
    assert NAME in page.inner_text("body")
    assert page.locator("script, b").count() == 0
    assert page.evaluate(
        "document.images.length > 5 && [...document.images].every(i => i.naturalWidth)"
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= width
