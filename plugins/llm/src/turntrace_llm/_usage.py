"""Counting and pricing a request's usage, and rolling it up onto the scopes above."""

import functools
from typing import Any

from turntrace import Setting, Span, hookimpl, only_for

from ._price_list import load_soon
from .pricing import TOTALS, cost_of, counts_of, parse_prices

# Keys in spans' state.
_USAGE = sentinel("_USAGE")
_BENEATH = sentinel("_BENEATH")
_WRITTEN = sentinel("_WRITTEN")

_SECONDS = [0.01 * 2**step for step in range(14)]
_TOKENS = [4.0**step for step in range(14)]
_LABELS = ("gen_ai.operation.name", "gen_ai.provider.name", "gen_ai.request.model", "gen_ai.response.model")


@hookimpl
def turntrace_settings() -> list[Setting]:
    return [Setting("prices", None, parse_prices)]


def expect_usage(request: Span) -> None:
    load_soon()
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
    usage = counts_of(fields)
    if cost := cost_of(fields, request.end_time / 1e9, request.config.settings.get("prices"), usage):
        usage["cost_usd"] = cost.usd
        if cost.incomplete:
            usage["cost_incomplete"] = 1
            request.set(cost_incomplete=True)
        request.set(cost_usd=cost.usd, cost_source=cost.source)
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
    if span.swept:
        span.state[_WRITTEN] = totals
    elif written := span.state.get(_WRITTEN):  # a continuation has only what was added since the sweep
        totals = {name: added for name in totals if (added := totals[name] - written.get(name, 0)) > 0}
    keys = _keys_of_totals(span.config.namespace)
    for name, total in totals.items():
        if name in keys:
            span.set_attribute(keys[name], total)
    if not complete:
        span.set_attribute(f"{span.config.namespace}.usage.incomplete", True)
    if not priced and "cost_usd" in totals:
        span.set_attribute(f"{span.config.namespace}.usage.cost_incomplete", True)


@functools.cache
def _keys_of_totals(namespace: str) -> dict[str, str]:
    return {name: f"{namespace}.usage.{name}" for name in (*TOTALS, "cost_usd")}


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
