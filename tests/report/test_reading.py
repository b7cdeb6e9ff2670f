"""Reading and searching what a turn holds."""

import json

import turntrace
from turntrace_llm import llm_request

from tests.report.pages import SELECTED, drag, expect, names, press
from tests.report.traces import CODE, Traces, conversation


def test_a_prompt_is_shown_as_messages_with_exact_text(opened):
    page = opened(conversation())
    press(page, "j")
    assert page.locator(".message h4").all_inner_texts() == ["system", "user", "assistant", "tool"]
    texts = page.locator(".message pre").all_inner_texts()
    assert texts[1:] == [
        CODE,
        'zeta: 10.0\n2: 12345678901234567890\n1: "10"\nsource: |\n  print(1)\n  print(2)',
        "1\n2",
    ]
    expect(page.locator(".by-assistant .part")).to_have_text("tool call · run · call-1")
    assert page.locator(".message b").count() == 0
    system = page.locator(".message pre").first
    assert system.bounding_box()["height"] > 1000  # it is in no small box of its own
    press(page, "w")
    assert system.bounding_box()["width"] > 800


def test_content_that_was_cut_says_so(opened, traces):
    traces.configure(capture_content=True)
    messages = [{"role": "user", "content": f"message {number} " + "word " * 2000} for number in range(60)]
    for prompt in messages[:1], messages:
        with turntrace.interaction(), llm_request("planner", input_messages=prompt):
            pass
    recorded = Traces()
    turn = recorded.add(None, "interaction", "coder", 0, 10)
    for number, span in enumerate(span for span in traces.spans if "gen_ai.input.messages" in span.attributes):
        attributes = {key: list(value) if isinstance(value, tuple) else value for key, value in span.attributes.items()}
        recorded.add(turn, "llm_request", "planner", number * 5, number * 5 + 5, attributes)
    page = opened(recorded)
    press(page, "j")
    expect(page.locator(".message")).to_have_count(1)
    expect(page.locator(".content .notice")).to_have_count(0)
    page.click("text=1 span with content cut")
    expect(page.locator(".content .notice")).to_contain_text("This was cut")


def test_words_in_a_prompt_are_found_marked_counted_and_scrolled_to(opened):
    page = opened(conversation())
    page.fill("#search", 'add "two"')
    for place, holder in (
        ("1 of 3", ".by-system"),
        ("2 of 3", ".by-user"),
        ("3 of 3", ".message"),
        ("1 of 3", ".by-system"),
    ):
        expect(page.locator("#search-count")).to_have_text(place)
        expect(page.locator(f"{holder} mark.current")).to_have_text('add "two"')
        expect(page.locator("mark.current")).to_be_in_viewport()
        press(page, "Enter")
    page.click("#previous-match")
    expect(page.locator("#search-count")).to_have_text("1 of 3")


def test_a_match_hidden_by_a_fold_the_path_filter_and_the_zoom_is_brought_into_view(opened):
    page = opened(conversation())
    drag(page, "#axis", 0.1, 0.2)
    page.focus("#tree")
    press(page, "c p")
    assert "aside" not in names(page)
    page.fill("#search", "q: add")
    assert names(page, SELECTED) == ["aside"]
    expect(page.locator(f"{SELECTED} path.tool")).to_be_visible()
    expect(page.locator("#path-only")).to_have_attribute("aria-pressed", "false")


def test_of_very_many_matches_only_those_near_the_current_one_are_marked(opened):
    traces = Traces()
    prompt = {"gen_ai.input.messages": json.dumps([{"role": "user", "content": "z " * 30_000}])}
    traces.add(traces.add(None, "interaction", "coder", 0, 10), "llm_request", "planner", 0, 10, prompt)
    page = opened(traces)
    page.fill("#search", "z")
    press(page, "Shift+Enter")
    expect(page.locator("#search-count")).to_have_text("30,000 of 30,000")
    expect(page.locator("mark.current")).to_be_in_viewport()
    assert page.locator("mark").count() < 500


def test_retries_and_the_first_token_are_drawn_and_told(opened):
    page = opened(conversation())
    expect(page.locator("#turn .model-time")).to_contain_text("retries 2.0 s · first token 1.0 s · generating 2.0 s")
    press(page, "j")
    expect(page.locator(f"{SELECTED} .badge")).to_have_text("2 retries")
    expect(page.locator("#details")).to_contain_text("2 failed attempts, which took 2,000 ms: HTTP 429")
    expect(page.locator("#details")).to_contain_text("after 1,000 ms of the last attempt")
    axis = page.locator("#axis").bounding_box()
    for look, shares in (".retry", [0, 0.2]), (".first-token", [0.2, 0.1]):
        box = page.locator(f"{SELECTED} {look}").bounding_box()
        assert [round(pixels / axis["width"], 2) for pixels in (box["x"] - axis["x"], box["width"])] == shares


def test_what_is_not_reported_inferred_or_withheld_is_visible(opened):
    page = opened(conversation())
    expect(page.locator("#turn-summary .legend li", has_text="hook")).to_have_text("hook not reported")
    expect(page.locator(".row", has_text="inferred").locator(".name")).to_have_text("guessed")
    page.click("text=1 span with values withheld")
    expect(page.locator("#details")).to_contain_text("Withheld for privacy: customer.note.")
    expect(page.locator("#details")).to_contain_text("It was not measured.")
    expect(page.locator(".pairs div", has_text="customer.note").locator("dd")).to_have_text("withheld")


def test_the_wait_between_a_failed_request_and_the_next_is_drawn_and_told(opened):
    traces = Traces()
    turn = traces.add(None, "interaction", "coder", 0, 10_000)
    traces.add(turn, "llm_request", "planner", 0, 1000, {"http.response.status_code": 429}, status={"code": 2})
    traces.add(turn, "llm_request", "planner", 5000, 10_000)
    page = opened(traces)
    press(page, "f")
    expect(page.locator("#details")).to_contain_text("after a wait of 4,000 ms")
    widths = [page.locator(each).bounding_box()["width"] for each in (f"{SELECTED} .retry", "#axis")]
    assert round(widths[0] / widths[1], 2) == 0.5
