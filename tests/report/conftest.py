import os
import shutil

import pytest
from click.testing import CliRunner
from turntrace_cli.main import main

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture
def report():
    return lambda *arguments, **options: CliRunner().invoke(main, ["report", *map(str, arguments)], **options)


# Playwright keeps an event loop running while it is open, so it must not outlive its module's tests.
@pytest.fixture(scope="module")
def browser():
    """Chromium or, as `make firefox` has it, the Firefox that FIREFOX names."""
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        if firefox := os.environ.get("FIREFOX"):
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=shutil.which(firefox) or firefox)
        else:
            chromium = shutil.which("chromium") or pytest.skip("there is no chromium on PATH")
            yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def open_file(browser):
    """Opens a page. The test fails if the page logs anything, throws, or asks for another file."""
    contexts, trouble = [], []

    def open_file(file, **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1360, "height": 820}} | options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: trouble.append(message))
        page.on("request", lambda request: request.url.startswith((file.as_uri(), "data:")) or trouble.append(request))
        page.goto(file.as_uri())
        return page

    yield open_file
    for context in contexts:
        context.close()
    assert trouble == []


@pytest.fixture
def opened(open_file, report, tmp_path):
    """Opens the report of some traces, which it saves as spans.jsonl."""

    def open_report(traces, *arguments, **options):
        source = traces.save(tmp_path / "spans.jsonl") if hasattr(traces, "save") else traces
        result = report(source, *arguments, "-o", tmp_path / "report.html")
        assert result.exit_code == 0, result.output
        return open_file(tmp_path / "report.html", **options)

    return open_report
