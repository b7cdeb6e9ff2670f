import re
from pathlib import Path

import pytest

from tests.report.pages import SELECTED, drag, expect, is_firefox, names, press, ticks
from tests.report.traces import Traces, long_turn, otlp, session

HOSTILE = '</script><!--<script>window.hit=1</script><img src=x onerror="window.hit=1">${data}$script&amp;'


@pytest.fixture
def turn(opened):
    page = opened(session())
    page.keyboard.press("Enter")
    expect(page.locator("#headline")).to_have_text("5.0 s of 10.0 s went to waiting for approval of bash.")
    return page


def test_each_turn_is_listed_with_a_bar_drawn_to_its_shares(opened):
    page = opened(session())
    expect(page.locator("#list-title")).to_have_text("2 turns and 1 linked subagent")
    assert page.locator("#turns b").all_inner_texts() == ["10.0 s", "4.5 s", "20.0 s"]
    bar = page.locator("#turns .stack").first
    assert bar.get_attribute("aria-label") == "model 3.4 s, user 5.0 s, hook 100 ms, tool 900 ms, other 600 ms"
    assert bar.locator(".user").bounding_box()["width"] == pytest.approx(bar.bounding_box()["width"] / 2, abs=1)


def test_turns_are_ordered_and_filtered(opened):
    page = opened(session())
    page.select_option("#order", "slowest")
    assert page.locator("#turns b").all_inner_texts() == ["20.0 s", "10.0 s", "4.5 s"]
    page.fill("#filter", "FAILED")
    assert page.locator("#turns b").all_inner_texts() == ["10.0 s"]


def test_a_long_list_reaches_its_last_turn(opened):
    traces = Traces()
    for number in range(100):
        traces.add(None, "interaction", f"agent-{number}", number, number + 1)
    page = opened(traces)
    page.click("#more")
    press(page, "End j End Enter")
    expect(page.locator(SELECTED)).to_contain_text("agent-99")
    press(page, "Escape")
    expect(page.locator("#turns li:focus-within")).to_contain_text("agent-99")


def test_a_bar_lies_where_its_span_ran(turn):
    track = turn.locator("#axis").bounding_box()
    bar = turn.locator(".row", has_text="tool.blocked_on_user").locator("path.own.user").bounding_box()
    assert (bar["x"] - track["x"]) / track["width"] == pytest.approx(0.1, abs=0.005)
    assert bar["width"] / track["width"] == pytest.approx(0.5, abs=0.005)


def test_the_path_runs_through_the_slower_subagent_although_the_other_began_first(turn):
    path = ["coder", "planner", "bash", "PreToolUse", "ask_slow", "slow", "slow-model"]
    assert names(turn, '.row[aria-label*="on the deciding path"]') == path
    press(turn, "p")
    assert names(turn) == path
    assert turn.locator(".row .mark").all_inner_texts() == ["◆"] * 9


def test_rows_fold_by_key_and_by_mouse(turn):
    press(turn, "ArrowDown ArrowDown ArrowLeft")
    expect(turn.locator(SELECTED)).to_have_attribute("aria-expanded", "false")
    expect(turn.locator(SELECTED)).to_contain_text("+3 spans")
    assert "PreToolUse" not in names(turn)
    turn.locator(f"{SELECTED} .twisty").click()
    assert "PreToolUse" in names(turn)
    press(turn, "ArrowRight c")
    assert names(turn) == ["coder", "planner", "bash", "ask_quick", "ask_slow", "launch"]
    assert names(turn, SELECTED) == ["bash"]
    press(turn, "e")
    assert turn.locator(".row").count() == 14
    if not is_firefox(turn):  # there, Playwright's double click is two single ones
        turn.locator(f"{SELECTED} .name").dblclick()
        expect(turn.locator(SELECTED)).to_have_attribute("aria-expanded", "false")


