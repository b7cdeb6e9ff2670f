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
    chromium = shutil.which("chromium") or pytest.skip("there is no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def opened(browser, report, tmp_path):
    """Opens the report of some traces. The test fails if the page logs anything, throws, or asks for another file."""
    context = browser.new_context(viewport={"width": 1360, "height": 820})
    trouble = []

    def open_report(traces):
        source = traces.save(tmp_path / "spans.jsonl") if hasattr(traces, "save") else traces
        file = tmp_path / "report.html"
        result = report(source, "-o", file)
        assert result.exit_code == 0, result.output
        page = context.new_page()
        page.on("pageerror", trouble.append)
        page.on("console", trouble.append)
        page.on("request", lambda request: request.url.startswith(file.as_uri()) or trouble.append(request.url))
        page.goto(file.as_uri())
        return page

    yield open_report
    context.close()
    assert trouble == []
