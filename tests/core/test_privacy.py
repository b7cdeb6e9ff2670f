import json
import random
import time
from typing import Annotated, NotRequired, TypedDict

import pytest
import turntrace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from turntrace import interaction
from turntrace_hooks import hook
from turntrace_llm import llm_request
from turntrace_subagent import subagent
from turntrace_tools import blocked_on_user, tool

MESSAGES = ["input_messages", "output_messages", "system_instructions", "tool_definitions"]
SECRET = "Zq8mPw3vLx7Tn2Rb5Kd9"


def written(traces):
    return encode_spans(traces.spans).SerializeToString().decode(errors="replace")


def test_content_is_not_even_serialised_by_default(traces):
    touched = []
    content = type("Content", (), {"__str__": lambda self: touched.append(self) or SECRET})()
    for span in (interaction(), llm_request("m"), subagent("A")):
        span.end(**dict.fromkeys(MESSAGES, content))
    tool("t", arguments=SECRET).end(result=content)

    assert not touched
    assert SECRET not in written(traces)


def test_captured_content_is_copied_at_once(traces):
    traces.configure(capture_content=True)
    arguments = {"path": "a"}
    with tool("t", arguments=arguments) as call:
        arguments["token"] = SECRET
        call.set(result="done")

    attributes = traces.one("tool").attributes
    assert json.loads(attributes["gen_ai.tool.call.arguments"]) == {"path": "a"}
    assert json.loads(attributes["gen_ai.tool.call.result"]) == "done"


@pytest.mark.parametrize(
    "large",
    [lambda: "x" * 10**7, lambda: [{"role": "user", "parts": ["é" * 500]}] * 5000, lambda: dict.fromkeys(range(10**6))],
)
def test_captured_content_is_capped_as_valid_json(traces, large):
    traces.configure(capture_content=True, content_max_chars=4000)
    llm_request("m", input_messages=(value := large())).end()

    text = traces.one("llm_request").attributes["gen_ai.input.messages"]
    assert 1000 < len(text) <= 4000
    assert type(json.loads(text)) is type(value)


def test_content_passes_the_redaction_hook_and_is_dropped_if_that_fails(traces):
    class Redactor:
        @turntrace.hookimpl
        def turntrace_redact(self, key, value):
            return value | {"token": key}

    traces.configure(capture_content=True, plugins=[Redactor()])
    tool("t", arguments=json.dumps({"token": SECRET})).end(result=SECRET)

    assert traces.one("tool").attributes["gen_ai.tool.call.arguments"] == '{"token":"gen_ai.tool.call.arguments"}'
    assert SECRET not in written(traces)


@pytest.mark.parametrize(
    "text",
    [
        f"Authorization: Bearer {SECRET}",
        f"authorization: Basic {SECRET}==",
        f"postgres://ann:{SECRET}@db/main",
        f"redis://:p@ss{SECRET}@db",
        f"https://{SECRET}@example.test/repo",
        f"GET /v1?api_key={SECRET}&x=1",
        f"{{'password': 'two words {SECRET}'}}",
        f"AWS_SECRET_ACCESS_KEY={SECRET}",
        f"Incorrect API key provided: sk-proj-{SECRET}.",
        f"ghp_{SECRET}",
        f"xoxb-12-{SECRET}",
        f"AIza{SECRET}abc",
        f"eyJhbGciOiJub25l.{SECRET}.sig",
        f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}",
        "x " * 505 + f"sk-{SECRET}",
    ],
)
def test_error_text_always_loses_credentials(traces, text):
    traces.configure(error_text="full", capture_content=True)
    tool("t").end(error=RuntimeError(text))

    assert SECRET[:6] not in written(traces)
    assert "exception.stacktrace" in traces.one("tool").attributes


@pytest.mark.parametrize("name", ["sk-learn-helper", "hf_download_model", "npm_install_package", "count_tokens"])
def test_a_name_that_only_begins_like_a_key_is_kept(traces, name):
    tool("t").end(error=f"{name} failed")
    assert traces.one("tool").attributes["exception.message"] == f"{name} failed"


