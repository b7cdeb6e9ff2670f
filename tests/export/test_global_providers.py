"""The application's own providers get what they would have got, whether it sets them before `configure()` or after."""

import signal
import sys

import pytest

from tests.export.sandbox import LOGS, attributes, by_label, finish, labels

OWN = """
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider, export
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
provider, memory = TracerProvider(resource=Resource({"service.name": "mine"})), InMemorySpanExporter()
provider.add_span_processor(export.SimpleSpanProcessor(memory))
def report():
    print(*[span.name for span in memory.get_finished_spans()])
"""


@pytest.mark.parametrize(
    "is_unset", ["isinstance(found, trace.ProxyTracerProvider)", "not isinstance(found, TracerProvider)"]
)
def test_code_that_looks_for_a_provider_adds_to_ours_and_delivery_goes_on(box, collector, is_unset):
    result = box.run(
        OWN
        + LOGS
        + f"""
configure()
found = trace.get_tracer_provider()
if {is_unset}:
    trace.set_tracer_provider(provider)
else:
    found.add_span_processor(export.SimpleSpanProcessor(memory))
assert isinstance(logs.get_logger_provider(), sdk_logs.LoggerProvider)
configure(tracer_provider=found)
with interaction():
    trace.get_tracer("library").start_span("theirs").end()
report()
""",
        **collector.env,
    )
    assert (result.stdout, result.stderr) == ("theirs turntrace.interaction\n", "")
    assert labels(collector.spans) == ["interaction", "theirs"]


def test_a_provider_that_is_set_later_gets_every_span_from_then_on_and_the_recording_goes_on(box):
    result = box.run(
        OWN
        + """
early = trace.get_tracer("early", "1.0")
configure()
between = trace.get_tracer("between")
early.start_span("a").end()
between.start_span("b").end()
trace.set_tracer_provider(provider)
assert trace.get_tracer_provider() is provider
trace.get_tracer("late").start_span("c").end()
with early.start_as_current_span("request"), interaction():
    between.start_span("d").end()
report()
"""
    )
    assert (result.stdout, result.stderr) == ("c d turntrace.interaction request\n", "")
    assert labels(box.spans()) == ["a", "b", "c", "d", "interaction", "request"]
    assert by_label(box.spans())["interaction"].parent_span_id == by_label(box.spans())["request"].span_id


def test_a_tracer_that_was_fetched_before_configure_keeps_its_scope_and_joins_the_turn(box):
    box.run(
        """
        @trace.get_tracer("library", "1.2").start_as_current_span("decorated")
        def work():
            pass
        configure()
        with interaction():
            work()
        """
    )
    spans = by_label(box.spans())
    assert spans["decorated"].parent_span_id == spans["interaction"].span_id
    assert b'"name":"library","version":"1.2"' in b"".join(box.lines())


def test_after_the_application_has_taken_over_we_send_no_span_ourselves_and_say_so(box, collector):
    code = "configure()\ntool('before').end()\ntrace.set_tracer_provider(provider)\nhook('Stop').end()\nreport()"
    result = box.run(OWN + code, **collector.traces_env)
    assert result.stdout == "turntrace.hook\n" and result.stderr.count("no longer sends") == 1
    assert labels(collector.spans) == ["before"] and not box.spans()


def test_a_provider_that_the_application_keeps_to_itself_is_not_recorded(box):
    box.run(OWN + "configure()\nprovider.get_tracer('private').start_span('theirs').end()\ntool('ours').end()")
    assert labels(box.spans()) == ["ours"]


