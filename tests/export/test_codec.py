"""Records keep all that they hold through JSON and protobuf, as the official classes read them."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from turntrace_export import otlp
from turntrace_export.otlp import protobuf

from tests.export.sandbox import official

seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)

text = st.text(max_size=6)
scalars = text | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(text, inner, max_size=2))
attributes = st.dictionaries(st.sampled_from("abc"), values, max_size=3).map(otlp.wrapped)
trace_ids, span_ids = (st.integers(1, 16**n - 1).map(f"{{:0{n}x}}".format) for n in (32, 16))
times, counts, names = st.integers(1, 2**64 - 1), st.none() | st.integers(1, 2**32 - 1), st.text(min_size=1, max_size=6)
ORIGIN = {
    "resource": st.just(otlp.Resource(otlp.wrapped({"service.name": "a"}), "urn:resource")),
    "scope": st.just(otlp.Scope("library", "1", otlp.wrapped({"b": 1}), "urn:scope")),
}
spans = st.builds(
    otlp.Record,
    trace_id=trace_ids,
    span_id=span_ids,
    parent_span_id=st.none() | span_ids,
    name=text,
    kind=st.integers(1, 5),
    start_time_unix_nano=times,
    end_time_unix_nano=times,
    attributes=attributes,
    status=st.none() | st.builds(otlp.Status, st.integers(1, 2), st.none() | names),
    events=st.none() | st.lists(st.builds(otlp.Event, text, times, attributes, counts), min_size=1, max_size=2),
    links=st.none() | st.tuples(st.builds(otlp.Link, trace_ids, span_ids, attributes, names, counts, counts)).map(list),
    flags=counts,
    trace_state=st.none() | names,
    dropped_attributes_count=counts,
    dropped_events_count=counts,
    dropped_links_count=counts,
    **ORIGIN,
)
logs = st.builds(
    otlp.LogRecord,
    time_unix_nano=times,
    observed_time_unix_nano=times,
    severity_number=st.none() | st.integers(1, 24),
    severity_text=st.none() | names,
    event_name=st.none() | names,
    body=st.none() | values.map(otlp.Value.of),
    attributes=attributes,
    trace_id=st.none() | trace_ids,
    span_id=st.none() | span_ids,
    flags=counts,
    dropped_attributes_count=counts,
    **ORIGIN,
)


@seeded
@given(st.lists(spans, min_size=1, max_size=2))
def test_spans_survive_both_encodings(records):
    ((line, _),), body = otlp.json_lines(records), protobuf.encode_spans(records)
    assert otlp.decode_json(line)[0].spans() == records == protobuf.decode_spans(body)
    assert official(line) == ExportTraceServiceRequest.FromString(body)


@seeded
@given(st.lists(logs, min_size=1, max_size=2))
def test_log_records_survive_both_encodings(records):
    ((line, _),) = otlp.json_lines(records)
    assert otlp.decode_json(line)[0].logs() == records == protobuf.decode_logs(protobuf.encode_logs(records))


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        (b'{"doubleValue": NaN}', "NaN"),
        (b'{"stringValue": "a\\ud83d", "intValue": null}', "a?"),
        (b'{"bytesValue": {"0": 104, "1": 105}}', "aGk="),
        (b'{"bytesValue": {"type": "Buffer", "data": [104, 105]}}', "aGk="),
    ],
)
def test_what_producers_really_write_is_repaired(written, plain):
    span = b'{"name": null, "attributes": [{"key": "k", "value": %b}]}' % written
    (request,) = otlp.decode_json(b'{"resourceSpans": [{"scopeSpans": [{"spans": [%b]}]}]}' % span)
    assert otlp.plain(request.spans()[0].attributes) == {"k": plain}


def test_reading_needs_neither_the_tracer_nor_protobuf():
    code = "import sys, turntrace_export.otlp, turntrace_export.files; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"turntrace", "opentelemetry", "google.protobuf", "requests"} & set(modules)
