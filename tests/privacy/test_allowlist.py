"""What the gate lets through of other libraries' spans, and of what the application sets on ours."""

import json

import pytest
import turntrace
from turntrace_export._screening import Screening
from turntrace_tools import tool

KEY = "sk-proj-Zx81madeUpKey0000000000"


def screening(**settings):
    return Screening(turntrace.Setup(**settings).config)


@pytest.mark.parametrize(
    ("key", "given", "written"),
    [
        ("acme.note", "some words", "…"),
        ("acme.note", "word", "…"),
        ("acme.note", "4111111111111111", "…"),
        ("acme.note", 5, 5),
        ("acme.note", True, True),
        ("acme.note", ("a", "b"), "…"),
        ("acme.scores", (0.1, 0.2), "…"),
        ("acme.order_id", "A-17", "A-17"),
        ("acme.orderId", "A-17", "A-17"),
        ("acme.paid", "A-17", "…"),
        ("acme.order_id", "two words", "…"),
        ("acme.order_id", "x" * 65, "…"),
        ("acme.order_id", "请帮我查一下订单", "…"),
        ("acme.order_id", "https://host/path", "…"),
        ("acme.order_id", KEY, "…"),
        ("acme.order_id", {"text": "word"}, "…"),
        ("duration_ms", "1089", "1089"),
        ("duration_ms", "slow", "…"),
        ("success", "false", "false"),
        ("gen_ai.agent.name", "Research helper", "Research helper"),
        ("gen_ai.agent.name", f"helper {KEY}", "helper …"),
        ("gen_ai.response.finish_reasons", ("stop",), ("stop",)),
        ("model", {"messages": ["hi"]}, "…"),
        ("gen_ai.prompt.0.tool_calls.0.id", "call_1", "…"),
        ("tool.parameters.pin", 1234, "…"),
        ("gen_ai.prompt.name", "greeting", "greeting"),
        ("llm.token_count.prompt", 629, 629),
        ("llm.openai.messages", "[]", "…"),
        ("prompt.id", "p1", "p1"),
        ("process.command_args", ("claude", "-p", "hi"), "…"),
        ("url.full", "https://ann:pw@host:81/bot1:TOKEN/send?text=words", "https://host:81"),
        ("http.url", "http://[::1]:81?a@b", "http://[::1]:81"),
        ("http.url", "https://ann:p/w@host/", "…"),
        ("http.target", "/ask?q=words", "…"),
        ("http.route", "/ask/{id}", "/ask/{id}"),
        ("http.request.header.x-api-key", ("word",), "…"),
        ("db.statement", "select 'words'", "…"),
        ("db.query.parameter.id", "17", "…"),
        ("db.collection.name", "orders", "orders"),
        ("exception.message", "some words", "…"),
        ("exception.stacktrace", "some words", None),
    ],
)
def test_a_librarys_text_is_written_only_where_it_is_known_not_to_be_content(key, given, written):
    assert screening().attributes({key: given}, ours=False).get(key) == written


def test_allow_attributes_brings_back_text_but_never_content_and_a_url_only_by_its_own_name():
    given = {"acme.note": f"see {KEY}", "input.value": "hi", "http.url": "http://h/a", "url.path": "/a"}
    written = screening(allow_attributes="*, url.path").attributes(given, ours=False)
    assert written == {"acme.note": "see …", "input.value": "…", "http.url": "http://h", "url.path": "/a"}


def test_capture_content_brings_everything_back():
    given = {"acme.note": "a b", "input.value": "hi", "db.statement": "select 1", "http.url": "http://h/a?b", "v": (1,)}
    assert screening(capture_content=True).attributes(given, ours=False) == given


def test_on_our_spans_text_is_written_unless_it_is_content_or_under_a_librarys_prefix():
    given = {"plan": "gold tier", "result.count": 3, "input.value": "hi", "llm.acme.raw": "hi", "url.path": "/a"}
    written = screening().attributes(given, ours=True)
    assert written == {"plan": "gold tier", "result.count": 3, "input.value": "…", "llm.acme.raw": "…", "url.path": "…"}


