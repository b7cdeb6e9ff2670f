"""What the browser tests do with a page."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

SELECTED = '.row[aria-selected="true"]'
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def is_firefox(page):
    return page.context.browser.browser_type.name == "firefox"


def tap(target):
    """Playwright sends no touches to Firefox, so there it is a click."""
    if is_firefox(target.page):
        target.click()
    else:
        target.tap()


def names(page, rows=".row"):
    return page.locator(f"{rows} .name").all_inner_texts()


def drag(page, across, since, until):
    """From one share of an element's width to another, 100 px below its top."""
    box = page.locator(across).bounding_box()
    for share, button in (since, page.mouse.down), (until, page.mouse.up):
        page.mouse.move(round(box["x"] + share * box["width"]), round(box["y"] + 100))
        button()


def ticks(page):
    return [text for text in page.locator("#axis span").all_inner_texts() if text]


def address(page):
    return page.evaluate("location.href")


def load(page, url):
    """As one does who is sent the address."""
    page.goto("about:blank")
    page.goto(url)


def table_rows(page, within):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent).filter(Boolean))"
    return page.locator(f"{within} tbody tr").evaluate_all(cells)
