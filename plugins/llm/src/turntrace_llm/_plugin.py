"""What happens as requests and scopes start and end."""

from typing import Any

from turntrace import Span, SpanType, hookimpl

from . import _prices
from ._request import REQUEST

_ROLLED_UP = (
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
    "cost_usd",
)
_COUNTS = {*_ROLLED_UP, "cache_write_1h_tokens"}
_USAGE, _BENEATH = "llm.usage", "llm.beneath"
_SECONDS = [0.01 * 2**step for step in range(14)]
_TOKENS = [4.0**step for step in range(14)]
_LABELS = ("gen_ai.operation.name", "gen_ai.provider.name", "gen_ai.request.model", "gen_ai.response.model")


@hookimpl
def turntrace_span_types() -> list[SpanType]:
    return [REQUEST]


@hookimpl
def turntrace_span_start(span: Span) -> None:
    if span.type is not REQUEST:
        return
    _prices.load_soon()
    # Every scope above gets the same dict now, so one that ends first knows that its total is incomplete.
    usage = span.state[_USAGE] = dict[str, float]()
    scope = span.scope
    while scope is not None:
        scope.state.setdefault(_BENEATH, []).append(usage)
        scope = scope.scope


@hookimpl
def turntrace_span_end(span: Span) -> None:
    if span.type is REQUEST:
        _end_request(span)
    elif _BENEATH in span.state:
        _roll_up(span, span.state[_BENEATH])


def _end_request(request: Span) -> None:
    fields = request.fields
    if session := request.inherited.get("session.id"):
        request.set_attribute("gen_ai.conversation.id", session)
    if request.first_item_time is not None and "time_to_first_chunk" not in fields:
        request.set(time_to_first_chunk=(request.first_item_time - request.start_time) / 1e9)

    usage = {name: count for name, count in fields.items() if name in _COUNTS and type(count) in (int, float)}
    if usage and "cost_usd" not in usage:
        provider, at = fields.get("provider"), request.end_time / 1e9
        cost = _prices.price(fields.get("response_model"), provider, usage, at)
        if cost is not None or (cost := _prices.price(fields.get("model"), provider, usage, at)) is not None:
            usage["cost_usd"] = cost
            request.set(cost_usd=cost)
    request.state[_USAGE].update(usage)
    if request.config.providers.meter:
        _measure(request, usage)


def _roll_up(scope: Span, calls: list[dict[str, float]]) -> None:
    totals: dict[str, float] = {}
    complete = priced = True
    for usage in calls:
        complete = complete and "input_tokens" in usage and "output_tokens" in usage
        priced = priced and "cost_usd" in usage
        for name, count in usage.copy().items():
            totals[name] = totals.get(name, 0) + count
    prefix = f"{scope.config.namespace}.usage."
    for name in _ROLLED_UP:
        if name in totals:
            scope.set_attribute(prefix + name, totals[name])
    if not complete:
        scope.set_attribute(prefix + "incomplete", True)
    if not priced and "cost_usd" in totals:
        scope.set_attribute(prefix + "cost_incomplete", True)


def _measure(request: Span, usage: dict[str, Any]) -> None:
    histogram, labels = request.config.providers.histogram, request.labels(*_LABELS)
    if request.tally:
        seconds = (request.end_time - request.start_time) / 1e9
        histogram("gen_ai.client.operation.duration", "s", _SECONDS).record(
            seconds, request.labels(*_LABELS, "error.type")
        )
        if type(wait := request.fields.get("time_to_first_chunk")) in (int, float):
            histogram("gen_ai.client.operation.time_to_first_chunk", "s", _SECONDS).record(wait, labels)  # type: ignore[arg-type]
    for side in ("input", "output"):
        if (count := usage.get(f"{side}_tokens")) is not None and not request.swept:
            histogram("gen_ai.client.token.usage", "{token}", _TOKENS).record(
                count, {**labels, "gen_ai.token.type": side}
            )