@pytest.mark.parametrize(
    ("settings", "text", "message"),
    [
        ({}, "bad \"a\" and 'b' here", "bad \"…' here"),
        ({}, "can't connect", "can't connect"),
        ({}, "cut at b'private", "cut at b'…"),
        ({}, "x" * 5000, "x" * 1023 + "…"),
        ({"error_text": "full"}, "no 'private'", "no 'private'"),
        ({"capture_content": True}, "no 'private'", "no 'private'"),
        ({"error_text": "none", "capture_content": True}, "no 'private'", None),
    ],
)
def test_the_setting_decides_how_much_of_the_apps_own_error_text_is_kept(traces, settings, text, message):
    traces.configure(**settings)
    tool("t").end(error=text)

    span = traces.one("tool")
    assert span.attributes.get("exception.message") == message
    assert span.status.description == (message or "_OTHER")


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def odd_value(rng, depth=0):
    cycle = []
    cycle.append(cycle)
    wide = [0]
    for _ in range(40 * (rng.random() < 0.01)):
        wide = [wide, wide]
    plain = ["a\ud800", "\0", "", "é" * 70_000, b"\xff", 2**70, -(2**63) - 1, 10**5000, 7, True, None, 0.5, 1j, wide]
    plain += [float("nan"), float("inf"), cycle, object(), Unprintable(), time, Unprintable, range(10**12), iter("a")]
    if depth > 2 or rng.random() < 0.6:
        return rng.choice(plain)
    items = [odd_value(rng, depth + 1) for _ in range(rng.randint(0, 3))]
    return rng.choice([items, tuple(items), dict(zip(["k\udc00", 3, None], items, strict=False))])


@pytest.mark.parametrize("seed", range(25))
def test_any_value_in_any_field_still_decodes(traces, caplog, seed):
    rng = random.Random(seed)
    traces.configure(capture_content=True, conventions=rng.choice(["classic", "genai"]))
    custom = turntrace.SpanType("custom")
    spans = [interaction(), tool("t"), subagent("A"), llm_request("m"), hook("e"), blocked_on_user(), custom()]

    for span in spans:
        names = span.type.fields.__annotations__ if span.type.fields else ["a", "b\ud800"]
        span.set(**{name: odd_value(rng) for name in names})
        span.__enter__()
        span.set(**{name: odd_value(rng) for name in names})
        span.set_attribute(rng.choice(["key", "k\ud800", 5]), odd_value(rng))
    for span in reversed(spans):
        span.end(error=rng.choice([None, "\ud800", Unprintable(), ValueError(odd_value(rng, 3) and "\udfff")]))
        span.__exit__(None, None, None)

    request = ExportTraceServiceRequest.FromString(encode_spans(traces.spans).SerializeToString())
    assert len(request.resource_spans[0].scope_spans[0].spans) == len(spans)
    assert [message for message in caplog.messages if "subagent's kind" not in message] == []


Private = Annotated[str, turntrace.Field(content=True)]


class Message(TypedDict):
    text: Private
    replies: list[Message]


@pytest.mark.parametrize("hint", [Private, NotRequired[Private], Private | None, dict[str, list[Private]], Message])
def test_a_content_mark_counts_wherever_it_stands_in_a_hint(traces, hint):
    custom = turntrace.SpanType("custom", fields=TypedDict("Fields", {"query": hint}))
    custom(query=SECRET).end()
    assert len(traces.spans) == 1
    assert SECRET not in written(traces)

    traces.configure(capture_content=True)
    custom(query=SECRET).end()
    assert SECRET in written(traces)


@pytest.mark.parametrize(
    ("cause", "expected"),
    [("ours", "lookup failed: order … was not found"), ("of C code", "lookup failed: …")],
)
def test_error_text_loses_the_data_of_the_exception_that_it_repeats(traces, cause, expected):
    span = tool("t").start()
    try:
        if cause == "ours":
            raise LookupError(f"order {SECRET} was not found")
        float(SECRET)
    except (LookupError, ValueError) as error:
        span.end(error=f"lookup failed: {error}")

    assert span.attributes["exception.message"] == expected
    assert SECRET not in written(traces)
