"""Spans as several libraries and processes write them, and what the analysis makes of them. Times are milliseconds."""

import json
from collections import Counter

from turntrace_analysis import build_turns, decode_all

from tests.cli.made import attributes, nanos, raw


def genai(name, start, end, parent=None, keys=None, **fields):
    """A span in the GenAI conventions, such as `chat m` or `execute_tool search`."""
    operation, _, subject = name.partition(" ")
    key = {"chat": "gen_ai.request.model", "execute_tool": "gen_ai.tool.name"}.get(operation, "gen_ai.agent.name")
    return raw(name, start, end, parent, {"gen_ai.operation.name": operation, key: subject, **(keys or {})}, **fields)


def inference(kind, name, start, end, parent=None, keys=None, **fields):
    return raw(name, start, end, parent, {"openinference.span.kind": kind, **(keys or {})}, **fields)


def failing(status):
    return {"keys": {"http.response.status_code": status}, "status": {"code": 2}}


def by(scope, *spans, process="1"):
    """One line of OTLP, from one library in one process."""
    resource = {"attributes": attributes({"service.instance.id": process})}
    group = {"resource": resource, "scopeSpans": [{"scope": {"name": scope}, "spans": list(spans)}]}
    return json.dumps({"resourceSpans": [group]}) + "\n"


def logged(scope, name, at, inside=None, keys=None):
    record = {"eventName": name, "timeUnixNano": str(nanos(at)), "attributes": attributes(keys or {})}
    if inside:
        record |= {"traceId": inside["traceId"], "spanId": inside["spanId"]}
    return json.dumps({"resourceLogs": [{"scopeLogs": [{"scope": {"name": scope}, "logRecords": [record]}]}]}) + "\n"


def read(*lines):
    return [turn.to_dict() for turn in build_turns(*decode_all("".join(lines).encode()))]


def nodes(turn):
    found = [turn]
    for node in found:
        found += node["children"]
    return found


def census(turn):
    return Counter(node["type"] for node in nodes(turn))


def time_of(turn):
    return {name: time for name, time in turn["time_ms"].items() if time}


def usage_of(node):
    return tuple(node["usage"][key] for key in ("model_calls", "input_tokens", "output_tokens"))
