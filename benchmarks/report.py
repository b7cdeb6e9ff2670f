"""How long a large report takes to open in Chromium, and to answer each key. Run `python -m benchmarks.report`."""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from tests.report.conftest import OFFLINE
from tests.report.traces import Traces, fleet, long_turn

OPENS_WITHIN_MS = 2000
ANSWERS_WITHIN_MS = 200  # what browsers' makers call a good response to input
OPENINGS = 3

_NEXT_PAINT = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
_NOTE_KEYS = f"addEventListener('keydown', key => window.answer = {_NEXT_PAINT}.then(at => at - key.timeStamp), true)"

CASES = [
    ("2,000 turns", lambda: fleet(2000), "j End j End Enter ] ] Escape / s e a r c h Space f a i l e d Enter Enter ["),
    ("a turn of 20,000 spans", lambda: long_turn(20_000), "e End PageUp k p p + - z 0 c / s t e p - 1 Enter Escape e"),
]


def write(traces: Traces, folder: Path) -> Path:
    page = folder / "report.html"
    command = [Path(sys.executable).with_name("turntrace"), "report", traces.save(folder / "spans.jsonl"), "-o", page]
    subprocess.run(command, check=True, capture_output=True)
    return page


def time_to_open(page: Page, file: Path) -> float:
    """From the start of the navigation to the first paint with the page's content."""
    page.goto("about:blank")
    page.goto(file.as_uri())
    return page.evaluate(_NEXT_PAINT)


def time_to_answer(page: Page, key: str) -> float:
    """From the press to the next paint."""
    page.keyboard.press(key)
    return page.evaluate("window.answer")


def main() -> None:
    is_met = True
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE).new_page()
        for name, traces, keys in CASES:
            file = write(traces(), Path(folder))
            opening = statistics.median(time_to_open(page, file) for _ in range(OPENINGS))
            page.evaluate(_NOTE_KEYS)
            answers = [(time_to_answer(page, key), key) for key in keys.split()]
            slowest, key = max(answers)
            print(
                f"{name} ({file.stat().st_size / 1e6:.1f} MB): opens in {opening:.0f} ms; a key takes "
                f"{statistics.median(ms for ms, _ in answers):.0f} ms, and at most {slowest:.0f} ms ({key})"
            )
            is_met &= opening < OPENS_WITHIN_MS and slowest < ANSWERS_WITHIN_MS
    sys.exit(0 if is_met else 1)


if __name__ == "__main__":
    main()
