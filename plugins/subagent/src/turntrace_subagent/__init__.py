"""Subagents: the caller opens one, and the callee runs inside it."""

import os
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from turntrace import Field, MessageFields, Setting, Span, SpanType, hookimpl, only_for

__all__ = ["Subagent", "subagent"]

Kind = Literal["foreground", "fork", "background"]
_SUSPICIOUS_DEPTH = 5
_SECONDS = [0.1 * 2**step for step in range(13)]


class SubagentResult(MessageFields, total=False):
    terminate_reason: Annotated[str | None, Field("NS.subagent.terminate_reason")]
    result_summary_present: Annotated[bool | None, Field("NS.subagent.result_summary_present")]


class SubagentFields(SubagentResult, total=False):
    name: Annotated[str | None, Field("NS.subagent.name", "gen_ai.agent.name")]
    kind: Annotated[Kind | None, Field("NS.subagent.invocation_kind")]
    agent_id: Annotated[str | None, Field("NS.subagent.id", "gen_ai.agent.id", genai=("NS.subagent.id",))]
    model: Annotated[str | None, Field("gen_ai.request.model", once=True)]
    built_in: Annotated[bool | None, Field("NS.subagent.is_built_in")]
    request_id: Annotated[str | None, Field("NS.subagent.invoking_request_id")]


def _place_in_lineage(span: Span) -> None:
    config = span.config
    if config.settings["conventions"] == "classic":
        span.set_attribute("gen_ai.provider.name", config.namespace)
    if span.resumes:
        return
    if not span.type.linked and span.fields.get("kind") != "foreground":
        config.warn_once("subagent kind", "turntrace: a subagent's kind is foreground, fork or background")
        span.set(kind="foreground")
    if "agent_id" not in span.fields:
        span.set(agent_id=f"{span.fields.get('name', 'agent')}-{os.urandom(6).hex()}")
    above = span.notes.get("subagent_depth")
    depth = above + 1 if isinstance(above, int) else 0
    span.set_attribute(f"{config.namespace}.subagent.depth", depth)
    span.set_attribute(f"{config.namespace}.subagent.parent_agent_id", span.notes.get("subagent_id"))
    span.hand_down(subagent_depth=depth, subagent_id=span.fields["agent_id"])
    if depth >= _SUSPICIOUS_DEPTH:
        config.warn_once("subagent depth", f"turntrace: a subagent is nested at depth {depth}; is it a runaway?")


def _write_status(span: Span) -> None:
    prefix, providers = f"{span.config.namespace}.subagent", span.config.providers
    span.set_attribute(f"{prefix}.status", span.outcome)
    if span.swept:
        span.set(terminate_reason="ttl_swept")
    if providers.meter and span.tally:
        labels = span.summary(f"{prefix}.name", f"{prefix}.invocation_kind", f"{prefix}.status")
        providers.counter(f"{prefix}.execution.count", "{execution}").add(1, labels)


def _type_for(fields: Mapping[str, Any]) -> SpanType:
    kind = fields.get("kind")
    return DETACHED if isinstance(kind, str) and kind in ("fork", "background") else FOREGROUND


_subagent_type = partial(
    SpanType,
    "subagent",
    parents=("tool",),
    phase=3,
    scope=True,
    operation="invoke_agent",
    fields=SubagentFields,
    identity=("name", "agent_id", "kind", "model", "built_in"),
    hands_down=("NS.subagent.id", "NS.subagent.name"),
    prepare=_place_in_lineage,
    conclude=_write_status,
    event="subagent_execution",
    resume_as=_type_for,
)
FOREGROUND = _subagent_type()
DETACHED = _subagent_type(linked=True, ttl_seconds="background_ttl_seconds")

if TYPE_CHECKING:

    class Subagent(Span):
        def set(self, **fields: Unpack[SubagentFields]) -> None: ...  # type: ignore[override]
else:
    Subagent = Span


def subagent(
    name: str,
    kind: Kind = "foreground",
    agent_id: str | None = None,
    model: str | None = None,
    built_in: bool | None = False,
    request_id: str | None = None,
    *,
    parent: Span | None = None,
    **fields: Unpack[SubagentResult],
) -> Subagent:
    """One run of a subagent. A fork or background one gets a trace of its own, linked to the span that launched it."""
    own = {"name": name, "kind": kind, "agent_id": agent_id, "model": model, "built_in": built_in}
    return Subagent(_type_for(own), {**own, "request_id": request_id, **fields}, parent)


@hookimpl
def turntrace_span_types() -> list[SpanType]:
    return [FOREGROUND]


@hookimpl
def turntrace_settings() -> list[Setting]:
    return [Setting("background_ttl_seconds", 14400, Setting.positive)]


@hookimpl
@only_for(lambda span_type: span_type.operation == "invoke_agent")
def turntrace_span_end(span: Span) -> None:
    """Measure every agent's run: a subagent's, and a turn's."""
    if span.config.providers.meter and span.tally:
        labels = span.summary("gen_ai.operation.name", "gen_ai.agent.name", "error.type")
        seconds = (span.end_time - span.start_time) / 1e9
        span.config.providers.histogram("gen_ai.invoke_agent.duration", "s", _SECONDS).record(seconds, labels)
