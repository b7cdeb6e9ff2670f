"""A program that plants a marker wherever run-time data can enter a trace, in shapes that Hypothesis chooses."""

import contextlib
import importlib
import importlib.util
import os

import turntrace
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from opentelemetry import metrics, trace
from turntrace_export._attribute_rules import RULES
from turntrace_llm import llm_request
from turntrace_subagent import subagent
from turntrace_tools import tool

logs = importlib.import_module(
    "opentelemetry." + ("logs" if importlib.util.find_spec("opentelemetry.logs") else "_logs")
)
MARKER = os.environ["MARKER"]
MESSAGE_FIELDS = ("input_messages", "output_messages", "system_instructions", "tool_definitions")

around = st.text("ab '\"{}:/=é语\n%", max_size=6)
texts = st.builds(lambda before, after: before + MARKER + after, around, around)
values = texts | st.lists(texts, min_size=1, max_size=2) | st.dictionaries(st.sampled_from(["id", "text"]), texts)
content_keys = st.sampled_from([key.replace("*", "x") for key in RULES["content"]] + ["gen_ai.input.messages.0.id"])
private_keys = content_keys | st.sampled_from([key.replace("*", "x") for key in RULES["statement"]])
error_keys = st.sampled_from(["exception.message", "exception.stacktrace", "error", "error.message"])
unknown_keys = st.sampled_from(["acme.note", "note", "llm.acme.body", "user.name", "file.path", "acme.total_ms"])
urls = st.sampled_from(["https://h/{}", "https://h?q={}", "https://u:{}@h", "https://h#{}", "/{}", "{}"])


@st.composite
def private_attributes(draw):
    """Those that are withheld whoever sets them."""
    return {draw(private_keys): draw(values), draw(st.sampled_from(RULES["url"])): draw(urls).format(MARKER)}


@st.composite
def library_attributes(draw):
    others = {draw(unknown_keys): draw(values), draw(error_keys): draw(texts), "acme.id": "a " + draw(texts)}
    return draw(private_attributes()) | others


def fail(way, text):
    if way == 0:
        raise ValueError(f"order {text} was not found")
    if way == 1:
        raise OSError(2, text, text)
    if way == 2:
        return {}[text]
    if way == 3:
        raise ExceptionGroup(text, [ValueError(text)])
    if way == 4:
        exec(f"raise ValueError({text!r})")
    error = RuntimeError(text, {"a": text})
    error.code = error.status_code = error.returncode = text
    error.body = {"error": {"code": text, "type": text}}
    error.add_note(text)
    raise error from KeyError(text)


@settings(derandomize=True, database=None, max_examples=30, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.data())
def plant(data):
    draw = data.draw
    scope = {"attributes": draw(library_attributes())}
    library = trace.get_tracer("library", **scope)
    messages = dict.fromkeys(MESSAGE_FIELDS, draw(values))
    with turntrace.interaction(**messages):
        llm_request("m", **messages).end()
        subagent("helper", **messages).end(error=f"gave up on {'<' + MARKER + '>'!r}")
        with contextlib.suppress(Exception), tool("t", arguments=draw(values)) as ours:
            ours.set(result=draw(values))
            for key, value in draw(private_attributes()).items():
                ours.set_attribute(key, value)
            current = trace.get_current_span()
            current.set_attributes(draw(private_attributes()) | {"llm.acme.body": draw(texts)})
            current.record_exception(KeyError(draw(texts)))
            current.set_status(trace.StatusCode.ERROR, draw(texts))

            link = trace.Link(current.get_span_context(), draw(library_attributes()))
            name = f"GET https://h/{MARKER}"
            with library.start_as_current_span(name, attributes=draw(library_attributes()), links=[link]) as span:
                span.add_event("retry", draw(library_attributes()))
                span.add_event("gen_ai.user.message", {"id": MARKER})
                logs.get_logger("library", **scope).emit(
                    body=draw(values),
                    severity_number=draw(st.sampled_from(logs.SeverityNumber)),
                    attributes=draw(library_attributes()),
                    exception=KeyError(draw(texts)),
                )
                metrics.get_meter("library").create_histogram("calls").record(1, {"http.target": f"/{MARKER}"})
                fail(draw(st.integers(0, 5)), draw(texts))


if __name__ == "__main__":
    if endpoint := os.environ.get("SEND_UNGATED_TO"):
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{endpoint}/v1/traces")))
        trace.set_tracer_provider(provider)
    turntrace.configure(enable=["logbridge"])
    plant()
