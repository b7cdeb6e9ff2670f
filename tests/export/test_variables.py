"""The standard variables mean what they mean to the official exporter, which each case runs too."""

from tests.export.collector import Collector
from tests.export.sandbox import eventually

BOTH = """
configure()
tool("ours").end()
turntrace.flush()
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider, export
provider = TracerProvider()
provider.add_span_processor(export.SimpleSpanProcessor(OTLPSpanExporter()))
provider.get_tracer("official").start_span("official").end()
"""
TRACES_ALONE = {"OTEL_METRICS_EXPORTER": "none", "OTEL_LOGS_EXPORTER": "none"}


def otlp(**variables):
    return {f"OTEL_EXPORTER_OTLP_{name}": str(value) for name, value in variables.items()} | TRACES_ALONE


def seen_by(collector, *headers):
    seen, take = [], collector.take

    def note(signal, request):
        seen.append([collector.requests[-1][1], *map(collector.headers.get, headers)])
        take(signal, request)

    collector.take = note
    return seen


def test_the_address_headers_and_compression_for_all_signals(box, collector):
    seen = seen_by(collector, "authorization", "x-list", "content-encoding")
    headers = "Authorization=Basic a2V5=, x-list=a%2Cb"
    box.run(BOTH, **otlp(ENDPOINT=f"{collector.url}/base/", HEADERS=headers, COMPRESSION=" Deflate"))
    assert seen == [["/base/v1/traces", "Basic a2V5=", "a,b", "deflate"]] * 2


def test_a_signals_own_variables_replace_the_shared_ones(box, collector):
    seen = seen_by(collector, "shared", "own", "content-encoding")
    shared = otlp(ENDPOINT=f"{collector.url}/unused", HEADERS="shared=1", COMPRESSION="gzip")
    own = otlp(TRACES_ENDPOINT=f"{collector.url}/my/traces", TRACES_HEADERS="own=1", TRACES_COMPRESSION="none")
    box.run(BOTH, **shared | own)
    assert seen == [["/my/traces", None, "1", None]] * 2


def test_a_proxy_is_used(box, collector):
    seen, behind = seen_by(collector), Collector()
    try:
        ours_alone = "configure()\ntool('ours').end()"  # the official exporter of 1.45.0 uses no proxy
        box.run(ours_alone, **otlp(ENDPOINT=behind.url), http_proxy=collector.url, no_proxy="", NO_PROXY="")
    finally:
        behind.close()
    assert seen == [[f"{behind.url}/v1/traces"]] and not behind.requests


def test_a_credential_provider_supplies_the_session(box, collector):
    seen = seen_by(collector, "x-signed")
    (package := box.path / "signer-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: signer\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[opentelemetry_otlp_credential_provider]\nsigner = signer:make\n")
    (box.path / "signer.py").write_text(
        "import requests\ndef make():\n    (s := requests.Session()).headers['x-signed'] = 'yes'\n    return s\n"
    )
    box.run(BOTH, **otlp(ENDPOINT=collector.url), OTEL_PYTHON_EXPORTER_OTLP_HTTP_CREDENTIAL_PROVIDER="signer")
    assert seen == [["/v1/traces", "yes"]] * 2


def test_the_time_out_is_in_seconds(box, collector):
    collector.answer = "hang"
    box.start("configure()\ntool('a').end()\ninput()", **otlp(ENDPOINT=collector.url, TIMEOUT=0.1))
    eventually(lambda: len(collector.requests) >= 3, seconds=19)  # the default of 10 s allows two


def test_certificates_are_checked_in_both_directions(box, tls_collector):
    untrusting = otlp(ENDPOINT=tls_collector.url)
    assert "TLS: self" in box.run("configure()\ntool('a').end()", **untrusting).stderr
    box.run(BOTH, **untrusting, **tls_collector.certificates)
    assert len(tls_collector.spans) == 2


def test_the_metrics_temporality_and_histograms(box, collector):
    preferences = {
        "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "Delta",
        "OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION": "base2_exponential_bucket_histogram",
    }
    box.run("configure()\nfor _ in 'ab': tool('a').end(); turntrace.flush()", **collector.env, **preferences)
    assert [metric.exponential_histogram.data_points[0].count for metric in collector.metrics] == [1, 1]
