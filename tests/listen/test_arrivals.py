import json
import math
import random

from turntrace_analysis import decode
from turntrace_cli.receiver.arrivals import LOGS_SECONDS, MAX_HELD_BYTES, PATIENCE_SECONDS, QUIET_SECONDS, Arrivals

from tests.agents import test_gemini_cli as gemini
from tests.agents.shapes import Capture, steps
from tests.report.traces import Traces, otlp, session


def records(traces):
    return decode(json.dumps(traces.request()).encode())


def sizes(turns):
    return [(turn.root.name, len(turn.spans)) for turn in turns]


def test_a_turn_is_given_once_when_its_root_arrives_however_long_that_takes():
    (root, *rest), arrivals = records(session())[:13], Arrivals()
    arrivals.add(rest, [], 1, now=0)
    assert [turn for turn in arrivals.ended(1) + arrivals.ended(3600) if not turn.stray] == []
    arrivals.add([root], [], 1, now=3601)
    assert sizes(arrivals.ended(3602)) == [("coder", 13)]
    arrivals.add([root, *rest], [], 1, now=3603)
    assert arrivals.ended(math.inf) == []


def test_the_parts_of_a_turn_that_has_not_ended_are_never_given():
    arrivals = Arrivals()
    arrivals.add(records(session())[1:13], [], 1, now=0)
    assert arrivals.ended(1) + arrivals.ended(math.inf) == []


def test_batches_that_overtake_each_other_give_whole_turns():
    for seed in range(20):
        shuffled, arrivals, given = random.Random(seed).sample(records(session()), 17), Arrivals(), []
        for number, record in enumerate(shuffled):
            arrivals.add([record], [], 1, now=number / 100)
            given += arrivals.ended(number / 100)
        given += arrivals.ended(1)
        assert sizes(given) == [("coder", 13), ("audit", 2), ("coder", 2)]
        assert given[1].invoker.name == "launch"


def test_a_linked_subagent_that_ended_first_is_shown_at_its_invoker():
    spans, arrivals = records(session()), Arrivals()
    arrivals.add(spans[13:15], [], 1, now=0)
    (linked,) = arrivals.ended(1)
    arrivals.add(spans[:13], [], 1, now=2)
    (turn,) = arrivals.ended(3)
    assert [each for span in turn.spans for each in span.launched] == [linked]


def test_an_agent_under_an_absent_parent_waits_for_quiet_but_an_interaction_does_not():
    traces, arrivals = Traces(), Arrivals()
    agent = traces.add(None, "", "", 0, 1, parentSpanId="f" * 16)
    agent.update(name="invoke_agent maybe-sub", attributes=otlp({"gen_ai.operation.name": "invoke_agent"}))
    traces.add(None, "interaction", "served", 0, 1, parentSpanId="f" * 16)
    arrivals.add(records(traces), [], 1, now=0)
    assert sizes(arrivals.ended(1)) == [("served", 1)]
    assert sizes(arrivals.ended(QUIET_SECONDS)) == [("maybe-sub", 1)]


def test_lone_model_calls_are_given_only_while_there_is_no_real_turn():
    traces, arrivals = Traces(), Arrivals()
    for type, name in ("llm_request", "first"), ("interaction", "coder"), ("llm_request", "aside"):
        traces.add(None, type, name, 0, 1)
    given = []
    for record in records(traces):
        arrivals.add([record], [], 1, now=0)
        given += arrivals.ended(math.inf)
    assert sizes(given) == [("first", 1), ("coder", 1)]


def test_the_oldest_traces_are_forgotten_past_the_limit():
    spans, arrivals = records(session()), Arrivals()
    arrivals.add(spans[:13], [], MAX_HELD_BYTES, now=0)
    arrivals.add(spans[15:], [], 1000, now=0)
    assert sizes(arrivals.ended(1)) == [("coder", 2)]


def served_without_its_root():
    capture = Capture("shop", "shop")
    server = capture.span(None, "serve", 0, 10**6)
    handler = capture.span(server, "handle message", 0, 1000)
    capture.span(handler, "chat gpt-5", 0, 900, {"gen_ai.operation.name": "chat"})
    del capture.spans[0]
    return capture, server


