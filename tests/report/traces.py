"""Small OTLP traces with known answers. Times are milliseconds."""

import itertools
import json
import random

EPOCH = 1_700_000_000 * 10**9


class Traces:
    def __init__(self):
        self.spans = []
        self._ids = itertools.count(1)

    def add(self, parent, type, name, start, end, attributes=None, **fields):
        key = {"llm_request": "gen_ai.request.model", "tool": "gen_ai.tool.name", "hook": "hook_event"}
        own = {"turntrace.type": type} | ({key.get(type, "gen_ai.agent.name"): name} if name else {})
        span = {
            "traceId": parent["traceId"] if parent else f"{next(self._ids):x}".rjust(32, "a"),
            "spanId": f"{next(self._ids):016x}",
            "parentSpanId": parent["spanId"] if parent else "",
            "name": f"turntrace.{type}",
            "startTimeUnixNano": str(EPOCH + round(start * 1e6)),
            "endTimeUnixNano": str(EPOCH + round(end * 1e6)),
            "attributes": otlp(own | (attributes or {})),
        }
        self.spans.append(span := span | fields)
        return span

    def request(self):
        resource = {"attributes": otlp({"service.name": "example"})}
        return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": self.spans}]}]}

    def save(self, path):
        path.write_text(json.dumps(self.request()) + "\n")
        return path


def otlp(attributes):
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(_value, value))}}
    if isinstance(value, str):
        return {"stringValue": value}
    if type(value) is int:
        return {"intValue": str(value)}
    return {"boolValue" if isinstance(value, bool) else "doubleValue": value}


def session():
    """A turn of 10 s (model 3.4, user 5, hook 0.1, tool 0.9), the subagent that it launched, and a turn of 20 s."""
    traces = Traces()
    add = traces.add
    usage = {"gen_ai.usage.input_tokens": 1200, "gen_ai.usage.output_tokens": 80}
    turn = add(None, "interaction", "coder", 0, 10_000, {"session.id": "s1"})
    add(turn, "llm_request", "planner", 0, 1000, usage)
    bash = add(turn, "tool", "bash", 1000, 7000, {"gen_ai.tool.call.id": "call-77"})
    add(bash, "tool.blocked_on_user", "", 1000, 6000, {"decision": "proceed_once"})
    add(bash, "hook", "PreToolUse", 6000, 6100)
    add(bash, "tool.execution", "", 6100, 7000, status={"code": 2, "message": "exit code 3"})
    for name, start, end in ("quick", 7000, 8000), ("slow", 7000.1, 9400):
        agent = add(add(turn, "tool", f"ask_{name}", start, end), "subagent", name, start, end)
        add(agent, "llm_request", f"{name}-model", start, end, usage)
    launch = add(turn, "tool", "launch", 9500, 9500)
    link = {"traceId": launch["traceId"], "spanId": launch["spanId"]}
    audit = add(None, "subagent", "audit", 9500, 14_000, {"turntrace.subagent.invocation_kind": "fork"}, links=[link])
    add(audit, "llm_request", "auditor", 9500, 14_000, usage)
    later = add(None, "interaction", "coder", 30_000, 50_000, {"session.id": "s2"})
    add(later, "tool", "build", 30_000, 50_000)
    return traces


