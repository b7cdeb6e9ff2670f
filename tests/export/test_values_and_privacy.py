import json

import pytest

from tests.export.sandbox import LOGS, attributes, by_label, eventually, labels

SECRET = "sk-proj-Zx81madeUpKey0000000000"
PROMPT = "the words of the person"

ODD_VALUES = """
import decimal, enum, random
class Hostile:
    def __str__(self): raise RuntimeError
    __repr__ = __str__
class Text(str): pass
Colour = enum.IntEnum("Colour", "RED")
cycle = []
cycle.append(cycle)
SCALARS = [
    "", "plain", "\\ud800", "é\\x00\\n\\u2028", '"quoted\\\\', Text("sub\\udfff"), b"\\xff", None, True, 0, -1, 2**63,
    2**70, -(2**70), 1.5, float("nan"), float("-inf"), 1j, decimal.Decimal("1.1"), Colour.RED, object(),
]
def odd(rng, scalars, depth=0):
    items = [odd(rng, scalars, depth + 1) for _ in range(rng.randrange(4))] if depth < 2 else []
    keyed = {rng.choice(["k", "\\ud800", 1]): item for item in items}
    return rng.choice([items, tuple(items), keyed]) if rng.random() < 0.3 else rng.choice(scalars)
"""


@pytest.mark.parametrize("capture", ["off", "on"])
def test_any_value_in_any_field_leaves_every_span_whole_on_both_ways_out(box, collector, capture):
    box.run(
        ODD_VALUES
        + """
configure()
rng, library = random.Random(6), trace.get_tracer("library\\ud800")
ours = lambda: odd(rng, [*SCALARS, Hostile(), cycle, 10**5000])
theirs = lambda: odd(rng, SCALARS)  # the SDK itself raises for the others
text = lambda: rng.choice(SCALARS[:6])
for _ in range(60):
    for make in (interaction, llm_request, tool, hook, subagent, execution):
        span = (make() if make in (interaction, execution) else make(ours())).start()
        span.set(**{name: ours() for name in span.type.fields.__annotations__})
        span.set_attribute(text() or "key", ours())
        span.end(error=rng.choice([None, text(), ValueError(ours())]))
    link = trace.Link(span.otel.get_span_context(), {"k": theirs()})
    span = library.start_span(theirs(), attributes={text(): theirs(), "input.value": theirs()}, links=[link])
    span.add_event(theirs(), {text(): theirs()})
    span.set_status(trace.StatusCode.ERROR, text())
    span.end(rng.choice([None, time.time() * 1e9, -1, 2**70]))
""",
        **collector.env,
        TURNTRACE_RECORD_DIR=".turntrace",
        TURNTRACE_CAPTURE_CONTENT=capture,
    )
    assert len(box.spans("*[0-9].jsonl")) == len(collector.spans) == 60 * 7
    assert len(collector.records) == 60 * 2


def test_only_the_odd_value_is_sanitized_or_cut(box):
    box.run(
        """
        configure(allow_attributes=["*"])
        values = {"fine": "é", "lone": "a\\ud800b", "nan": float("nan"), "big": 2**70, "long": "x" * 10_000_000}
        trace.get_tracer("library").start_span("foreign", attributes=values).end()
        with tool("ours") as span:
            for key, value in values.items():
                span.set_attribute(key, value)
        """
    )
    assert labels(box.spans()) == ["foreign", "ours"]
    for found in map(attributes, box.spans()):
        assert (found["fine"], found["lone"], found["nan"], found["big"]) == ("é", "a?b", "nan", str(2**70))
        assert len(found["long"]) == 65536


LEAKY = f"""
{LOGS}configure(enable=["logbridge"])
key, prompt = {SECRET!r}, {PROMPT!r}
both = f"{{prompt}} {{key}}"
content = dict.fromkeys(
    ["gen_ai.input.messages", "gen_ai.prompt.0.content", "input.value", "llm.input_messages.0.message.content"], both
)
with interaction(input_messages=[{{"role": "user", "content": both}}]):
    arguments = {{"command": "ls"}}
    with tool("ours", arguments=arguments) as span:
        arguments["key"] = key
        span.otel.set_attributes(content)
        span.otel.record_exception(KeyError(both))
    hook("Stop").end(error=ValueError(f"bad key {{key}} in {{prompt!r}}"))
    try:
        with trace.get_tracer("library").start_as_current_span("foreign", attributes=content) as span:
            span.add_event("gen_ai.user.message", {{"body": both}})
            span.add_link(span.get_span_context(), content)
            logger = logs.get_logger("library")
            logger.emit(event_name="gen_ai.user.message", body={{"content": both}}, attributes=content)
            logger.emit(body=both)
            error = logs.SeverityNumber.ERROR
            logger.emit(body=f"failed on {{both!r}}", severity_number=error, exception=KeyError(both))
            input()
            raise ValueError(f"Bearer {{key}} was refused for {{prompt!r}}")
    except ValueError:
        pass
"""


def test_no_key_or_prompt_reaches_a_file_a_collector_a_record_or_a_metric(box, collector):
    process = box.start(LEAKY, **collector.env, TURNTRACE_RECORD_DIR=".turntrace")
    (note,) = eventually(lambda: [line for line in box.lines("*.open") if b"foreign" in line])
    assert process.communicate("\n")[1] == ""
    sent = [request.SerializeToString() for requests in collector.taken.values() for request in requests]
    everything = b"".join([note, *box.lines(), *sent])
    assert SECRET.encode() not in everything and PROMPT.encode() not in everything
    assert len(collector.records) == 4 and collector.metrics
    assert by_label(collector.spans)["foreign"].status.message == "ValueError"


def test_captured_content_is_redacted_once_whoever_set_it(box):
    box.run(
        """
        class Redactor:
            @turntrace.hookimpl
            def turntrace_redact(self, key, value):
                return f"<{value}>"
        configure(capture_content=True, plugins=[Redactor()])
        tool("ours", result="hi").end()
        trace.get_tracer("library").start_span("foreign", attributes={"output.value": "hi"}).end()
        """
    )
    spans = by_label(box.spans())
    assert json.loads(attributes(spans["ours"])["gen_ai.tool.call.result"]) == "<hi>"
    assert attributes(spans["foreign"]) == {"output.value": "<hi>"}
