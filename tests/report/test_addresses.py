from tests.report.pages import SELECTED, address, drag, expect, load, names, press, ticks
from tests.report.traces import conversation, long_turn, session


def view(page):
    texts = page.locator("#search-count, #place, #details h2").all_inner_texts()
    return ticks(page), names(page), names(page, SELECTED), texts, page.locator("#details").bounding_box()


def assert_that_the_address_brings_it_back(page):
    before = view(page)
    load(page, address(page))
    assert view(page) == before


def test_the_address_holds_the_filter_zoom_folds_path_and_pane(opened):
    page = opened(session())
    page.fill("#filter", "session=s1")
    press(page, "Enter Enter")
    whole = ticks(page)
    drag(page, "#axis", 0.6, 0.9)
    assert ticks(page) != whole
    assert_that_the_address_brings_it_back(page)
    press(page, "c Home j j ArrowRight j p w")
    assert_that_the_address_brings_it_back(page)


def test_the_address_holds_the_search_and_its_match(opened):
    page = opened(conversation())
    page.fill("#search", 'add "two"')
    press(page, "Enter")
    assert_that_the_address_brings_it_back(page)
    expect(page.locator(".by-user mark.current")).to_be_in_viewport()


def test_the_address_tells_a_linked_subagents_row_from_its_invokers(opened):
    page = opened(session())
    press(page, "Enter End")
    assert names(page, SELECTED) == ["audit"]
    assert_that_the_address_brings_it_back(page)


def test_the_address_keeps_up_with_a_held_key(opened):
    traces = long_turn(400)
    page = opened(traces)
    page.evaluate("for (let n = 0; n < 250; n++) document.dispatchEvent(new KeyboardEvent('keydown', {key: 'j'}))")
    page.wait_for_function(f"() => location.hash.endsWith('/{traces.spans[250]['spanId']}')")


def test_the_addresses_of_release_0_1_lead_where_they_did(opened):
    page = opened(session())
    file, bash = address(page), session().spans[2]
    for place, name in (f"{bash['traceId']}/{bash['spanId']}", "bash"), (bash["traceId"], "coder"):
        load(page, f"{file}#{place}")
        assert names(page, SELECTED) == [name]
        expect(page.locator("#problem")).to_be_hidden()


def test_an_address_that_leads_nowhere_says_so(opened):
    page = opened(session())
    file, trace = address(page), session().spans[0]["traceId"]
    load(page, f"{file}#0123%/45")
    expect(page.locator("#problem")).to_have_text("The address names the trace 0123%, which is not in this report.")
    expect(page.locator("#turns")).to_be_visible()
    page.evaluate(
        f"location.hash = '{trace}/beef?zoom=x_1&except=-1_999_x&match=7.5&order=no&since=1e99&tab=__proto__'"
    )
    expect(page.locator("#problem")).to_have_text("The address names the span beef, which is not in this turn.")
    assert names(page, SELECTED) == ["coder"]
    press(page, "Escape")
    expect(page.locator("#problem")).to_be_hidden()
    expect(page.locator("#hint")).to_have_text("No turn passes the filter.")
