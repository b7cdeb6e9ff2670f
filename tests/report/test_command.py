import gzip
import json
import os
import tempfile
import webbrowser

import pytest
from turntrace_cli.commands import report as command

from tests.report.traces import session


@pytest.fixture
def spans(tmp_path):
    return session().save(tmp_path / "spans.jsonl")


def roots(page):
    data = json.loads(page.split('type="application/json">')[1].split("</script>")[0])
    return [(turn["rows"][0]["name"], turn["rows"][0]["duration"]) for turn in data["turns"]]


def test_a_chosen_turn_brings_its_linked_subagent(report, spans):
    assert roots(report(spans, "--session", "s1", "-o", "-").stdout) == [("coder", 10_000), ("audit", 4500)]
    assert roots(report(spans, "--slowest", 1, "-o", "-").stdout) == [("coder", 20_000)]


def test_a_linked_subagent_can_be_chosen_without_its_invoker(report, spans):
    trace = session().spans[-3]["traceId"]
    assert roots(report(spans, "--trace", trace, "-o", "-").stdout) == [("audit", 4500)]
    assert "subagent audit" in report(spans, "--trace", trace, "-o", "-", "--format", "perfetto").stdout


def test_standard_input_is_read(report, spans):
    assert len(roots(report("-", "-o", "-", input=gzip.compress(spans.read_bytes())).stdout)) == 3


@pytest.mark.skipif(os.name != "posix", reason="file modes are POSIX's")
def test_the_report_is_private(report, spans, tmp_path):
    assert "3 turns, 17 spans" in report(spans, "-o", tmp_path / "out.html").stderr
    assert (tmp_path / "out.html").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("by_folder", [False, True])
def test_an_input_is_never_overwritten(report, spans, by_folder):
    before = spans.read_bytes()
    result = report(spans.parent if by_folder else spans, "-o", spans)
    assert result.exit_code == 2 and "is an input" in result.stderr
    assert spans.read_bytes() == before


def test_an_earlier_report_among_the_inputs_is_replaced(report, spans, tmp_path):
    for _ in range(2):
        assert report(tmp_path, "-o", tmp_path / "out.json", "--format", "perfetto").exit_code == 0


def test_bad_input_leaves_an_earlier_report_alone(report, tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "out.html").write_text("earlier")
    result = report(tmp_path / "notes.txt", "-o", tmp_path / "out.html")
    assert result.exit_code == 2 and "notes.txt is not a trace" in result.stderr
    assert (tmp_path / "out.html").read_text() == "earlier"


def test_a_missing_folder_is_named(report, spans, tmp_path):
    result = report(spans, "-o", tmp_path / "absent/out.html")
    assert result.exit_code == 2 and "Cannot write" in result.stderr and "absent" in result.stderr


def test_too_many_spans_are_refused_unless_fewer_are_chosen(report, spans, monkeypatch):
    monkeypatch.setattr(command, "MAX_SPANS", 10)
    assert "holds up to 10 spans" in report(spans, "-o", "-").stderr
    assert "holds up to 10 spans" in report(spans, "--session", "s1", "-o", "-").stderr
    assert report(spans, "--session", "s2", "-o", "-").exit_code == 0


@pytest.mark.skipif(os.name != "posix", reason="file modes are POSIX's")
@pytest.mark.parametrize("name", [None, "a b#.html"])
def test_open_gives_the_private_page_to_the_browser(report, spans, tmp_path, monkeypatch, name):
    opened = []
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(webbrowser, "open", lambda url: opened.append(url) or True)
    assert report(spans, "--open", *(["-o", tmp_path / name] if name else [])).exit_code == 0
    [page] = tmp_path.rglob("*.html")
    assert opened == [page.as_uri()]
    assert page.stat().st_mode & 0o777 == 0o600


def test_open_says_so_if_there_is_no_browser(report, spans, tmp_path, monkeypatch):
    monkeypatch.setattr(webbrowser, "open", lambda url: False)
    assert "No browser was found" in report(spans, "--open", "-o", tmp_path / "out.html").stderr


@pytest.mark.parametrize("arguments", [[], ["--open", "-o", "-"], ["--open", "--format", "perfetto"]])
def test_a_report_needs_somewhere_to_go(report, spans, arguments):
    result = report(spans, *arguments)
    assert result.exit_code == 2 and "--open" in result.stderr