def test_content_that_the_app_sets_by_its_key_does_not_reach_the_hosts_provider(traces):
    with tool("t") as span:
        span.set_attribute("gen_ai.input.messages", [{"role": "user", "content": "private"}])
        span.set_attribute("gen_ai.output.messages.0.content", "private")
        span.set_attribute("input.value", "private")
        span.set_attribute("plan", f"gold tier {KEY}")

    attributes = traces.one("tool").attributes
    assert "private" not in str(dict(attributes))
    assert attributes["plan"] == "gold tier …"


@pytest.mark.parametrize(
    ("name", "attributes", "written"),
    [
        ("GET https://host/bot1:TOKEN/send?text=words", {}, "GET https://host"),
        ("GET /ask?q=words", {}, "GET /ask"),
        ("GET /reset/TOKEN", {"url.path": "/reset/TOKEN"}, "GET …"),
        ("GET /health", {"url.path": "/health", "http.route": "/health"}, "GET /health"),
        ("select * from t where a = 'b'", {"db.statement": "select * from t where a = 'b'"}, "…"),
        ("execute_tool search", {"input.value": "search"}, "execute_tool search"),
        (f"call {KEY}", {}, "call …"),
    ],
)
def test_a_spans_name_loses_what_its_attributes_may_not_say(name, attributes, written):
    assert screening().span_name(name, attributes, ours=False) == written


@pytest.mark.parametrize(
    ("message", "events", "written"),
    [
        ("Refused: some words", [{"exception.type": "acme.Refused"}], "acme.Refused"),
        ("ValueError: some words", [], "ValueError"),
        ("Ann: some words", [], "…"),
    ],
)
def test_a_librarys_status_message_becomes_the_exceptions_type(message, events, written):
    assert screening().status_message(message, {}, events, ours=False) == written
    assert screening(error_text="full").status_message(message, {}, events, ours=False) == message


def test_a_log_line_that_became_an_event_loses_its_message():
    assert screening().event("running rm notes.txt", {"level": "INFO"}, ours=False) == ("…", {"level": "INFO"})
    assert screening().event("cache miss", {}, ours=False) == ("cache miss", {})


@pytest.mark.parametrize("text", ['{"z": 10.0, "a": 1.50, "n": 1e3, "big": 123456789012345678901234567890}', "[ ]"])
def test_captured_json_text_keeps_its_spelling(traces, text):
    traces.configure(capture_content=True)
    tool("t", arguments=text).end()
    assert traces.one("tool").attributes["gen_ai.tool.call.arguments"] == text


def test_a_captured_value_keeps_its_numbers_and_the_order_of_its_keys(traces):
    traces.configure(capture_content=True)
    tool("t", arguments={"z": 10.0, "2": 10, "1": 2**70}).end()
    assert traces.one("tool").attributes["gen_ai.tool.call.arguments"] == f'{{"z":10.0,"2":10,"1":{2**70}}}'


def test_a_librarys_span_says_which_content_was_cut():
    given = {"input.value": "x" * 200, "output.value": "short", "ai.prompt": json.dumps(["y" * 60] * 9)}
    written = screening(capture_content=True, content_max_chars=100).attributes(given, ours=False)
    assert written["turntrace.content.cut"] == ("input.value", "ai.prompt")


def test_our_span_says_which_content_was_cut(traces):
    traces.configure(capture_content=True, content_max_chars=100)
    tool("long", arguments="short").end(result=["x" * 30] * 60)
    tool("short", arguments="short").end(result="short")

    cut = [span.attributes.get("turntrace.content.cut") for span in traces.spans]
    assert cut == [("gen_ai.tool.call.result",), None]


def test_a_plugin_declares_its_librarys_keys():
    class Keys:
        @turntrace.hookimpl
        def turntrace_attribute_rules(self):
            return {"content": ["acme.question"], "safe": ["acme.index_name"]}

    given = {"acme.question.id": "q1", "acme.index_name": "all orders"}
    assert screening(plugins=[Keys()]).attributes(given, ours=False) == given | {"acme.question.id": "…"}
