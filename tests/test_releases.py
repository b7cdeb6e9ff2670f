"""What users stored with a release opens, whole. That release wrote the files in `releases/`: never edit them."""

import shutil
from pathlib import Path

import pytest
from turntrace_analysis import load

FIRST = Path(__file__).parent / "releases/0.1.0"


def test_a_recording_of_format_1_gives_the_figures_that_it_gave():
    turn, background, paused = (turn.to_dict() for turn in load(FIRST / "recording.jsonl"))

    assert turn["time_ms"] == pytest.approx(
        {"model": 56.482011, "user": 30.404974, "hook": 13.664753, "tool": 23.594112, "other": 4.068409}
    )
    usage = {"input_tokens": 1300, "output_tokens": 90, "cache_read_tokens": 200, "cost_usd": 0.0039, "model_calls": 2}
    assert {key: turn["usage"][key] for key in usage} == pytest.approx(usage)
    assert [(child["name"], child["outcome"]) for child in turn["children"]] == [
        ("gpt-4o", "completed"),
        ("bash", "completed"),
        ("read", "failed"),
        ("agent", "completed"),
    ]
    assert (background["name"], background["invoker"]["trace_id"]) == ("Audit", turn["trace_id"])
    assert (paused["session_id"], paused["outcome"]) == ("s2", "paused")


def test_a_tt1_token_completes_the_turn_that_the_release_recorded(python, tmp_path):
    (tmp_path / "traces").mkdir()
    shutil.copy(FIRST / "recording.jsonl", tmp_path / "traces")
    python(f"""
        import turntrace
        from turntrace_tools import execution

        turntrace.configure(record_dir="traces")
        with turntrace.resume({(FIRST / "pause-token.txt").read_text()!r}) as turn:
            call, wait = turn.open_spans
            wait.end(decision="proceed_once")
            with call, execution():
                pass
    """)

    [turn] = [turn.to_dict() for turn in load(tmp_path / "traces") if turn.session_id == "s2"]
    [call] = turn["children"]
    assert (turn["outcome"], call["name"], call["outcome"]) == ("completed", "deploy", "completed")
    assert [part["type"] for part in call["children"]] == ["tool.blocked_on_user", "tool.execution"]
