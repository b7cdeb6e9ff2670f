"""What a model call costs: the one rule, for the library as it writes spans and for the command as it reads them."""

import json
import math
import time
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from ._counts import COUNTS, TOTALS
from ._tariffs import Prices, parse_prices
lazy from ._fields import field_attributes
lazy from ._price_list import import_dependencies, list_tariff, provider_at

__all__ = [
    "COUNTS",
    "TOTALS",
    "Cost",
    "Prices",
    "cost_of",
    "counts_of",
    "field_attributes",
    "import_dependencies",
    "parse_prices",
    "price",
    "provider_at",
]

_PERIOD_SECONDS = 900  # some prices depend on the time of day, and change on a quarter hour
_LISTED_BY = ("model", "response_model", "provider", "host", "operation", "service_tier", "speed")

Source = Literal["app", "response", "prices", "list"]


class Cost(NamedTuple):
    usd: float
    incomplete: bool
    """Something else was billed too, and its price is not known."""
    source: Source


def cost_of(
    call: Mapping[str, Any],
    at: float | None = None,
    prices: Prices | None = None,
    counts: Mapping[str, float] | None = None,
) -> Cost | None:
    """The cost of a call that was made at a Unix time, or None if it is unknown.

    `call` has the fields of an `llm_request`. The first of these decides: a cost that the app set, one that the
    response reported, `prices`, and the list price of the provider that was called. A caller that has
    `counts_of(call)` already may pass it as `counts`.
    """
    recorded, source = call.get("cost_usd"), call.get("cost_source")
    if recorded is not None and _is_amount(recorded):
        source = source if source in ("response", "prices", "list") else "app"
        if prices and source in ("prices", "list"):
            again = cost_of({**call, "cost_usd": None}, at, prices)
            if again and again.source == "prices":
                return again
        return Cost(recorded, bool(call.get("cost_incomplete")), source)  # type: ignore[arg-type]
    at = time.time() if at is None else at
    if call.get("billed_parts") and (parts := _billed_parts(call)):
        return _sum([_cost_of_part(part, counts_of(part), at, prices) for part in parts])
    return _cost_of_part(call, counts_of(call) if counts is None else counts, at, prices)


def price(model: str | None, provider: str | None, usage: Mapping[str, float], at: float | None = None) -> float | None:
    """The list price in dollars of one call, or None if it is unknown. `usage` has counts such as `input_tokens`."""
    cost = cost_of({**usage, "model": model, "provider": provider}, at)
    return cost.usd if cost else None


def counts_of(call: Mapping[str, Any]) -> dict[str, float]:
    """The counts that a call has. An embedding has no output, so it need not say so."""
    counts = {}
    for name, count in call.items():
        if name in COUNTS and type(count) in (int, float) and 0 <= count < math.inf:
            counts[name] = count
    if counts and call.get("operation") == "embeddings":
        counts.setdefault("output_tokens", 0)
    return counts


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < math.inf


def _billed_parts(call: Mapping[str, Any]) -> list[dict[str, Any]]:
    """One call may be billed as several, each with a model and counts of its own."""
    parts = call.get("billed_parts")
    if isinstance(parts, str):
        try:
            parts = json.loads(parts)
        except ValueError, RecursionError:
            parts = [{}]  # unknown: the totals would be priced at the wrong model
    if not isinstance(parts, list | tuple):
        return []
    shared = {name: call.get(name) for name in (*_LISTED_BY, "cost_incomplete")}
    return [{**shared, **part} if isinstance(part, dict) else {} for part in parts]


def _sum(costs: list[Cost | None]) -> Cost | None:
    known = [cost for cost in costs if cost]
    if not known:
        return None
    incomplete = len(known) < len(costs) or any(cost.incomplete for cost in known)
    sources = {cost.source for cost in known}
    source = next(source for source in ("prices", "list", "response") if source in sources)
    return Cost(round(sum(cost.usd for cost in known), 12), incomplete, source)


def _cost_of_part(
    part: Mapping[str, Any], counts: Mapping[str, float], at: float, prices: Prices | None
) -> Cost | None:
    if (reported := part.get("reported_cost_usd")) is not None and _is_amount(reported):
        return Cost(reported, False, "response")
    if not _add_up(counts):
        return None
    names = [name if type(name) is str else None for name in map(part.get, _LISTED_BY)]
    if prices and (tariff := prices.find(names[1], names[0])):
        source: Source = "prices"
    elif tariff := list_tariff(*names, int(at) // _PERIOD_SECONDS * _PERIOD_SECONDS):
        source = "list"
    else:
        return None
    return Cost(tariff.charge(counts), bool(part.get("cost_incomplete")) or tariff.leaves_out(counts), source)


def _add_up(counts: Mapping[str, float]) -> bool:
    """Whether both sides are counted, and each includes its parts, as it should."""
    if "input_tokens" not in counts or "output_tokens" not in counts:
        return False
    for name, count in counts.items():
        for wider in COUNTS[name].part_of:
            if count > counts.get(wider, 0):
                return False
    cached = counts.get("cache_read_tokens", 0) + counts.get("cache_write_tokens", 0)
    return cached <= counts["input_tokens"]
