"""What plugins see of a configuration."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from .._context import get_context
from .._model import _labels
from .._model._rules import TypeRules
from .._privacy import Gate
from .._warnings import warn_once
from . import _clock, _sweeper
from ._providers import Providers


@dataclass(slots=True, eq=False)
class Config:
    """One configuration, as hooks and `span.config` give it."""

    settings: Mapping[str, Any]
    sources: Mapping[str, str]
    """Where each setting came from: "default" if nobody gave it."""
    namespace: str
    types: Mapping[str, TypeRules]
    """The span types that plugins have listed, by name."""
    is_on: Callable[[TypeRules | str], bool]
    gate: Gate
    providers: Providers
    in_force: bool = False
    """False once a later `configure()` has replaced it."""

    def warn_once(self, key: Hashable, message: str) -> None:
        warn_once(key, message)

    def clock(self) -> int:
        """The time in Unix nanoseconds. To measure within a span, use `span.now()`."""
        return _clock.wall()

    def label_attributes(self) -> dict[str, str]:
        """The attributes for the labels of a turn that would begin here."""
        block = _labels.block_in(get_context())
        return _labels.as_attributes(_labels.merge(self.settings["labels"], block.labels if block else {}))

    def open_spans(self) -> list[Any]:
        """The spans that are being written and have not ended, in order of start."""
        return [span for span in _sweeper.open_spans.copy() if span.on]

    def sweep_open_spans(self) -> None:
        """Write every open span now, as the TTL would. Work that goes on writes a continuation."""
        _sweeper.sweep_all()
