"""The official exporters, as agents use them."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricExportResult
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.trace import Link, StatusCode, set_span_in_context
from turntrace_export.otlp import plain

from tests.listen.conftest import CLEAN

PACKAGES = [
    "@opentelemetry/api@1.9.1",
    "@opentelemetry/exporter-trace-otlp-http@0.223.3",
    "@opentelemetry/exporter-trace-otlp-proto@0.223.3",
    "@opentelemetry/sdk-trace-base@2.12.1",
]


@pytest.mark.parametrize("compression", list(Compression))
def test_the_python_exporters_spans_are_recorded_unchanged(shared, compression):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(
        SimpleSpanProcessor(OTLPSpanExporter(f"{shared.url}/v1/traces", compression=compression))
    )
    tracer = provider.get_tracer("agent")
    attributes = {
        "turntrace.type": "tool",
        "gen_ai.tool.name": compression.name,
        "big": 2**62 + 1,
        "list": [1.5, 2.0],
        "off": False,
        "text": "é\n😀",
    }
    turn = tracer.start_span("agent.interaction", attributes={"turntrace.type": "interaction"}, start_time=10**18)
    ids = turn.get_span_context()
    tool = tracer.start_span("agent.tool", set_span_in_context(turn), links=[Link(ids)], start_time=10**18 + 1)
    tool.set_attributes(attributes)
    tool.add_event("retry", {"attempt": 2})
    tool.set_status(StatusCode.ERROR, "broke")
    tool.end(10**18 + 10**9)
    turn.end(10**18 + 10**9)
    provider.shutdown()

    child, parent = (record for record in shared.recorded() if record.trace_id == f"{ids.trace_id:032x}")
    assert child.parent_span_id == child.links[0].span_id == parent.span_id == f"{ids.span_id:016x}"
    assert (child.start_time_unix_nano, child.status.code, child.status.message) == (10**18 + 1, 2, "broke")
    assert (plain(child.attributes), plain(child.events[0].attributes)) == (attributes, {"attempt": 2})
    assert plain(child.resource.attributes)["telemetry.sdk.language"] == "python"
    shared.wait_for(lambda: re.search(f"1.0 s of 1.0 s .*{compression.name}", shared.printed))


def test_the_python_exporters_metrics_are_accepted(shared):
    reader = InMemoryMetricReader()
    MeterProvider([reader], shutdown_on_exit=False).get_meter("agent").create_counter("calls").add(1)
    exporter = OTLPMetricExporter(f"{shared.url}/v1/metrics")
    assert exporter.export(reader.get_metrics_data()) is MetricExportResult.SUCCESS


@pytest.fixture(scope="module")
def javascript(tmp_path_factory):
    npm = shutil.which("npm") or pytest.skip("there is no npm on PATH")
    folder = tmp_path_factory.mktemp("javascript")
    options = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
    subprocess.run([npm, "install", "--prefer-offline", *options, *PACKAGES], cwd=folder, check=True)
    return shutil.copy(Path(__file__).with_name("send.cjs"), folder)


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize("package", ["exporter-trace-otlp-http", "exporter-trace-otlp-proto"])
def test_the_javascript_exporters_turn_is_recorded_and_printed(shared, javascript, package, compression):
    model = f"{package[20:]}-{compression}"
    endpoint = f"http://localhost:{shared.port}"
    env = CLEAN | {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_COMPRESSION": compression}
    subprocess.run(["node", javascript, package, model], env=env, check=True)
    (call,) = (each for record in shared.recorded() if model in (each := plain(record.attributes)).values())
    assert call["gen_ai.usage.input_tokens"] == 12
    shared.wait_for(lambda: re.search(f"1.5 s of 2.0 s .*{model}", shared.printed))


def test_the_example_is_received_as_it_recorded_itself(listen, tmp_path):
    def shown(folder):
        command = [sys.executable, "-m", "turntrace_cli", "show", "--all", "--json", folder]
        return json.loads(subprocess.run(command, env=CLEAN, capture_output=True, check=True).stdout)["turns"]

    listener = listen()
    env = CLEAN | {"OTEL_EXPORTER_OTLP_ENDPOINT": listener.url, "TURNTRACE_RECORD_DIR": str(tmp_path / "own")}
    example = Path(__file__).parents[2] / "examples/coding_agent.py"
    subprocess.run([sys.executable, example], cwd=tmp_path, env=env, check=True)
    assert len(received := shown(listener.folder)) == 2 and received == shown(tmp_path / "own")
    listener.wait_for(lambda: listener.printed.count(" went to ") == 2)
    assert "with 1 linked subagent" in listener.printed
