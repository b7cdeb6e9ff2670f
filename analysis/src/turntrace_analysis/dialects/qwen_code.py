"""qwen-code. Its spans have our own types and stand where they ran."""

from typing import Any

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.dialects._steps import count, fail, own_spans
from turntrace_analysis.draft import Draft
from turntrace_analysis.spans import CATEGORY_OF

_INTERRUPTIONS = {name: name for name in ("cancelled", "aborted", "denied", "paused")}
_PRINTED_NOTHING = "turntrace.fact.hook_printed_nothing"


def _safe_facts(name: str, attributes: dict[str, Any], text: str) -> dict[str, Any]:
    """It marks a hook as failed if that succeeds and prints nothing, or if there is no hook to run."""
    if name == "qwen-code.hook" and text.startswith("hook runner returned no output"):
        return {_PRINTED_NOTHING: True}
    return {}


def _revise(draft: Draft) -> None:
    for span in own_spans(draft, dialect):
        if span.type == "interaction":
            span.partly_reported = ("hook",)  # only those around a tool have a span
        tool = span.parent
        if span.type == "llm_request" and tool and tool.type == "tool" and span.start >= tool.end:
            draft.move(span, tool.parent)  # for a summary of the finished tool, which nobody waits for
            span.background = True
        if span.outcome != "failed":
            continue
        attributes, status = span.attributes, span.record.status
        facts = attributes | _safe_facts(span.record.name, attributes, (status and status.message) or "")
        if facts.get(_PRINTED_NOTHING):
            span.outcome = "completed"
        elif span.type == "llm_request":
            fail(span, {"http.response.status_code": count(attributes.get("error_status_code"))})


dialect = Dialect(
    "qwen-code",
    scopes=["qwen-code"],
    span_names=["qwen-code.*"],
    types={f"qwen-code.{name}": name for name in CATEGORY_OF},
    keys={"time_to_first_token_ms": ["ttft_ms"]},
    outcomes={
        "*.subagent.status": _INTERRUPTIONS,
        "*.turn_status": _INTERRUPTIONS,
        "tool.failure_kind": _INTERRUPTIONS | {"pre_hook_blocked": "denied"},
        "execution_status": _INTERRUPTIONS,
        "failure_reason": _INTERRUPTIONS,
    },
    unreported=(),
    exact=True,
    revise=_revise,
    safe_facts=_safe_facts,
)
