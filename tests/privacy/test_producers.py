"""Other programs' traces read the same after the gate as before it. SAMPLE_TRACES names a folder that has them."""

import os
from pathlib import Path

import pytest
from turntrace_analysis import build_turns, records_in, safe_facts
from turntrace_export.otlp import decode_json, wrapped
from turntrace_export.privacy import RecordScreen

FOLDER = Path(os.environ.get("SAMPLE_TRACES", ""))
pytestmark = pytest.mark.skipif(
    not FOLDER.name, reason="SAMPLE_TRACES does not name a folder of other programs' traces"
)
FILES = sorted(FOLDER.rglob("*.*")) if FOLDER.name else []
TRACES = [file for file in FILES if file.suffix != ".md" and "logs" not in file.name]


def without_private_text(part):
    """Errors' messages, attributes, and the paths in the names of HTTP spans are meant to change."""
    if isinstance(part, str) and part.startswith(("GET ", "POST ")):
        return part.split()[0]
    if isinstance(part, dict):
        return {key: without_private_text(value) for key, value in part.items() if key not in ("error", "attributes")}
    return [without_private_text(each) for each in part] if isinstance(part, list) else part


def read(file, *, gated):
    spans = [span for batch in records_in(str(file), lambda _: None) for span in batch]
    log_file = file.with_suffix(".logs.jsonl")
    logs = (
        [log for request in decode_json(log_file.read_bytes()) for log in request.logs()] if log_file.exists() else []
    )
    if gated:
        for record in [*spans, *logs]:
            record.attributes = [*(record.attributes or ()), *wrapped(safe_facts(record))]
        RecordScreen().screen(spans, logs)
    return [without_private_text(turn.to_dict()) for turn in build_turns(spans, logs)]


@pytest.mark.parametrize("file", TRACES, ids=lambda file: file.name)
def test_the_gate_changes_no_name_time_outcome_or_count(file):
    assert read(file, gated=True) == read(file, gated=False)
