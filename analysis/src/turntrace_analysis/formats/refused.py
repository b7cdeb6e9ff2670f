"""Files that people take for traces, each with what it is and how to get a trace instead."""

import re

_RUN = "to get a trace, run `turntrace run {}`"
_SEND = "send the spans by OTLP to `turntrace listen` instead"

# A file is the first of these whose patterns all occur near its beginning.
_KNOWN = {
    (r'"sessionId"', r'"parentUuid"', r'"parts"'): f"it is a qwen-code session transcript; {_RUN.format('qwen')}",
    (r'"sessionId"', r'"parentUuid"'): f"it is a Claude Code session transcript; {_RUN.format('claude')}",
    (r'"type": ?"(system|result)"', r'"subtype"', r'"session_id"'): (
        f"it is a coding agent's JSON output, a transcript without spans; {_RUN.format('claude -p …')}"
    ),
    (r'"type": ?"(session_meta|response_item|thread\.started)"',): (
        f"it is a Codex session transcript; {_RUN.format('codex')}"
    ),
    (r'"sessionId"', r'"projectHash"'): f"it is a Gemini CLI session transcript; {_RUN.format('gemini')}",
    (r'"sessionID"', r'"parts?"'): f"it is an opencode session transcript; {_RUN.format('opencode')}",
    (r'"run_type"', r'"(dotted_order|parent_run_id|child_runs)"'): f"it is LangSmith's export of runs; {_SEND}",
    (r'"mlflow\.(spanType|traceRequestId|trace_schema)',): f"it is MLflow's export of a trace; {_SEND}",
    (r'"object": ?"trace(\.span)?"',): (
        f"it is the OpenAI Agents SDK's own trace format; {_RUN.format('your_agent.py')}"
    ),
    (r'"context\.(span|trace)_id"',): f"it is a table of spans from Phoenix; {_SEND}",
    (r'"resource_spans"',): "its keys are in snake_case, and OTLP JSON has them in lowerCamelCase",
    (r'"localEndpoint"',): f"it is in Zipkin's JSON; {_SEND}",
    (r'"traceEvents"',): "it is a Chrome or Perfetto trace; open it in Perfetto",
    (r'"log"', r'"entries"', r'"startedDateTime"'): f"it is a browser's HAR file; {_RUN.format('your_agent.py')}",
    (r'"(span_id|spanId|spanID)"',): f"it is a list of spans in a layout of its writer's own; {_SEND}",
    (r'"role": ?"(user|assistant|system)"',): (
        f"it is a transcript of a conversation, without spans; {_RUN.format('your_agent.py')}"
    ),
}


def what_it_seems(head: bytes) -> str | None:
    for patterns, answer in _KNOWN.items():
        if all(re.search(pattern.encode(), head) for pattern in patterns):
            return answer
    return None
