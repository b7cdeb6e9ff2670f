"""Prices from genai-prices' bundled data, with no network."""

import functools
import importlib
import os
import threading
import time
from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

_PERIOD_SECONDS = 900  # some prices depend on the time of day, and change on a quarter hour
# Our count, the library's name for it, and the counts that include it.
_PARTS = {
    "input_tokens": ("input_tokens",),
    "output_tokens": ("output_tokens",),
    "cache_read_tokens": ("cache_read_tokens", "input_tokens"),
    "cache_write_tokens": ("cache_write_tokens", "input_tokens"),
    "cache_write_1h_tokens": ("cache_write_1h_tokens", "cache_write_tokens", "input_tokens"),
    "reasoning_tokens": ("output_reasoning_tokens", "output_tokens"),
}


@functools.cache
def load_soon() -> threading.Thread:
    """The data takes a fifth of a second to import: do that while the first model call is under way."""

    def load() -> None:
        with suppress(Exception):  # `price` meets the same error, and there it is reported
            importlib.import_module("genai_prices").data_snapshot.get_snapshot()

    loader = threading.Thread(target=load, name="turntrace-prices")
    with suppress(RuntimeError):  # the interpreter is exiting
        loader.start()
        if hasattr(os, "register_at_fork"):  # a child would wait for ever on the imports' locks
            os.register_at_fork(before=loader.join)
    return loader


def price(model: str | None, provider: str | None, usage: Mapping[str, float], at: float | None = None) -> float | None:
    """The cost in dollars of one call, made at a Unix time, or None if it is unknown.

    `usage` has the fields of an `llm_request`, such as `input_tokens`.
    """
    if type(model) is not str or "input_tokens" not in usage or "output_tokens" not in usage:
        return None
    inputs, period = usage["input_tokens"], int(time.time() if at is None else at) // _PERIOD_SECONDS
    tariff = _tariff(model, str(provider) if provider else None, period)
    if tariff is None or usage.get("cache_read_tokens", 0) + usage.get("cache_write_tokens", 0) > inputs:
        return None
    starts, tiers = tariff
    cost, rates = tiers[bisect_left(starts, inputs)]
    for name, count in usage.items():
        cost += rates.get(name, 0) * count
    return round(cost, 12)


@functools.lru_cache(maxsize=1024)
def _tariff(
    model: str, provider: str | None, period: int
) -> tuple[list[int], list[tuple[float, dict[str, float]]]] | None:
    """Asking the library costs more than five spans. Within a tier its price is linear, so ask it for the rates."""
    from genai_prices import Usage, calc_price
    from genai_prices.types import TieredPrices

    try:
        at = datetime.fromtimestamp(period * _PERIOD_SECONDS, UTC)
        prices = calc_price(Usage(), model, provider_id=provider, genai_request_timestamp=at).model_price
    except (LookupError, ValueError, OverflowError, OSError):
        return None
    starts = sorted({tier.start for p in vars(prices).values() if isinstance(p, TieredPrices) for tier in p.tiers})

    def tier(inputs: int) -> tuple[float, dict[str, float]]:
        def total(*one_more: str) -> Any:
            counts = {"input_tokens": inputs, "output_tokens": 0}
            counts.update({name: counts.get(name, 0) + 1 for name in one_more})
            return prices.calc_price(Usage(**counts))["total_price"]

        rates = {name: total(*names) - total(*names[1:]) for name, names in _PARTS.items()}
        return float(total() - rates["input_tokens"] * inputs), {name: float(rate) for name, rate in rates.items()}

    return starts, [tier(start + 1) for start in (0, *starts)]