def test_search_finds_names_and_attributes_inside_folds_and_restores_them(turn):
    press(turn, "c /")
    turn.keyboard.type("-Model")
    expect(turn.locator("#search-count")).to_have_text("1 of 2")
    assert names(turn) == ["coder", "ask_quick", "quick", "quick-model", "ask_slow", "slow", "slow-model"]
    press(turn, "Enter")
    assert names(turn, SELECTED) == ["slow-model"]
    press(turn, "Escape")
    assert names(turn) == ["coder", "planner", "bash", "ask_quick", "ask_slow", "slow", "slow-model", "launch"]
    turn.fill("#search", "call.id=call-77")
    assert names(turn, ".row.found") == ["bash"]
    turn.fill("#search", "nothing like it")
    expect(turn.locator("#search-count")).to_have_text("0 matches")


def test_zoom_by_key_by_drag_and_by_wheel(turn):
    whole = ticks(turn)
    turn.locator(".row", has_text="PreToolUse").locator(".name").click()
    press(turn, "z")
    assert all(5.99 < float(tick.removesuffix(" s")) < 6.11 for tick in ticks(turn))
    track = turn.locator("#axis").bounding_box()
    assert turn.locator(f"{SELECTED} path.own").bounding_box()["width"] > 0.9 * track["width"]
    press(turn, "0")
    assert ticks(turn) == whole

    drag(turn, "#axis", 0.7, 0.9)
    assert len(ticks(turn)) > 1 and all(6.9 < float(tick.removesuffix(" s")) < 9.1 for tick in ticks(turn))
    turn.click("#zoom-fit")
    turn.mouse.move(track["x"] + 0.5 * track["width"], track["y"] + 100)
    turn.keyboard.down("Control")
    turn.mouse.wheel(0, -100)
    expect(turn.locator("#zoom-fit")).to_be_enabled()


def test_the_selected_span_shows_its_attributes_usage_and_error(turn):
    details = turn.locator("#details")
    press(turn, "j")
    expect(details).to_contain_text("1,200 in, 80 out")
    press(turn, "j")
    expect(details.locator(".pairs div", has_text="gen_ai.tool.call.id").locator("dd")).to_have_text("call-77")
    press(turn, "j j j")
    expect(details.locator(".error")).to_have_text("exit code 3")


def test_from_an_invoker_to_its_linked_subagent_and_back_by_key(turn):
    press(turn, "End Enter")
    expect(turn.locator("#invoker")).to_have_text("This fork subagent was launched by tool launch in #1")
    assert names(turn) == ["audit", "auditor"]
    press(turn, "u")
    expect(turn.locator(f"{SELECTED} .name")).to_have_text("launch")


def test_from_an_invoker_to_its_linked_subagent_and_back_by_mouse(turn):
    turn.locator(".row a").click()
    turn.locator("#invoker a").click()
    expect(turn.locator(f"{SELECTED} .name")).to_have_text("launch")
    turn.go_back()
    expect(turn.locator(f"{SELECTED} .name")).to_have_text("audit")


def test_the_address_brings_back_the_span(turn):
    press(turn, "j j")
    expect(turn).to_have_url(re.compile(session().spans[2]["spanId"]))
    turn.reload()
    expect(turn.locator(f"{SELECTED} .name")).to_have_text("bash")


def test_tab_reaches_every_control_and_question_mark_lists_the_keys(turn):
    reached = set()
    turn.focus("#home")
    while "details" not in reached:
        press(turn, "Tab")
        reached.add(turn.evaluate("document.activeElement.id"))
        assert "home" not in reached
    assert reached >= {"next", "theme", "search", "path-only", "fold-all", "zoom-in", "tree", "details"}
    turn.focus("#tree")
    press(turn, "?")
    expect(turn.locator("#keys")).to_be_visible()
    press(turn, "Escape")
    expect(turn.locator("#keys")).to_be_hidden()
    expect(turn.locator("#tree")).to_be_focused()


