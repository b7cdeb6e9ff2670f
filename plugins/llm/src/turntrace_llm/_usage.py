"""Counting a request's usage, and rolling it up onto the scopes above."""

from typing import Any

from turntrace import Span, hookimpl, only_for

from ._cost import ROLLED_UP, expect_request, priced_usage

_USAGE, _BENEATH, _WRITTEN = object(), object(), object()  # keys in spans' state
_SECONDS = [0.01 * 2**step for step in range(14)]
_TOKENS = [4.0**step for step in range(14)]
_LABELS = ("gen_ai.operation.name", "gen_ai.provider.name", "gen_ai.request.model", "gen_ai.response.model")


def expect_usage(request: Span) -> None:
    expect_request(request)
    # Every scope above gets the same dict now, so one that ends first knows that its total is incomplete.
    usage: dict[str, float] = {}
    request.state[_USAGE] = usage
    scope = request.scope
    while scope is not None:
        scope.state.setdefault(_BENEATH, []).append(usage)
        scope = scope.scope


def count_usage(request: Span) -> None:
    fields = request.fields
    if request.first_item_time is not None and "time_to_first_chunk" not in fields:
        request.set(time_to_first_chunk=(request.first_item_time - request.start_time) / 1e9)
    usage = priced_usage(request)
    request.state[_USAGE].update(usage)
    if request.config.providers.meter:
        _measure(request, usage)


@hookimpl
@only_for(lambda span_type: span_type.scope)
def turntrace_span_end(span: Span) -> None:
    """Give a scope the totals of the requests beneath it."""
    if _BENEATH not in span.state:
        return
    totals: dict[str, float] = {}
    complete = priced = True
    for usage in span.state[_BENEATH]:
        complete = complete and "input_tokens" in usage and "output_tokens" in usage
        priced = priced and "cost_usd" in usage and "cost_incomplete" not in usage
        for name, count in usage.copy().items():
            totals[name] = totals.get(name, 0) + count
    prefix = f"{span.config.namespace}.usage."
    if span.swept:
        span.state[_WRITTEN] = totals
    elif written := span.state.get(_WRITTEN):  # a continuation has only what was added since the sweep
        totals = {name: added for name in totals if (added := totals[name] - written.get(name, 0)) > 0}
    attributes = {prefix + name: total for name, total in totals.items() if name in ROLLED_UP}
    if not complete:
        attributes[prefix + "incomplete"] = True
    if not priced and "cost_usd" in totals:
        attributes[prefix + "cost_incomplete"] = True
    span.set_attributes(attributes)


def _measure(request: Span, usage: dict[str, Any]) -> None:
    histogram, labels = request.config.providers.histogram, request.summary(*_LABELS)
    if request.tally:
        seconds = (request.end_time - request.start_time) / 1e9
        with_error = labels if request.outcome == "completed" else labels | request.summary("error.type")
        histogram("gen_ai.client.operation.duration", "s", _SECONDS).record(seconds, with_error)
        if isinstance(wait := request.fields.get("time_to_first_chunk"), int | float):
            histogram("gen_ai.client.operation.time_to_first_chunk", "s", _SECONDS).record(wait, labels)
    for side in ("input", "output"):
        if (count := usage.get(f"{side}_tokens")) is not None and not request.swept:
            tokens = histogram("gen_ai.client.token.usage", "{token}", _TOKENS)
            tokens.record(count, {**labels, "gen_ai.token.type": side})
