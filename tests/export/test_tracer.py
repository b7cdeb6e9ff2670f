"""Our own kind of span must be indistinguishable, in what is written, from the SDK's."""

from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk import trace as sdk
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags, TraceState
from turntrace_export._tracer import OwnProvider

from tests.export.sandbox import attributes

keys = st.sampled_from("abc")
values = st.integers() | st.booleans() | st.text(max_size=2) | st.lists(st.integers(), max_size=2)
some = st.dictionaries(keys, values, max_size=2)
statuses = st.sampled_from([StatusCode.OK, StatusCode.UNSET, Status(StatusCode.ERROR, "broke")])
calls = st.one_of(
    st.tuples(st.just("set_attribute"), keys, values),
    st.tuples(st.just("set_attributes"), some),
    st.tuples(st.just("set_status"), statuses),
    st.tuples(st.just("update_name"), keys),
    st.tuples(st.just("add_event"), keys, some, st.just(5)),
    st.tuples(st.just("add_link"), st.just(SpanContext(7, 8, True)), some),
    st.tuples(st.just("record_exception"), st.just(ValueError("no")), some, st.just(6)),
    st.tuples(st.just("end"), st.integers(10, 20)),
)
parents = st.none() | st.builds(
    SpanContext,
    st.just(1),
    st.just(2),
    st.booleans(),
    st.integers(0, 3).map(TraceFlags),
    st.just(TraceState([("a", "b")])),
)


def written(scope, parent, first, steps):
    ended = []
    output = SimpleNamespace(is_running=True, take=ended.append, open_spans=SimpleNamespace(foreign={}))
    context = trace.set_span_in_context(trace.NonRecordingSpan(parent)) if parent else Context()
    span = OwnProvider(output).get_tracer(scope).start_span("s", context, attributes=first, start_time=1)
    assert not span.is_recording() or isinstance(span, sdk.Span) == (scope != "turntrace")
    for method, *arguments in [*steps, ("end", 30)]:
        getattr(span, method)(*arguments)
    ids = span.get_span_context()
    return [parent and ids.trace_id, ids.trace_flags, dict(ids.trace_state), span.is_recording()] + [
        [
            (each.name, each.kind, each.parent, each.start_time, each.end_time, dict(each.attributes)),
            (each.status.status_code, each.status.description),
            [(event.name, event.timestamp, dict(event.attributes)) for event in each.events],
            [(link.context, dict(link.attributes)) for link in each.links],
            (each.dropped_attributes, each.dropped_events, each.dropped_links),
        ]
        for each in ended
    ]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(parents, st.lists(calls, max_size=6))
def test_any_calls_give_the_span_that_the_sdk_gives(parent, steps):
    assert written("turntrace", parent, None, steps) == written("library", parent, None, steps)


def test_what_is_over_the_default_limits_is_dropped_and_counted():
    steps = [step for n in range(130) for step in [("set_attribute", str(n), n), ("add_event", str(n), None, 1)]]
    ours, sdks = (written(scope, None, None, steps)[-1] for scope in ("turntrace", "library"))
    assert ours[1:] == sdks[1:] and ours[-1] == (2, 2, 0) and len(ours[0][-1]) == 128


@pytest.mark.parametrize("variable", ["OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT"])
def test_a_limit_that_is_set_applies_to_our_spans(box, variable):
    box.run("configure()\ntool('x' * 100).end()", **{variable: "30"})
    assert attributes(box.spans()[0])["gen_ai.tool.name"] == "x" * 30
