import json
import math
import random

from turntrace_analysis import decode
from turntrace_cli.receiver.arrivals import MAX_HELD_BYTES, QUIET_SECONDS, Arrivals

from tests.report.traces import Traces, otlp, session


def records(traces):
    return decode(json.dumps(traces.request()).encode())


def sizes(turns):
    return [(turn.root.name, len(turn.spans)) for turn in turns]


def test_a_turn_is_given_once_when_its_root_arrives_however_long_that_takes():
    (root, *rest), arrivals = records(session())[:13], Arrivals()
    arrivals.add(rest, 1, now=0)
    assert [turn for turn in arrivals.ended(1) + arrivals.ended(3600) if not turn.stray] == []
    arrivals.add([root], 1, now=3601)
    assert sizes(arrivals.ended(3602)) == [("coder", 13)]
    arrivals.add([root, *rest], 1, now=3603)
    assert arrivals.ended(math.inf) == []


def test_the_parts_of_a_turn_that_has_not_ended_are_never_given():
    arrivals = Arrivals()
    arrivals.add(records(session())[1:13], 1, now=0)
    assert arrivals.ended(1) + arrivals.ended(math.inf) == []


def test_batches_that_overtake_each_other_give_whole_turns():
    for seed in range(20):
        shuffled, arrivals, given = random.Random(seed).sample(records(session()), 17), Arrivals(), []
        for number, record in enumerate(shuffled):
            arrivals.add([record], 1, now=number / 100)
            given += arrivals.ended(number / 100)
        given += arrivals.ended(1)
        assert sizes(given) == [("coder", 13), ("audit", 2), ("coder", 2)]
        assert given[1].invoker.name == "launch"


def test_a_linked_subagent_that_ended_first_is_shown_at_its_invoker():
    spans, arrivals = records(session()), Arrivals()
    arrivals.add(spans[13:15], 1, now=0)
    (linked,) = arrivals.ended(1)
    arrivals.add(spans[:13], 1, now=2)
    (turn,) = arrivals.ended(3)
    assert [each for span in turn.spans for each in span.launched] == [linked]


def test_an_agent_under_an_absent_parent_waits_for_quiet_but_an_interaction_does_not():
    traces, arrivals = Traces(), Arrivals()
    agent = traces.add(None, "", "", 0, 1, parentSpanId="f" * 16)
    agent.update(name="invoke_agent maybe-sub", attributes=otlp({"gen_ai.operation.name": "invoke_agent"}))
    traces.add(None, "interaction", "served", 0, 1, parentSpanId="f" * 16)
    arrivals.add(records(traces), 1, now=0)
    assert sizes(arrivals.ended(1)) == [("served", 1)]
    assert sizes(arrivals.ended(QUIET_SECONDS)) == [("maybe-sub", 1)]


def test_lone_model_calls_are_given_only_while_there_is_no_real_turn():
    traces, arrivals = Traces(), Arrivals()
    for type, name in ("llm_request", "first"), ("interaction", "coder"), ("llm_request", "aside"):
        traces.add(None, type, name, 0, 1)
    given = []
    for record in records(traces):
        arrivals.add([record], 1, now=0)
        given += arrivals.ended(math.inf)
    assert sizes(given) == [("first", 1), ("coder", 1)]


def test_the_oldest_traces_are_forgotten_past_the_limit():
    spans, arrivals = records(session()), Arrivals()
    arrivals.add(spans[:13], MAX_HELD_BYTES, now=0)
    arrivals.add(spans[15:], 1000, now=0)
    assert sizes(arrivals.ended(1)) == [("coder", 2)]
