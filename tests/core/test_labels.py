import threading

import pytest
import turntrace
from turntrace import interaction, label
from turntrace_subagent import subagent
from turntrace_tools import tool

USER = "turntrace.label.user"


def test_a_label_reaches_the_turns_that_begin_inside_it_and_their_subagents(traces):
    with label(user="ann"), interaction(), tool("agent"):
        subagent("near").end()
        subagent("far", kind="background").end()
    interaction().end()

    traces.assert_tree(
        f"""
        interaction {USER}=ann user.id=ann
          tool agent
            subagent near {USER}=ann user.id=ann
        subagent far (linked) {USER}=ann user.id=ann
        interaction
        """,
        USER,
        "user.id",
    )


def test_a_label_reaches_the_live_turn_around_it_and_later_subagents(traces):
    with interaction(), tool("agent"):
        with subagent("first"), label(user=42):
            pass
        subagent("later", kind="fork").end()

    assert [span.attributes.get(USER) for span in traces.spans] == ["42", None, "42", "42"]


def test_the_inner_label_wins_over_the_outer_and_both_over_the_setting(traces, monkeypatch):
    monkeypatch.setenv("TURNTRACE_LABELS", "a=setting, b=setting,c=1%2C2")
    traces.configure()
    with label(a="outer", b="outer"), label(a="inner", c=None):
        interaction().end()

    assert [traces.spans[0].attributes[f"turntrace.label.{key}"] for key in "abc"] == ["inner", "outer", "1,2"]


def test_labels_follow_a_pause_and_are_in_no_carrier(traces):
    with label(user="ann"), interaction("s") as turn, subagent("A"):
        assert "ann" not in str(turntrace.carrier())
        token = turn.suspend()
    with turntrace.resume(token) as turn:
        assert "ann" not in str(turntrace.carrier())
        turn.open_spans[0].end()

    assert [span.attributes.get(USER) for span in traces.spans] == ["ann"] * 4


def test_a_thread_keeps_its_labels_only_while_their_block_runs(traces):
    worked, block_over = threading.Event(), threading.Event()

    def worker():
        interaction().end()
        worked.set()
        block_over.wait()
        interaction().end()

    with label(user="ann"):
        (thread := threading.Thread(target=worker)).start()
        worked.wait()
    block_over.set()
    thread.join()

    assert [span.attributes.get(USER) for span in traces.spans] == ["ann", None]


def test_labels_are_bounded_in_size_and_number(traces, caplog):
    with label(**{f"k{n}": "x" * 1000 for n in range(100)}):
        interaction().end()

    values = [value for key, value in traces.spans[0].attributes.items() if key.startswith("turntrace.label.")]
    assert (len(values), len(values[0])) == (32, 256)
    assert "first 32 labels" in caplog.text


def test_a_setting_that_is_no_list_of_pairs_is_refused(traces):
    with pytest.raises(ValueError, match="KEY=VALUE"):
        traces.configure(labels="release")