def long_turn(spans):
    traces = Traces()
    turn = traces.add(None, "interaction", "coder", 0, spans * 25)
    for step in range(spans // 4):
        at = step * 100
        traces.add(turn, "llm_request", "planner", at, at + 60, {"gen_ai.usage.input_tokens": 1000 + step})
        tool = traces.add(turn, "tool", f"step-{step}", at + 60, at + 100)
        traces.add(tool, "hook", "PreToolUse", at + 60, at + 70)
        traces.add(tool, "tool.execution", "", at + 70, at + 100)
    return traces


def tangle(seed):
    """Spans that overlap their siblings and overrun their parents."""
    traces, chance = Traces(), random.Random(seed)
    made = [(traces.add(None, "interaction", "coder", 0, 100), 0, 100)]
    for _ in range(60):
        parent, since, until = chance.choice(made)
        start = round(chance.uniform(since - 2, until), chance.choice([0, 0, 6]))
        end = round(chance.uniform(start, max(start, until + 2)), 6)
        type = chance.choice(["tool", "hook", "llm_request", "subagent", "tool.execution"])
        made.append((traces.add(parent, type, chance.choice("ab"), start, end), start, end))
    return traces


CODE = 'def add(a, b):\n    """Call it as add "two" numbers."""\n    return a + b  # <b>not bold</b>'
ARGUMENTS = '{"zeta": 10.0, "2": 12345678901234567890, "1": "10", "source": "print(1)\\nprint(2)"}'


def conversation():
    """A turn with a prompt that has code and a tool call in it, retries, and spans that are withheld or inferred."""
    traces = Traces()
    call = {"type": "tool_call", "id": "call-1", "name": "run", "arguments": ARGUMENTS}
    answer = {"type": "tool_call_response", "id": "call-1", "response": "1\n2"}
    messages = [
        {"role": "system", "parts": [{"type": "text", "content": "Be brief.\n" * 80 + 'Never add "two".'}]},
        {"role": "user", "parts": [{"type": "text", "content": CODE}]},
        {"role": "assistant", "parts": [call]},
        {"role": "tool", "parts": [answer]},
    ]
    request = {
        "gen_ai.input.messages": json.dumps(messages),
        "turntrace.llm_request.failed_attempts": ["429", "429"],
        "turntrace.llm_request.retry_seconds": 2.0,
        "turntrace.llm_request.time_to_first_token": 3.0,
    }
    turn = traces.add(None, "interaction", "coder", 0, 10_000, {"turntrace.types_off": ["hook"]})
    traces.add(turn, "llm_request", "planner", 0, 5000, request)
    traces.add(turn, "tool", "guessed", 5000, 9000, {"turntrace.inferred": True, "customer.note": "…"})
    helper = traces.add(traces.add(turn, "tool", "ask", 6000, 8000), "subagent", "helper", 6000, 8000)
    traces.add(helper, "tool", "aside", 7000, 7500, {"gen_ai.tool.call.arguments": json.dumps({"q": 'add "two"'})})
    return traces


def fleet(turns=200, slower=0):
    """A turn a minute, in the sessions s1 to s50 by turns. In every seventh, a tool fails and the turn goes on."""
    traces, chance = Traces(), random.Random(1)
    for number in range(turns):
        at = start = number * 60_000
        labels = {"session.id": f"s{number % 50 + 1}", "turntrace.label.team": ["red", "blue sky"][number % 3 == 0]}
        turn = traces.add(None, "interaction", "support", start, start, labels)
        for step in range(3):
            usage = {
                "gen_ai.provider.name": "openai",
                "gen_ai.usage.input_tokens": chance.randrange(500, 9000),
                "gen_ai.usage.output_tokens": chance.randrange(20, 400),
                "turntrace.llm_request.time_to_first_token": 0.2,
            }
            model = "gpt-4.1" if step else "gpt-4.1-mini"
            traces.add(turn, "llm_request", model, at, at := at + chance.uniform(400, 2000), usage)
            end = at + chance.uniform(300, 900) + slower * (step == 1)
            tool = traces.add(turn, "tool", ["orders", "search", "refund"][step], at, end)
            traces.add(tool, "hook", "audit", at, at := at + (250 if labels["turntrace.label.team"] == "red" else 2))
            if number % 7 == 0 and step == 1:
                status = {"code": 2, "message": f"index {number} is not ready"}
                traces.add(tool, "tool.execution", "", at, end, {"error.type": "TimeoutError"}, status=status)
            else:
                traces.add(tool, "tool.execution", "", at, end)
            at = end
        turn["endTimeUnixNano"] = str(EPOCH + round(at * 1e6))
    return traces
