import textwrap

import pytest

from tests.export.sandbox import LOGS, attributes, by_label, labels


def bridged(box, code, settings="", **env):
    setup = f"{LOGS}configure(enable=['logbridge'], {settings})\nemit = logs.get_logger('app').emit\n"
    assert box.run(setup + textwrap.dedent(code), **env).stderr == ""
    return [span for span in box.spans() if attributes(span).get("log.bridge") is True]


def test_the_bridge_is_off_unless_enabled_and_off_again_when_no_longer_enabled(box):
    box.run(
        LOGS
        + """
for enable in ([], ["logbridge"], ["logbridge"], []):
    configure(enable=enable)
    logs.get_logger("app").emit(event_name="on" if enable else "off")
"""
    )
    assert labels(box.spans()) == ["on", "on"]


def test_a_record_becomes_a_span_over_the_time_it_describes(box):
    (span,) = bridged(
        box,
        """
        with interaction():
            emit(event_name="app.compaction", timestamp=10**18, attributes={"duration_ms": 250, "files": 3})
        """,
    )
    assert (span.name, span.start_time_unix_nano, span.end_time_unix_nano) == (
        "app.compaction",
        10**18 - 250_000_000,
        10**18,
    )
    assert span.parent_span_id == by_label(box.spans())["interaction"].span_id
    assert attributes(span)["files"] == 3


def test_a_duration_that_makes_no_sense_gives_an_instant(box):
    spans = bridged(box, "for d in (-1, '5', float('nan'), 1e300, 2**2000, True): emit(attributes={'duration_ms': d})")
    assert [(span.name, span.end_time_unix_nano - span.start_time_unix_nano) for span in spans] == [("log", 0)] * 6


def test_a_forks_records_are_in_the_forks_trace(box):
    spans = bridged(
        box,
        """
        with interaction(), tool("agent"):
            fork = subagent("worker", kind="fork").start()
        with interaction():
            fork.run(emit, event_name="inside")
        """,
    )
    worker = next(span for span in box.spans() if attributes(span).get("gen_ai.agent.name") == "worker")
    assert [(span.trace_id, span.parent_span_id) for span in spans] == [(worker.trace_id, worker.span_id)]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", []),
        ("namespace='acme', disable=['hook']", ["acme.hook_call"]),
        ("phase=1", ["turntrace.hook_call", "turntrace.subagent_execution"]),
    ],
)
def test_an_event_is_bridged_only_when_its_span_type_is_off(box, settings, expected):
    spans = bridged(box, "with interaction(), tool('agent'):\n  hook('Stop').end()\n  subagent('a').end()", settings)
    assert [span.name for span in spans] == expected
    assert {span.parent_span_id for span in spans} <= {by_label(box.spans())["agent"].span_id}


def test_a_bridged_span_is_never_counted_as_a_call(box):
    (span,) = bridged(box, "emit(event_name='e', attributes={'gen_ai.tool.name': 'a', 'gen_ai.usage.input_tokens': 5})")
    assert attributes(span) == {"log.bridge": True, "log.gen_ai.tool.name": "a", "log.gen_ai.usage.input_tokens": 5}


def test_records_are_bridged_as_well_as_delivered(box, collector):
    bridged(box, "emit(event_name='e')", **collector.env)
    assert labels(collector.spans) == [record.event_name for record in collector.records] == ["e"]


def test_the_hosts_providers_get_the_bridged_span_without_content(box):
    result = box.run(
        LOGS
        + """
from opentelemetry.sdk.trace import TracerProvider, export
class Unhashable(sdk_logs.LoggerProvider):
    __hash__ = None
provider, logger_provider = TracerProvider(), Unhashable()
provider.add_span_processor(export.SimpleSpanProcessor(export.ConsoleSpanExporter()))
trace.set_tracer_provider(provider)
logs.set_logger_provider(logger_provider)
configure(enable=["logbridge"])
emit = logger_provider.get_logger("app").emit
emit(event_name="app.prompt", body="private", attributes={"prompt": "private"})
emit(body="no such file 'private'", severity_number=logs.SeverityNumber.ERROR)
"""
    )
    assert all(word in result.stdout for word in ("app.prompt", "log.body", "ERROR"))
    assert "private" not in result.stdout
