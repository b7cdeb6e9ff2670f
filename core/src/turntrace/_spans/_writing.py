"""What OpenTelemetry is told of a span: the SDK span, the log record and the duration."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from opentelemetry.trace import Link, Status, StatusCode

from ._context import OTEL, Context

if TYPE_CHECKING:
    from opentelemetry import trace

    from ._plan import Plan
    from ._span import Span

_OK = Status(StatusCode.OK)
_COUNTED_ONCE = ("gen_ai.operation.name", "gen_ai.tool.", "gen_ai.request.model")
_DURATIONS = {  # by operation: the histogram, its first bucket, the number of buckets, and its labels
    "chat": ("client.operation", 0.01, 14, ("provider.name", "request.model", "response.model")),
    "execute_tool": ("execute_tool", 0.01, 14, ("tool.name",)),
    "invoke_agent": ("invoke_agent", 0.1, 13, ("agent.name",)),
}


def start(span: Span, plan: Plan, context: Any, under: trace.Span | None, at: int) -> trace.Span:
    name = plan.name
    if not plan.classic and span.type.operation:
        label = span.type.identity and span.fields.get(span.type.identity[0])
        name = f"{span.type.operation} {label}"[:256] if label else span.type.operation

    links, invoker = None, span._invoker
    if span.resumes:
        span._first = {"turntrace.type": span.type.name, "turntrace.resumes": span.resumes}
    else:
        if invoker or span.type.linked:
            links, under = _link(span, invoker.otel if invoker else under), None
        span._first, span._own = span._own, {}  # most spans then have nothing left to hand over at the end
    if span.parent is None:  # a root keeps no other turn alive
        span._host, span._outer, span._invoker = under, None, None
    if context.get(OTEL) is not under:
        context = Context({**context, OTEL: under})

    providers, first = plan.config.providers, span._first
    assert providers.tracer
    otel = span.otel = providers.tracer.start_span(name, context, span.type.kind, first, links, at)
    if span.parent is None and len(getattr(otel, "attributes", first)) < len(first):
        providers.loses_first = True  # before 1.46, the SDK keeps only the attributes that the sampler returns
    if providers.loses_first:
        span._own = {**first, **span._own}
    if invoker and not invoker.outcome:
        spawned = invoker._own.setdefault(f"{plan.config.namespace}.spawned.trace_ids", [])
        spawned.append(f"{otel.get_span_context().trace_id:032x}")
    return otel


def _link(span: Span, invoker: trace.Span | None) -> list[Link] | None:
    if invoker is None:
        return None
    namespace, ids = span.config.namespace, invoker.get_span_context()
    span._own[f"{namespace}.invoker.trace_id"] = f"{ids.trace_id:032x}"
    span._own[f"{namespace}.invoker.span_id"] = f"{ids.span_id:016x}"
    return [Link(ids, {f"{namespace}.link.kind": "invoker"})]


def end(span: Span, plan: Plan) -> None:
    own, otel, providers = span._own, span.otel, plan.config.providers
    if span.outcome != "completed":
        own[f"{plan.config.namespace}.outcome"] = span.outcome
    if span.on:
        if span.resumes:
            own = _not_yet_counted(own, span._twin)
        if own:
            otel.set_attributes(own)
        if extras := span._extras:
            ours = {**span._first, **own}
            otel.set_attributes({key: extras[key] for key in list(extras) if key not in ours})
            if getattr(otel, "dropped_attributes", 0):  # at its limit, some SDK versions evict the oldest
                otel.set_attributes(ours)
        if span.outcome == "failed":
            otel.set_status(Status(StatusCode.ERROR, own.get("exception.message") or own.get("error.type")))
        elif span.outcome == "completed" and plan.classic:
            otel.set_status(_OK)
        otel.end(span.end_time)
    if providers.logger and span.type.event and span.tally:
        _emit_event(span, plan)
    if providers.meter and span.type.operation in _DURATIONS and span.tally:
        name, first, count, keys = _DURATIONS[span.type.operation]
        labels = span.labels("gen_ai.operation.name", "error.type", *[f"gen_ai.{key}" for key in keys])
        histogram = providers.histogram(f"gen_ai.{name}.duration", "s", (first * 2**step for step in range(count)))
        histogram.record((span.end_time - span.start_time) / 1e9, labels)


def _emit_event(span: Span, plan: Plan) -> None:
    name = f"{plan.config.namespace}.{span.type.event}"
    left_out = {*plan.constants, *plan.content_keys.values(), "exception.stacktrace"}
    attributes = {key: value for key, value in {**span._first, **span._own}.items() if key not in left_out}
    attributes["duration_ms"] = (span.end_time - span.start_time) / 1e6
    attributes[f"{plan.config.namespace}.outcome"] = span.outcome
    plan.config.providers.logger.emit(
        timestamp=span.end_time, context=Context({OTEL: span._face}), event_name=name, body=name, attributes=attributes
    )


def _not_yet_counted(attributes: dict[str, Any], swept: Span | None) -> dict[str, Any]:
    """A continuation repeats nothing that a back end would count twice: its usage is what has been added since."""
    kept = {key: value for key, value in attributes.items() if not key.startswith(_COUNTED_ONCE)}
    for key, written in swept._own.items() if swept else ():
        if key.endswith(".messages") and kept.get(key) is written:
            del kept[key]
        elif (".usage." in key or key.endswith(".cost_usd")) and {type(written), type(kept.get(key))} <= {int, float}:
            kept[key] -= written
            if kept[key] <= 0:
                del kept[key]
    return kept
