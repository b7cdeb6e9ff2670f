"""Attributes by their position. One that is absent, withheld or not of the kind asked for is None."""

from collections.abc import Iterator, Mapping
from typing import Any

from turntrace_export.otlp import Attribute

from turntrace_analysis.facts import OTHER_COUNTS
from turntrace_analysis.failures import WITHHELD

_MAX_AMOUNT = 10**15  # anything from here up, like anything negative, is not a count


def value_at(attributes: list[Attribute], at: int | None) -> Any:
    if at is None or (value := attributes[at].value) is None or value.string_value == WITHHELD:
        return None
    return value.string_value or value.plain()


def text_at(attributes: list[Attribute], at: int | None) -> str | None:
    if at is None or (value := attributes[at].value) is None or value.string_value == WITHHELD:
        return None
    return value.string_value or (None if (other := value.plain()) is None else str(other))


def count_at(attributes: list[Attribute], at: int | None) -> int | None:
    if at is None or (value := attributes[at].value) is None:
        return None
    count = value.int_value
    if count is not None and 0 <= count < _MAX_AMOUNT:
        return count
    number = number_at(attributes, at)
    return None if number is None else int(number)


def number_at(attributes: list[Attribute], at: int | None) -> float | None:
    if at is None or (value := attributes[at].value) is None:
        return None
    try:
        number = float(value.double_value or value.plain())
    except TypeError, ValueError, OverflowError:
        return None
    return number if 0 <= number < _MAX_AMOUNT else None


class Billing(Mapping[str, Any]):
    """The facts that bear on a call's price. They are read when they are asked for, as most calls have a cost."""

    __slots__ = ("_attributes", "_positions")

    def __init__(self, attributes: list[Attribute], positions: dict[str, int]) -> None:
        self._attributes, self._positions = attributes, positions

    def __getitem__(self, fact: str) -> Any:
        read = count_at if fact in OTHER_COUNTS else value_at
        return read(self._attributes, self._positions[fact])

    def __contains__(self, fact: object) -> bool:
        return fact in self._positions

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)
