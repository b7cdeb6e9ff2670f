"""What one model charges, and the setting `prices`, in which users give that for their own models."""

import json
import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from ._counts import COUNTS, FEES

_PRICE_KEYS = [count.price for count in COUNTS.values()]


class Rates(dict[str, float]):
    """What each count adds to the cost, on top of the counts that include it. A cached token's rate is negative."""

    def __init__(self, price_of_one: Callable[[str], float], per_call: float = 0) -> None:
        super().__init__()
        self.per_call = per_call
        self._price_of_one = price_of_one

    def __missing__(self, name: str) -> float:
        rate = self[name] = self._price_of_one(name) - sum(self[wider] for wider in COUNTS[name].part_of)
        return rate


class Tariff:
    """A model's rates. Some models have higher ones for the whole call once its input passes a threshold."""

    def __init__(self, rates: Sequence[Rates], thresholds: Sequence[int], unpriced: Sequence[str]) -> None:
        """`unpriced` names the counts that are billed, at a price that is not known."""
        self._rates, self._thresholds, self._unpriced = rates, thresholds, unpriced

    def charge(self, counts: Mapping[str, float]) -> float:
        rates = self._rates[bisect_left(self._thresholds, counts["input_tokens"])]
        dollars = rates.per_call
        for name, count in counts.items():
            dollars += rates[name] * count
        return round(dollars, 12)

    def leaves_out(self, counts: Mapping[str, float]) -> bool:
        return any(map(counts.get, self._unpriced))


class Prices:
    """The value of the setting `prices`: a tariff for each model's name, or for a glob pattern of names."""

    def __init__(self, given: Mapping[str, Mapping[str, float]]) -> None:
        self._given = given
        self._tariffs = {name.lower(): _tariff_of(prices) for name, prices in given.items()}

    def __bool__(self) -> bool:
        return bool(self._given)

    def __repr__(self) -> str:
        return json.dumps(self._given)

    def find(self, *models: str | None) -> Tariff | None:
        """The tariff of the first of these names that has one. An exact name wins over any pattern."""
        names = [model.lower() for model in models if model]
        for name in names:
            if name in self._tariffs:
                return self._tariffs[name]
        for name in names:
            for pattern, tariff in self._tariffs.items():
                if fnmatchcase(name, pattern):
                    return tariff
        return None


def parse_prices(value: Any) -> Prices:
    """Read the setting `prices` from a mapping or from JSON text. A `ValueError` says what is wrong with it."""
    if isinstance(value, Prices):
        return value
    example = '{"my-model": {"input_mtok": 0.5, "output_mtok": 2}}'
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"expected JSON such as {example} ({error})") from None
    if not isinstance(value, Mapping) or not all(isinstance(prices, Mapping) for prices in value.values()):
        raise ValueError(f"expected each model's prices, such as {example}")
    return Prices({str(model): _checked(model, prices) for model, prices in value.items()})


def _checked(model: str, prices: Mapping[str, Any]) -> dict[str, float]:
    checked = {}
    for key, price in prices.items():
        if key not in _PRICE_KEYS:
            raise ValueError(f"{model!r} has the unknown price {key!r}; expected {', '.join(_PRICE_KEYS)}")
        try:
            checked[key] = math.nan if isinstance(price, bool) else float(price)
        except TypeError, ValueError, OverflowError:
            checked[key] = math.nan
        if not 0 <= checked[key] < math.inf:
            raise ValueError(f"expected a number of dollars, 0 or more, as the {key} of {model!r}")
    if "input_mtok" not in checked:
        raise ValueError(f"expected an input_mtok for {model!r}")
    return checked


def _tariff_of(prices: Mapping[str, float]) -> Tariff:
    def price_of_one(name: str) -> float:
        for count in (COUNTS[name], *(COUNTS[wider] for wider in COUNTS[name].part_of)):
            if count.price in prices:
                return prices[count.price] / count.per
        return 0

    unpriced = [name for name in ("output_tokens", *FEES) if COUNTS[name].price not in prices]
    return Tariff([Rates(price_of_one)], (), unpriced)
