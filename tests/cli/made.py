"""Small traces made to order, and the command run on them. Times are milliseconds."""

import itertools
import json

from click.testing import CliRunner
from turntrace_cli.main import main

EPOCH = 1_750_000_000 * 10**9
_ids = itertools.count(1)


def nanos(milliseconds):
    return EPOCH + round(milliseconds * 10**6)


def attributes(mapping):
    kinds = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}
    return [
        {"key": key, "value": {kinds[type(value)]: str(value) if type(value) is int else value}}
        for key, value in mapping.items()
    ]


def raw(name, start, end, parent=None, keys=None, **fields):
    """A span as any producer might write it."""
    made = {
        "traceId": parent["traceId"] if parent else f"{0xABC << 116 | next(_ids):032x}",
        "spanId": f"{0xA << 60 | next(_ids):016x}",
        "name": name,
        "startTimeUnixNano": str(nanos(start)),
        "attributes": attributes(keys or {}),
    }
    if end is not None:
        made["endTimeUnixNano"] = str(nanos(end))
    if parent:
        made["parentSpanId"] = parent["spanId"]
    return made | fields


def span(type, start, end, parent=None, name=None, keys=None, **fields):
    """A span as turntrace writes it."""
    name_key = {"llm_request": "gen_ai.request.model", "tool": "gen_ai.tool.name", "hook": "hook_event"}
    named = {name_key.get(type, "gen_ai.agent.name"): name} if name else {}
    return raw(f"turntrace.{type}", start, end, parent, {"turntrace.type": type, **named, **(keys or {})}, **fields)


def used(given, output, **more):
    return {"gen_ai.usage.input_tokens": given, "gen_ai.usage.output_tokens": output, **more}


def link_to(invoker):
    ids = {"traceId": invoker["traceId"], "spanId": invoker["spanId"]}
    return [ids | {"attributes": attributes({"turntrace.link.kind": "invoker"})}]


def turn(at=0, session="s1", wait=600):
    """100 ms of model, the wait, 50 of hook, 200 of tool and 50 of other, in the order they end."""
    root = span("interaction", at, at + wait + 400, keys={"session.id": session})
    bash = span("tool", at + 100, at + wait + 360, root, "bash")
    return [
        span("llm_request", at, at + 100, root, "m", used(1000, 50, **{"turntrace.cost_usd": 0.25})),
        span("tool.blocked_on_user", at + 100, at + wait + 100, bash, keys={"decision": "proceed_once"}),
        span("hook", at + wait + 100, at + wait + 150, bash, "PreToolUse"),
        span("tool.execution", at + wait + 150, at + wait + 350, bash),
        bash,
        root,
    ]


def document(spans):
    return {"resourceSpans": [{"resource": {}, "scopeSpans": [{"spans": list(spans)}]}]}


def lines(spans, each=2):
    return "".join(json.dumps(document(spans[at : at + each])) + "\n" for at in range(0, len(spans), each))


def recording(folder, spans, pid=1, rotation=1, each=50):
    path = folder / f"20250615T150640Z-{pid}-abcd-{rotation:04}.jsonl"
    path.write_text(lines(spans, each))
    return path


def run(*arguments, spans=None, **options):
    """Spans, if given, arrive on standard input."""
    if spans is not None:
        arguments, options["input"] = (*arguments, "-"), lines(spans, 500)
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def as_json(*arguments, **options):
    result = run(*arguments, "--json", **options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def turns(*arguments, **options):
    return as_json("show", "--all", *arguments, **options)["turns"]


def shape(node):
    return (node["type"], *map(shape, node["children"])) if node["children"] else node["type"]