def luminance(colour):
    parts = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
    red, green, blue = (part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_is_legible_in_the_systems_scheme_and_t_switches_it(turn, scheme):
    def shade(selector, property):
        return luminance(turn.locator(selector).first.evaluate(f"element => getComputedStyle(element).{property}"))

    if scheme == "dark" and is_firefox(turn):
        pytest.skip("Playwright cannot set the system's scheme in Firefox")
    turn.emulate_media(color_scheme=scheme)
    assert (shade("html", "backgroundColor") < 0.1) == (scheme == "dark")
    for ground in "html", SELECTED, "#details":
        for text in ".row .name", ".row .note", ".row .outcome", ".row a":
            darker, lighter = sorted([shade(ground, "backgroundColor"), shade(text, "color")])
            assert (lighter + 0.05) / (darker + 0.05) >= 4.5, (text, ground)
    press(turn, "t")
    assert (shade("html", "backgroundColor") < 0.1) == (scheme == "light")


def test_hostile_names_stay_text(opened):
    traces = Traces()
    root = traces.add(None, "interaction", HOSTILE, 0, 10, {"session.id": HOSTILE}, traceId=HOSTILE, spanId="%/#")
    events = [{"name": HOSTILE, "attributes": otlp({HOSTILE: HOSTILE})}]
    status = {"code": 2, "message": HOSTILE}
    traces.add(root, HOSTILE, "", 0, 9, {HOSTILE: HOSTILE, "__proto__": "x"}, events=events, status=status)
    traces.add(root, "tool", "a\u202eb\x1b[31m\ud83d", 9, 10)
    page = opened(traces)
    assert names(page)[0] == HOSTILE
    assert names(page)[-1].startswith("a\\u202eb\\x1b[31m")
    press(page, "j")
    expect(page.locator("#details .error")).to_have_text(HOSTILE)
    assert page.locator("#details .pairs dt").all_inner_texts().count(HOSTILE) == 2
    press(page, "Escape")
    expect(page.locator("#turns .name")).to_have_text(f"interaction {HOSTILE}")
    press(page, "Enter")
    expect(page.locator("#tree")).to_be_visible()
    assert page.evaluate("[window.hit, document.images.length, document.scripts.length]") == [None, 0, 2]


def test_of_10000_spans_only_those_in_sight_are_drawn(opened):
    page = opened(long_turn(10_000))
    press(page, "e End")
    expect(page.locator(SELECTED)).to_be_in_viewport()
    assert names(page)[-2] == "step-2499"
    assert page.evaluate("document.querySelectorAll('*').length") < 1500
    page.fill("#search", "step-1234")
    assert names(page) == ["coder", "step-1234"]


def test_in_a_long_turn_the_biggest_span_is_one_click_away(opened):
    traces = long_turn(2000)
    traces.add(traces.spans[0], "tool", "stuck", 30_000, 35_000)
    page = opened(traces)
    page.locator(".biggest a").first.click()
    expect(page.locator(f"{SELECTED} .name")).to_have_text("stuck")
    expect(page.locator(SELECTED)).to_be_in_viewport()


def test_dragging_across_a_long_turn_brings_the_rows_of_that_time(opened):
    page = opened(long_turn(2000))
    drag(page, "#axis", 0.6, 0.7)
    assert "step-305" in names(page)


def test_a_very_deep_turn_and_one_of_no_length_open(opened):
    traces = Traces()
    span = traces.add(None, "interaction", "coder", 0, 10_000)
    for depth in range(3000):
        span = traces.add(span, "subagent", f"depth-{depth}", depth, 10_000 - depth)
    traces.add(None, "interaction", "instant", 20_000, 20_000)
    page = opened(traces)
    press(page, "Enter")
    expect(page.locator("#tree")).to_be_focused()
    press(page, "e End")
    expect(page.locator(f"{SELECTED} .name")).to_have_text("depth-2999")
    press(page, "]")
    expect(page.locator("#headline")).to_have_text("It took no measurable time.")
    press(page, "+ z -")
    assert names(page) == ["instant"]


def test_the_manual_lists_the_keys_that_the_page_lists(turn):
    manual = (Path(__file__).parents[2] / "docs/report.md").read_text(encoding="utf-8").split("## Keys")[1]
    first_cells = re.findall(r"^\| (`.*?) \|", manual.split("\n## ")[0], re.MULTILINE)
    assert re.findall("`(.+?)`", " ".join(first_cells)) == turn.locator("#keys kbd").all_text_contents()