def test_without_global_providers_other_libraries_write_nowhere(box):
    box.run(
        """
        configure(global_providers=False)
        with interaction():
            trace.get_tracer("library").start_span("theirs").end()
        assert not hasattr(trace.get_tracer_provider(), "add_span_processor")
        """
    )
    assert labels(box.spans()) == ["interaction"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_sigterm_flushes_a_provider_that_was_set_later(box, collector):
    process = box.start(
        """
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider, export
        configure()
        trace.set_tracer_provider(TracerProvider())
        trace.get_tracer_provider().add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter()))
        with interaction():
            signal.raise_signal(signal.SIGTERM)
        """,
        **collector.traces_env,
    )
    assert finish(process).returncode == -signal.SIGTERM and labels(collector.spans) == ["interaction"]


def test_instruments_move_to_a_meter_provider_that_is_set_later(box, collector):
    result = box.run(
        """
        from opentelemetry import metrics
        from opentelemetry.sdk.metrics import MeterProvider, export
        def make(name):
            meter = metrics.get_meter(name)
            meter.create_observable_gauge(f"{name}.gauge", [lambda _: [metrics.Observation(5)]])
            return meter.create_counter(name)
        counters = [make("early")]
        configure()
        counters.append(make("between"))
        for counter in counters:
            counter.add(1)
        metrics.set_meter_provider(provider := MeterProvider([reader := export.InMemoryMetricReader()]))
        assert metrics.get_meter_provider() is provider
        for counter in [*counters, make("late")]:
            counter.add(10)
        with interaction():
            llm_request("gpt-4o").end()
        for scope in reader.get_metrics_data().resource_metrics[0].scope_metrics:
            for metric in scope.metrics:
                print(metric.name, *[getattr(point, "value", "") for point in metric.data.data_points], sep="=")
        """,
        **collector.env,
    )
    expected = {f"{name}{rest}" for name in ("early", "between", "late") for rest in ("=10", ".gauge=5")}
    assert set(result.stdout.split()) >= {*expected, "gen_ai.client.operation.duration="} and result.stderr == ""
    groups = [group for request in collector.taken["metrics"] for group in request.resource_metrics]
    sent = [metric for group in groups for scope in group.scope_metrics for metric in scope.metrics]
    sums = {metric.name: metric.sum.data_points[0].as_int for metric in sent if metric.HasField("sum")}
    assert sums == {"early": 1, "between": 1}


@pytest.mark.parametrize("settings", ["", "enable=['logbridge']"])
@pytest.mark.parametrize("otlp", [False, True])
def test_loggers_move_to_a_logger_provider_that_is_set_later(box, collector, settings, otlp):
    result = box.run(
        LOGS
        + f"""
class Printing(sdk_logs.LogRecordProcessor):
    def on_emit(self, emitted):
        print(emitted.log_record.event_name, emitted.log_record.body)
    shutdown = force_flush = lambda *_, **__: True
early = logs.get_logger("early")
configure({settings})
between = logs.get_logger("between")
early.emit(event_name="a", attributes=dict(number=1))
between.emit(event_name="b", attributes=dict(number=2))
logs.set_logger_provider(provider := sdk_logs.LoggerProvider())
provider.add_log_record_processor(Printing())
early.emit(event_name="c", body="whole")
between.emit(event_name="d", body="whole")
""",
        **(collector.env if otlp else {}),
    )
    assert (result.stdout, result.stderr) == ("c whole\nd whole\n", "")
    assert [attributes(record)["number"] for record in collector.records] == ([1, 2] if otlp else [])
    assert labels(collector.spans if otlp else box.spans())[:2] == (["a", "b"] if settings else [])


def test_the_api_behaves_as_usual_for_functions_that_were_imported_before_configure(box):
    result = box.run(
        OWN
        + """
import asyncio
from opentelemetry.trace import get_tracer_provider, set_tracer_provider as install
configure()
assert get_tracer_provider().force_flush()
@trace.get_tracer("library").start_as_current_span("decorated")
async def work():
    await asyncio.sleep(0)
    assert trace.get_current_span().is_recording()
install(tracer_provider=provider)
install(TracerProvider())
assert get_tracer_provider() is provider
asyncio.run(work())
report()
"""
    )
    assert (result.stdout, result.stderr) == ("decorated\n", "Overriding of current TracerProvider is not allowed\n")
