"""What the OpenTelemetry SDK is told of a span."""

from collections.abc import Mapping
from typing import Any

from opentelemetry import trace
from opentelemetry.trace import Link, Status, StatusCode

from .._context import OTEL_SPAN, Context
from .._model._fields import OPERATION
from .._model._outcomes import Outcome
from .._runtime._plan import Plan
from ._attributes import Attributes

_OK = Status(StatusCode.OK)
_MAX_NAME_CHARS = 256


def conventional_name(plan: Plan, attributes: Attributes, fields: Mapping[str, Any]) -> str:
    rules = plan.rules
    if not rules.operation:
        return plan.name
    operation = str(attributes.own()[OPERATION])
    subject = fields.get(rules.identity[0]) if rules.identity else None
    return f"{operation} {subject}"[:_MAX_NAME_CHARS] if subject else operation


def link_to(invoker: trace.Span, plan: Plan, attributes: Attributes) -> list[Link]:
    """Many back ends show no links, so the invoker's ids are attributes too."""
    namespace, ids = plan.config.namespace, invoker.get_span_context()
    attributes.pending[f"{namespace}.invoker.trace_id"] = f"{ids.trace_id:032x}"
    attributes.pending[f"{namespace}.invoker.span_id"] = f"{ids.span_id:016x}"
    return [Link(ids, {f"{namespace}.link.kind": "invoker"})]


def start(
    name: str,
    plan: Plan,
    attributes: Attributes,
    context: Any,
    parent: trace.Span | None,
    links: list[Link] | None,
    at: int,
) -> trace.Span:
    tracer = plan.config.providers.tracer
    assert tracer
    if context.get(OTEL_SPAN) is not parent:
        context = Context({**context, OTEL_SPAN: parent})
    otel = tracer.start_span(name, context, plan.rules.kind, attributes.pending, links, at)
    if plan.sdk_keeps_start_attributes is None and otel.is_recording():
        # Before 1.46, the SDK keeps only the attributes that the sampler returns.
        plan.sdk_keeps_start_attributes = len(getattr(otel, "attributes", ())) >= len(attributes.pending)
    if plan.sdk_keeps_start_attributes:
        attributes.sent, attributes.pending = attributes.pending, {}
    return otel


def start_continuation(name: str, plan: Plan, resumes: str, parent: trace.Span | None, at: int) -> trace.Span:
    tracer = plan.config.providers.tracer
    assert tracer
    attributes = {"turntrace.type": plan.rules.name, "turntrace.resumes": resumes}
    return tracer.start_span(name, Context({OTEL_SPAN: parent}), plan.rules.kind, attributes, None, at)


def end(otel: trace.Span, plan: Plan, attributes: Attributes, outcome: Outcome | None, at: int) -> None:
    try:
        pending = attributes.pending
        if outcome != "completed":
            pending[f"{plan.config.namespace}.outcome"] = outcome
        if plan.captures_content:
            pending.update(plan.config.gate.content_notes({**attributes.custom, **attributes.own()}))
        if pending:
            otel.set_attributes(pending)
        if attributes.custom:
            own = attributes.own()
            otel.set_attributes({key: value for key, value in dict(attributes.custom).items() if key not in own})
            if getattr(otel, "dropped_attributes", 0):  # at its limit, some versions of the SDK evict the oldest
                otel.set_attributes(own)
        if outcome == "failed":
            otel.set_status(Status(StatusCode.ERROR, pending.get("exception.message") or pending.get("error.type")))
        elif outcome == "completed" and plan.is_classic:
            otel.set_status(_OK)
    finally:
        otel.end(at)


def span_id_of(otel: trace.Span) -> str:
    return f"{otel.get_span_context().span_id:016x}"
