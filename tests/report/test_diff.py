import pytest
from click.testing import CliRunner
from turntrace_cli.main import main

from tests.report.pages import PHONE, SELECTED, address, expect, load, table_rows
from tests.report.traces import fleet


@pytest.fixture
def comparison(tmp_path):
    """Of two files with the same ids, in the second of which one tool takes 900 ms longer."""
    sides = [str(fleet(30, slower).save(tmp_path / f"{slower}.jsonl")) for slower in (0, 900)]
    result = CliRunner().invoke(main, ["diff", *sides, "-o", str(tmp_path / "diff.html")])
    assert result.exit_code == 0, result.output
    return tmp_path / "diff.html"


def test_it_shows_the_verdict_both_distributions_and_the_causes(open_file, comparison):
    page = open_file(comparison)
    expect(page.locator("#diff h1")).to_contain_text("slower, above all from tool search")
    duration = table_rows(page, "#metrics")[0]
    assert (duration[0], duration[-1]) == ("duration_ms", "worse")
    for side in "before", "after":
        bars = page.locator(f".histogram.{side} i").evaluate_all("bars => bars.map(bar => parseInt(bar.title))")
        assert sum(bars) == 30
    before, after = (median.bounding_box()["x"] for median in page.locator(".histogram b").all())
    assert before < after
    assert page.locator(".causes b").all_inner_texts() == ["tool search", "+900 ms"]


def test_two_turns_stand_side_by_side_on_one_scale_and_each_opens(open_file, comparison):
    page = open_file(comparison)
    first_calls = [page.locator(f"#{side}-row-1 path.own").bounding_box() for side in ("before", "after")]
    assert first_calls[0]["y"] == first_calls[1]["y"]
    assert first_calls[0]["width"] == pytest.approx(first_calls[1]["width"], abs=1)
    search = page.locator("#after-tree .row", has_text="search")
    length = search.locator(".length").inner_text()
    assert length != page.locator("#before-tree .row", has_text="search").locator(".length").inner_text()
    search.locator(".name").click()
    load(page, address(page))
    expect(page.locator(f"#tree {SELECTED} .length")).to_have_text(length)
    page.click("#up")
    expect(page.locator("#before-row-1")).to_be_visible()


def test_it_fits_a_phone(open_file, comparison):
    assert open_file(comparison, **PHONE).locator("#diff").evaluate("main => main.scrollWidth") <= 390
