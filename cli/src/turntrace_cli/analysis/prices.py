"""List prices, from the table that ships in genai-prices. Nothing is fetched."""

import functools
from bisect import bisect_left
from datetime import UTC, datetime
from typing import Any

from turntrace_cli.tree import Call

_HALF_HOUR_NS = 1800 * 10**9  # off-peak prices start and end on the half hour
_tariffs: dict[tuple[str, str, str], "_Tariff"] = {}


def price(call: Call, when: int) -> float | None:
    """What a call cost in US dollars, or `None` if its tokens or its model's prices are unknown."""
    if not call.model or call.input_tokens is None:
        return None
    tariff = _tariff(call.model, call.provider, when // _HALF_HOUR_NS)
    if tariff is None or (call.output_tokens is None and tariff.charges_output):
        return None
    fixed, given, output, read, written = tariff.rates[bisect_left(tariff.thresholds, call.input_tokens)]
    return (
        fixed
        + given * call.input_tokens
        + output * (call.output_tokens or 0)
        + read * (call.cache_read_tokens or 0)
        + written * (call.cache_write_tokens or 0)
    )


class _Tariff:
    """A model's price as a straight line for each tier of input size.

    The library takes some 100 µs for one price, so it is asked only for enough points to fix each line.
    """

    def __init__(self, prices: Any) -> None:
        self.thresholds = sorted({tier.start for each in vars(prices).values() for tier in getattr(each, "tiers", ())})
        self.rates = [self._line(prices, floor + 1) for floor in (0, *self.thresholds)]
        self.charges_output = self.rates[0][2] > 0

    @staticmethod
    def _line(prices: Any, tokens: int) -> tuple[float, ...]:
        from genai_prices import Usage

        def total(**more: int) -> Any:
            return prices.calc_price(Usage(**{"input_tokens": tokens, **more}))["total_price"]

        base = total()
        given = total(input_tokens=tokens + 1) - base
        others = (total(**{key: 1}) - base for key in ("output_tokens", "cache_read_tokens", "cache_write_tokens"))
        return tuple(map(float, (base - given * tokens, given, *others)))


@functools.lru_cache(maxsize=4096)
def _tariff(model: str, provider: str | None, half_hour: int) -> _Tariff | None:
    found = _model(model, provider)
    if found is None:
        return None
    try:
        prices = found[1].get_prices(datetime.fromtimestamp(half_hour * 1800, UTC))
        key = found[0].id, found[1].id, repr(prices)
        if key not in _tariffs:
            _tariffs[key] = _Tariff(prices)
    except (ValueError, OverflowError, OSError):
        return None
    return _tariffs[key]


@functools.lru_cache(maxsize=4096)
def _model(model: str, provider: str | None) -> tuple[Any, Any] | None:
    from genai_prices.data_snapshot import get_snapshot

    table = get_snapshot()
    try:
        # A provider that is not listed, such as a local server, does not charge the maker's prices.
        listed = provider and table.find_provider(None, provider, None)
        try:
            return table.find_provider_model(model, listed or None, None, None)
        except LookupError:  # clients name the API they speak, not always who serves it
            return table.find_provider_model(model, None, None, None)
    except LookupError:
        return None
