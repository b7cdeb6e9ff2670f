import json
import re

import pytest
from click.testing import CliRunner
from turntrace_analysis import words
from turntrace_cli.main import main

from tests.report.pages import SELECTED, address, drag, expect, load, names, press, table_rows
from tests.report.traces import EPOCH, Traces, conversation, fleet, session


@pytest.fixture
def answer(tmp_path):
    """What another command says about the traces of the open report."""

    def answer(command, *arguments):
        return json.loads(
            CliRunner().invoke(main, [command, str(tmp_path / "spans.jsonl"), "--json", *arguments]).stdout
        )

    return answer


def numbers(page):
    return [int(re.match(r"#(\d+)", text)[1]) for text in page.locator("#turns .about").all_inner_texts()]


def cells(name, count, group):
    usage = group["usage"]
    times = [words.duration(group[key] * 1e6) for key in ("p50_ms", "p95_ms")]
    used = [f"{usage['input_tokens']:,}", f"{usage['output_tokens']:,}", words.dollars(usage["cost_usd"])]
    return [name, str(count), *times, str(group["errors"]), *(used if usage["model_calls"] else [])]


@pytest.mark.parametrize(
    ("text", "options"),
    [("", []), ("team!=red", ["--where", "team!=red"]), ("failed team=red", ["--failed", "--where", "team=red"])],
)
def test_the_figures_are_those_of_stats_and_advise_for_the_same_filter(opened, answer, text, options):
    page = opened(fleet(60))
    stats, advice = answer("stats", "--by", "team", *options), answer("advise", *options)
    page.fill("#filter", text)
    expect(page.locator("#list-title")).to_have_text(f"{stats['turns']} turns")
    expect(page.locator("#figure-median .figure")).to_have_text(words.duration(stats["p50_ms"] * 1e6))
    expect(page.locator("#figure-cost .figure")).to_have_text(words.dollars(stats["usage"]["cost_usd"]))
    spent = [f"{name} {words.duration(ms * 1e6)}" for name, ms in stats["time_ms"].items() if ms]
    expect(page.locator("#list-time .stack")).to_have_attribute("aria-label", ", ".join(spent))

    page.click("#tabs >> text=Tables")
    rows = table_rows(page, "#panel")
    for group in stats["models"] + stats["tools"] + stats["hooks"]:
        assert cells(group["name"], group["count"], group) in rows
    for model in stats["models"]:
        assert [model["name"], "200 ms", "200 ms", f"{model['tokens_per_second']:.0f}", "unknown"] in rows

    page.click("#tabs >> text=Groups")
    page.select_option("#by", "team")
    assert table_rows(page, "#panel") == [cells(group["key"], group["turns"], group) for group in stats["groups"]]

    page.click("#tabs >> text=Failures")
    assert page.locator(".cases .amount").all_inner_texts() == [
        f"{each['count']}\N{MULTIPLICATION SIGN}" for each in stats["failures"]
    ]
    expect(page.locator(".cases")).to_contain_text(stats["failures"][0]["error"])

    page.click("#tabs >> text=What to fix")
    findings = page.locator(".cases li")
    assert findings.count() == len(advice["findings"]) > 0
    for shown, finding in zip(findings.all(), advice["findings"], strict=True):
        saves = (
            words.duration(finding["saves_ms"] * 1e6) if finding["saves_ms"] else words.dollars(finding["saves_usd"])
        )
        expect(shown).to_contain_text(f"Saves {saves}")
        assert shown.locator("a").get_attribute("href").startswith(f"#{finding['example']}/")
    findings.locator("a").first.click()
    expect(page.locator("#tree")).to_be_visible()


def test_a_finding_too_small_for_the_whole_report_shows_under_a_filter(opened):
    traces = Traces()
    traces.add(None, "interaction", "idle", 0, 1_000_000)
    turn = traces.add(None, "interaction", "busy", 0, 1000)
    traces.add(traces.add(turn, "tool", "edit", 0, 1000), "hook", "lint", 0, 900)
    page = opened(traces)
    page.click("#tabs >> text=What to fix")
    expect(page.locator("#panel")).to_contain_text("Nothing found")
    page.fill("#filter", "agent=busy")
    expect(page.locator(".cases")).to_contain_text("Saves 900 ms (90% of the time)")


