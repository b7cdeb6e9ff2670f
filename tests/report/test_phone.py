from tests.report.pages import PHONE, SELECTED, expect, tap, ticks
from tests.report.traces import fleet, session

CUT = """elements => elements
    .filter(each => each.scrollWidth > each.clientWidth + 1 || each.getBoundingClientRect().right > 390)
    .map(each => each.textContent)"""


def cut_off(page, selector):
    assert page.locator(selector).count()
    return page.locator(f"html, main, {selector}").evaluate_all(CUT)


def test_every_part_of_the_overview_fits_and_headlines_are_whole(opened):
    page = opened(fleet(20), **PHONE)
    assert cut_off(page, "#turns .what, #figures dd") == []
    tap(page.locator("#figure-failures .figure a"))
    expect(page.locator(".cases")).to_be_in_viewport()
    for tab, selector in ("What to fix", ".cases p"), ("Failures", ".cases p"), ("Tables", "td"), ("Groups", "td"):
        tap(page.locator(f"#tabs >> text={tab}"))
        assert cut_off(page, selector) == []


def test_a_turn_is_readable_and_usable_by_touch(opened):
    page = opened(session(), **PHONE)
    tap(page.locator("#turns .headline").first)
    assert cut_off(page, "#headline, .row .name, #turn button") == []
    assert page.locator(".row").first.bounding_box()["height"] >= 44

    whole = ticks(page)
    tap(page.locator("#zoom-in"))
    assert ticks(page) != whole
    bash = page.locator(".row", has_text="bash")
    tap(bash.locator(".twisty"))
    expect(bash).to_have_attribute("aria-expanded", "false")

    tap(bash.locator(".name"))
    expect(page.locator("#details h2")).to_have_text("tool bash")
    expect(page.locator("#details h2")).to_be_in_viewport(ratio=1)
    expect(page.locator(SELECTED)).to_be_in_viewport()
    tap(page.locator("#close-details"))
    expect(page.locator("#headline")).to_be_visible()
