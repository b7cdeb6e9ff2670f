import importlib
import importlib.util
import json

import pytest
import turntrace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from turntrace import interaction
from turntrace_hooks import hook
from turntrace_llm import llm_request
from turntrace_subagent import subagent
from turntrace_tools import blocked_on_user, tool

LOGS = "logs" if importlib.util.find_spec("opentelemetry.logs") else "_logs"
sdk_logs = importlib.import_module(f"opentelemetry.sdk.{LOGS}")
log_export = importlib.import_module(f"opentelemetry.sdk.{LOGS}.export")


class Signals:
    def __init__(self):
        self.reader, self.exporter = InMemoryMetricReader(), log_export.InMemoryLogRecordExporter()
        self.providers = {"metrics": MeterProvider([self.reader]), "logs": sdk_logs.LoggerProvider()}
        self.providers["logs"].add_log_record_processor(log_export.SimpleLogRecordProcessor(self.exporter))

    @turntrace.hookimpl
    def turntrace_provider(self, signal):
        return self.providers.get(signal)

    def records(self):
        return [entry.log_record for entry in self.exporter.get_finished_logs()]

    def points(self):
        metrics = self.reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
        return {metric.name: metric.data.data_points for metric in metrics}


@pytest.mark.parametrize("off", [[], ["hook", "subagent", "llm_request", "tool"]])
def test_records_and_metrics_go_on_when_their_types_are_off(traces, off):
    traces.configure(plugins=[signals := Signals()], disable=off, capture_content=True)
    with interaction("ID-session", "ID-prompt") as turn, tool("bash", "ID-call"):
        with hook("PreToolUse", "lint"):
            traces.advance(0.25)
        with subagent("Explore", agent_id="ID-agent", input_messages="the prompt"), llm_request("m", "p") as call:
            list(call.stream([1]))
            call.set(input_tokens=30, output_tokens=4, response_id="ID-response")

    hook_call, execution = signals.records()
    assert (hook_call.event_name, execution.event_name) == ("turntrace.hook_call", "turntrace.subagent_execution")
    expected = {"hook_event": "PreToolUse", "hook_name": "lint", "tool.name": "bash", "duration_ms": 250}
    assert dict(hook_call.attributes).items() >= expected.items()
    assert execution.attributes["turntrace.subagent.status"] == "completed"
    assert execution.attributes["turntrace.subagent.name"] == "Explore"
    assert "the prompt" not in str(dict(execution.attributes))
    assert hook_call.trace_id == execution.trace_id == turn.otel.context.trace_id

    points = signals.points()
    assert points["turntrace.subagent.execution.count"][0].value == 1
    assert points["gen_ai.execute_tool.duration"][0].sum == 0.25
    assert points["gen_ai.execute_tool.duration"][0].explicit_bounds[-1] == pytest.approx(81.92)
    assert sorted(point.sum for point in points["gen_ai.invoke_agent.duration"]) == [0, 0.25]
    assert points["gen_ai.client.operation.duration"][0].count == 1
    assert points["gen_ai.client.operation.time_to_first_chunk"][0].count == 1
    tokens = {point.attributes["gen_ai.token.type"]: point.sum for point in points["gen_ai.client.token.usage"]}
    assert tokens == {"input": 30, "output": 4}
    assert "ID-" not in json.dumps([dict(point.attributes) for each in points.values() for point in each])


def test_swept_and_paused_work_is_counted_once(traces):
    traces.configure(plugins=[signals := Signals()])
    with tool("swept"):
        traces.advance(1800)
    with interaction() as turn, tool("paused"), blocked_on_user():
        traces.advance(1)
        token = turn.suspend()
    traces.advance(2)
    turntrace.resume(token).open_spans[0].end()

    points = signals.points()["gen_ai.execute_tool.duration"]
    assert [(point.count, point.sum) for point in points] == [(1, 1800), (1, 3)]


def test_the_hosts_providers_get_them_even_when_set_after_configure(python):
    done = python(f"""
        import turntrace
        from opentelemetry import {LOGS} as logs, metrics
        from opentelemetry.sdk.{LOGS} import LoggerProvider, export as log_export
        from opentelemetry.sdk.metrics import MeterProvider, export
        from turntrace_subagent import subagent

        turntrace.configure()
        metrics.set_meter_provider(MeterProvider([export.PeriodicExportingMetricReader(export.ConsoleMetricExporter())]))
        logs.set_logger_provider(provider := LoggerProvider())
        provider.add_log_record_processor(log_export.BatchLogRecordProcessor(log_export.ConsoleLogRecordExporter()))
        subagent("A").start()
    """)

    assert "turntrace.subagent_execution" in done.stdout
    assert "turntrace.subagent.execution.count" in done.stdout


def test_a_record_has_no_stack_trace(traces):
    traces.configure(plugins=[signals := Signals()], error_text="full")
    hook("Pre").end(error=OSError("no"))

    assert "exception.stacktrace" in traces.one("hook").attributes
    assert [key for key in signals.records()[0].attributes if key.startswith("exception.")] == ["exception.message"]