def test_a_cache_miss_between_two_turns_of_a_session_saves_what_advise_says(opened, answer):
    traces = Traces()
    for number in range(3):
        turn = traces.add(None, "interaction", "chat", number * 2000, number * 2000 + 1000, {"session.id": "s"})
        usage = {"gen_ai.usage.input_tokens": 50_000 + number, "gen_ai.usage.output_tokens": 10}
        traces.add(turn, "llm_request", "gpt-4.1", number * 2000, number * 2000 + 1000, usage)
    page = opened(traces)
    [finding] = answer("advise")["findings"]
    page.click("#tabs >> text=What to fix")
    expect(page.locator(".cases li")).to_contain_text(f"Saves {words.dollars(finding['saves_usd'])}")


def test_today_and_yesterday_go_by_the_readers_clock_in_the_reports_zone(opened):
    traces, day = Traces(), 86_400_000
    for start in 0, day, day + 1:
        traces.add(None, "interaction", "chat", start, start + 1)
    page = opened(traces, timezone_id="Pacific/Kiritimati")
    page.clock.set_fixed_time(EPOCH / 1e9 + day / 1000)
    for text, chosen in ("day=today", [2, 3]), ("day=yesterday", [1]), ("day!=yesterday", [2, 3]):
        page.fill("#filter", text)
        expect(page.locator("#turns .about")).to_have_count(len(chosen))
        assert numbers(page) == chosen


def test_a_value_too_long_for_the_page_to_compare_is_refused(opened):
    page = opened(fleet(3))
    page.fill("#filter", "team!=" + "x" * 201)
    expect(page.get_by_text("cannot compare a value of over 200 characters")).to_be_visible()
    assert numbers(page) == []


def test_calls_outside_any_turn_count_in_the_totals_but_are_not_listed(opened, answer):
    traces = fleet(3)
    usage = {"gen_ai.usage.input_tokens": 1_000_000, "gen_ai.usage.output_tokens": 0}
    traces.add(None, "llm_request", "gpt-4.1", 0, 10, usage)
    page = opened(traces)
    expect(page.locator("#figure-cost .figure")).to_have_text(words.dollars(answer("stats")["usage"]["cost_usd"]))
    expect(page.locator("#figure-cost")).to_contain_text("outside any turn")
    assert numbers(page) == [1, 2, 3]


def test_without_user_leaves_the_waits_out_of_the_overview(opened):
    page = opened(session(), "--without", "user")
    assert page.locator("#turns b").all_inner_texts() == ["5.0 s", "4.5 s", "20.0 s"]


def test_terms_and_text_combine_in_the_filter(opened):
    traces = fleet(120)
    page = opened(traces)
    expected = {
        "s1": [1, 51, 101],
        "session=s1": [1, 51, 101],
        "s1 failed": [1],
        "s17 failed": [],
        'team="blue sky" session=s1': [1],
        "session=s1 team!=red": [1],
        '"index 14 is not ready"': [15],
        "timeouterror s8": [8],
        traces.spans[20]["spanId"]: [2],
        traces.spans[20]["traceId"]: [2],
        "service.name=example tool=refund model=gpt-4.1 s50": [50, 100],
        "model=gpt-4": [],
    }
    for text, turns in expected.items():
        page.fill("#filter", text)
        assert numbers(page) == turns, text
    page.fill("#filter", "sesion=s1")
    expect(page.locator("#hint")).to_contain_text("No turn has the key sesion")


def test_the_filter_looks_in_prompts(opened):
    traces = conversation()
    traces.add(None, "interaction", "other", 20_000, 21_000)
    page = opened(traces)
    page.fill("#filter", '"not bold"')
    assert numbers(page) == [1]


