"""Chromium, for the tests of the pages."""

import os
import shutil

import pytest
from support import table

PHONE = {"width": 360, "height": 700}
# The words of a page's tables and headings that are broken over two lines.
BROKEN_WORDS = """() => [...document.querySelectorAll("th, th button, td.number, td.word, h1, h2")]
  .flatMap((cell) => [...cell.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE))
  .flatMap((node) => [...node.data.matchAll(/[\\p{L}\\p{N}]+/gu)].filter(({0: word, index}) => {
    const range = new Range();
    range.setStart(node, index);
    range.setEnd(node, index + word.length);
    return range.getClientRects().length > 1;
  }).map(([word]) => word))"""


def program(name):
    """Return where a program is, or skip. CI installs what it needs, so there it fails."""
    if found := shutil.which(name):
        return found
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


@pytest.fixture(scope="module")
def chromium():
    path = program("chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        flags = ["--disable-gpu", "--disable-software-rasterizer", "--renderer-process-limit=1"]
        yield driver.chromium.launch(executable_path=path, args=[*flags, "--disable-quic"])


@pytest.fixture
def page(chromium):
    """A fresh tab, in which no script may fail and nothing load from elsewhere."""
    faults = []

    def check(request):
        if not request.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")):
            faults.append(request.url)

    with chromium.new_context(viewport={"width": 1100, "height": 500}) as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("request", check)
        yield context.new_page()
    assert not faults


def downloaded(listing, kind, folder):
    """Click a listing's "CSV" or "Workbook", and return the file."""
    with listing.page.expect_download() as waiting:
        listing.locator(f".downloads :text-is('{kind}')").dispatch_event("click")
    path = folder / waiting.value.suggested_filename
    waiting.value.save_as(path)
    return path


def downloaded_rows(listing, folder):
    return table(downloaded(listing, "CSV", folder))


def assert_fits_a_phone_and_paper(page):
    for media, size in (("screen", PHONE), ("print", {"width": 700, "height": 1000})):
        page.emulate_media(media=media)
        page.set_viewport_size(size)
        page.evaluate("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))")
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], media
        assert page.evaluate(BROKEN_WORDS) == [], media
    page.emulate_media(media="screen")
