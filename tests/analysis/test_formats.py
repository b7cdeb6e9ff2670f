"""Each format holds the same turn, as its own writer shapes it, and must give the same answer."""

import json
from datetime import UTC, datetime

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode, set_span_in_context
from turntrace_analysis import InputError, load

from tests.analysis.written import time_of, usage_of
from tests.cli.made import nanos, run, shape, turns, used

TRACE = "0" + "a" * 31
# Id, parent, name, start, end, attributes and error.
SPANS = [
    ("1", None, "invoke_agent helper", 0, 1000, {"gen_ai.operation.name": "invoke_agent"}, None),
    ("2", "1", "chat m", 0, 600, {"gen_ai.operation.name": "chat", **used(100, 10)}, None),
    ("3", "1", "execute_tool grep", 600, 900, {"gen_ai.operation.name": "execute_tool"}, "no match"),
]


def python_spans():
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    made = {}
    for id, parent, name, start, end, keys, error in SPANS:
        context = set_span_in_context(made[parent]) if parent else None
        made[id] = provider.get_tracer("app").start_span(name, context, attributes=keys, start_time=nanos(start))
        if error:
            made[id].set_status(StatusCode.ERROR, error)
        made[id].end(nanos(end))
    return [each.to_json() for each in exporter.get_finished_spans()]


def javascript():
    return [
        {
            "name": name,
            "spanContext": {"traceId": TRACE, "spanId": id * 16},
            "parentSpanId": parent and parent * 16,
            "attributes": keys,
            "status": {"code": 2, "message": error} if error else {"code": 0},
            "startTime": divmod(nanos(start), 10**9),
            "endTime": divmod(nanos(end), 10**9),
        }
        for id, parent, name, start, end, keys, error in SPANS
    ]


def jaeger():
    def tags(keys, error):
        failure = {"error": True, "otel.status_description": error} if error else {}
        return [{"key": key, "value": value} for key, value in (keys | failure).items()]

    spans = [
        {
            "traceID": TRACE.lstrip("0"),
            "spanID": id * 16,
            "operationName": name,
            "references": parent and [{"refType": "CHILD_OF", "traceID": TRACE.lstrip("0"), "spanID": parent * 16}],
            "startTime": nanos(start) // 1000,
            "duration": (end - start) * 1000,
            "tags": tags(keys, error),
            "processID": "p1",
        }
        for id, parent, name, start, end, keys, error in SPANS
    ]
    return {"traceID": TRACE, "spans": spans, "processes": {"p1": {"serviceName": "app", "tags": []}}}


def observations():
    def moment(milliseconds):
        return datetime.fromtimestamp(nanos(milliseconds) / 1e9, UTC).isoformat(timespec="milliseconds")

    return [
        {
            "id": f"step-{id}",
            "traceId": "my-trace",
            "parentObservationId": parent and f"step-{parent}",
            "type": type,
            "name": name.split()[1],
            "startTime": moment(start),
            "endTime": moment(end),
            "level": "ERROR" if error else "DEFAULT",
            "statusMessage": error,
            "usageDetails": {"input": 40, "input_cached_tokens": 60, "output": 10} if type == "GENERATION" else {},
        }
        for (id, parent, name, start, end, _, error), type in zip(SPANS, ("AGENT", "GENERATION", "TOOL"), strict=True)
    ]


WRITTEN = {
    "Python's console exporter": lambda: "\n".join(python_spans()),
    "the same among the program's output": lambda: "Starting\n" + "\n[INFO] a step\n".join(python_spans()),
    "Python's spans in an array": lambda: f"[{','.join(python_spans())}]",
    "JavaScript's spans in an array": lambda: json.dumps(javascript()),
    "Jaeger's API": lambda: json.dumps({"data": [jaeger()], "errors": None}, indent=1),
    "one trace of Jaeger's": lambda: json.dumps(jaeger()),
    "Langfuse's download": lambda: json.dumps({"trace": {"id": "my-trace"}, "observations": observations()}),
    "Langfuse's API": lambda: json.dumps({"id": "my-trace", "timestamp": "", "observations": observations()}),
    "Langfuse's observations": lambda: "\n".join(map(json.dumps, observations())),
}


@pytest.mark.parametrize("how", WRITTEN)
def test_each_format_gives_the_same_turn(how):
    [turn] = turns("-", input=WRITTEN[how]())
    assert (shape(turn), turn["name"]) == (("interaction", "llm_request", "tool"), "helper")
    assert (time_of(turn), usage_of(turn)) == ({"model": 600, "tool": 300, "other": 100}, (1, 100, 10))
    assert [(node["name"], node.get("error")) for node in turn["children"]] == [("m", None), ("grep", "no match")]


@pytest.mark.parametrize(
    ("document", "name", "advice"),
    [
        ({"parentUuid": None, "sessionId": "s", "message": {"role": "user"}}, "Claude Code", "turntrace run claude"),
        ({"timestamp": "", "type": "session_meta", "payload": {}}, "Codex", "turntrace run codex"),
        ({"sessionId": "s", "projectHash": "p", "messages": []}, "Gemini CLI", "turntrace run gemini"),
        ({"info": {"sessionID": "s"}, "parts": []}, "opencode", "turntrace run opencode"),
        ([{"role": "user", "content": "hello"}], "transcript", "turntrace run"),
        ({"run_type": "llm", "dotted_order": "x"}, "LangSmith", "turntrace listen"),
        ([{"traceId": "a", "id": "b", "localEndpoint": {}}], "Zipkin", "turntrace listen"),
        ({"spans": [{"span_id": "a"}]}, "list of spans", "turntrace listen"),
    ],
)
def test_a_dump_is_refused_by_name_with_how_to_get_a_trace(document, name, advice):
    result = run("show", "-", input=json.dumps(document))
    assert (result.exit_code, name in result.stderr, advice in result.stderr) == (2, True, True)


def test_the_library_raises_its_own_error_and_prints_nothing(tmp_path, capsys):
    (tmp_path / "notes.json").write_text("hello")
    with pytest.raises(InputError, match=r"notes\.json is not a trace"):
        list(load(tmp_path / "notes.json"))
    assert capsys.readouterr() == ("", "")