def test_a_click_on_a_label_or_a_session_adds_it_to_the_filter(opened):
    page = opened(fleet(120))
    page.locator(".chip", has_text="blue sky").first.click()
    page.locator(".chip", has_text="session=s1").first.click()
    expect(page.locator("#filter")).to_have_value('team="blue sky" session=s1')
    expect(page.locator("#filter-count")).to_have_text("of 120")
    assert numbers(page) == [1]


def test_the_next_turn_is_the_next_in_the_filter_and_its_order(opened):
    page = opened(fleet(120))
    page.select_option("#order", "last")
    page.fill("#filter", "s1")
    second = page.locator("#turns .headline").nth(1).inner_text()
    press(page, "Enter Enter ]")
    expect(page.locator("#headline")).to_have_text(second)
    expect(page.locator("#place")).to_have_text("2 of 3 chosen")
    page.click("#next")
    expect(page.locator("#next")).to_be_disabled()
    page.click("#up")
    assert numbers(page) == [101, 51, 1]


def test_a_failure_inside_a_completed_turn_is_marked_counted_and_one_click_away(opened):
    page = opened(fleet(15))
    assert page.locator("#turns .failed").all_inner_texts() == ["✕ 1 failure"] * 3
    page.click("#figure-failures >> text=in 3 turns")
    assert numbers(page) == [1, 8, 15]
    page.locator("#turns .failed").nth(1).click()
    expect(page.locator("#details .error")).to_have_text("TimeoutError: index 7 is not ready")
    press(page, "c Home")
    expect(page.locator(".row", has_text="1 failure").locator(".name")).to_have_text("search")
    page.click(".row .badge")
    expect(page.locator(SELECTED)).to_contain_text("index 7 is not ready")
    press(page, "c Home")
    page.click("#next-failure")
    expect(page.locator(SELECTED)).to_contain_text("index 7 is not ready")


def test_after_leaving_and_going_back_the_controls_and_the_list_agree(opened):
    page = opened(fleet(120))
    page.fill("#filter", "s2")
    page.select_option("#order", "last")
    # Playwright loses track of a page that Firefox brings back from its cache, and this keeps the page out of it.
    page.evaluate("addEventListener('unload', () => {})")
    page.goto(address(page).split("#")[0] + "?another-page")
    page.go_back()
    expect(page.locator("#filter")).to_have_value("s2")
    expect(page.locator("#order")).to_have_value("last")
    assert numbers(page) == [102, 52, 2]


def test_dragging_across_the_chart_chooses_that_time(opened):
    page = opened(fleet(40))
    drag(page, "#chart", 0.5, 0.75)
    chosen = numbers(page)
    assert 15 < chosen[0] < 23 and 27 < chosen[-1] < 34 and chosen == list(range(chosen[0], chosen[-1] + 1))
    load(page, address(page))
    assert numbers(page) == chosen
    page.click("#period")
    expect(page.locator("#list-title")).to_have_text("40 turns")


def test_a_mark_in_the_chart_opens_its_turn(opened):
    page = opened(session())
    cross = page.locator("#chart .crosses").bounding_box()
    page.mouse.click(round(cross["x"] + cross["width"] / 2), round(cross["y"] + cross["height"] / 2))
    assert "bash" in names(page)


def test_slowest_lists_the_slowest_first(opened):
    lengths = [
        float(text.removesuffix(" s"))
        for text in opened(fleet(30), "--slowest", 5).locator("#turns b").all_inner_texts()
    ]
    assert len(lengths) == 5 and lengths == sorted(lengths, reverse=True) and lengths[0] > lengths[-1]


def test_times_are_the_readers_and_name_their_zone(opened):
    page = opened(session(), timezone_id="Asia/Kolkata")
    expect(page.locator("#turns time").first).to_have_text("2023-11-15 03:43:20 UTC+05:30")
    expect(page.locator("#chart")).to_contain_text("UTC+05:30")
    press(page, "Enter")
    expect(page.locator("#about")).to_contain_text("2023-11-15 03:43:20 UTC+05:30")