def test_a_turn_under_a_servers_root_that_never_arrives_is_given():
    (capture, _), arrivals = served_without_its_root(), Arrivals()
    arrivals.add(capture.spans, [], 1, now=0)
    assert arrivals.ended(1) == []
    assert sizes(arrivals.ended(QUIET_SECONDS)) == [("handle message", 2)]


def test_a_turn_in_a_trace_that_is_never_quiet_is_given():
    (capture, server), arrivals, given = served_without_its_root(), Arrivals(), []
    arrivals.add(capture.spans, [], 1, now=0)
    for now in range(1, PATIENCE_SECONDS + 5):
        capture.spans.append(capture.spans[0])  # so that the next id is a new one
        arrivals.add([capture.span(server, "poll", now, now)], [], 1, now=now)
        given += arrivals.ended(now + 0.5)
    assert sizes(given) == [("handle message", 2)]


def claude_code_with_a_hook():
    capture = Capture("claude-code", "com.anthropic.claude_code.tracing")
    root = capture.span(None, "claude_code.interaction", 0, 1000)
    capture.log(None, "plugin_loaded", -100)
    capture.log(root, "hook_execution_complete", 1000, {"hook_name": "Stop", "total_duration_ms": "700"})
    return capture


def test_a_turn_waits_for_the_log_records_of_a_sender_that_logs():
    capture, arrivals = claude_code_with_a_hook(), Arrivals()
    arrivals.add([], capture.logs[:1], 1, now=0)
    arrivals.add(capture.spans, [], 1, now=1)
    assert arrivals.ended(2) == []
    arrivals.add([], capture.logs[1:], 1, now=3)
    assert [steps(turn) for turn in arrivals.ended(4)] == [["interaction 1000", "  hook Stop 700"]]


def test_a_turn_does_not_wait_for_log_records_for_ever():
    capture, arrivals = claude_code_with_a_hook(), Arrivals()
    arrivals.add(capture.spans, capture.logs[:1], 1, now=0)
    assert (len(arrivals.ended(1)), len(arrivals.ended(LOGS_SECONDS))) == (0, 1)


def test_a_turn_that_is_spread_over_traces_is_given_once_its_last_answer_is_in():
    capture, arrivals = gemini.begin(), Arrivals()
    gemini.prompt(capture, None, 0)
    gemini.ask(capture, None, 0, 1000, asks=True)
    arrivals.add(capture.spans, capture.logs, 1, now=1)
    assert arrivals.ended(100) == []
    gemini.tool(capture, None, "run_shell_command", 1000, 1000, 101_000)
    gemini.ask(capture, None, 101_000, 102_000)
    arrivals.add(capture.spans[1:], capture.logs[2:], 1, now=102)
    assert sizes(arrivals.ended(102 + QUIET_SECONDS) + arrivals.ended(math.inf)) == [("gemini-cli", 5)]


def test_a_turn_whose_end_never_came_is_given_last_of_all():
    capture, arrivals = gemini.begin(), Arrivals()
    gemini.ask(capture, None, 0, 1000, asks=True)
    arrivals.add(capture.spans, capture.logs, 1, now=1)
    assert arrivals.ended(3600) == []
    assert [turn.root.outcome for turn in arrivals.ended(math.inf)] == ["lost"]


def test_log_records_that_arrive_before_any_span_are_no_turn_yet():
    capture, arrivals = gemini.begin(), Arrivals()
    gemini.prompt(capture, None, 0)
    gemini.hook(capture, None, "BeforeAgent", 0, 100)
    arrivals.add([], capture.logs, 1, now=100)
    assert arrivals.ended(101) + arrivals.ended(3600) == []


def test_a_trace_that_a_dialect_cannot_read_holds_up_no_other(monkeypatch):
    monkeypatch.setattr("turntrace_analysis.dialects.claude_code.own_spans", lambda *_: 1 / 0)
    warnings = []
    arrivals = Arrivals(warnings.append)
    arrivals.add(claude_code_with_a_hook().spans, [], 1, now=0)
    arrivals.add(records(session())[15:], [], 1, now=0)
    assert sizes(arrivals.ended(1)) == [("coder", 2)]
    assert "claude-code" in warnings[0]
