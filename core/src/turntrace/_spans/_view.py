"""What plugins and callers can read of a span, and set on it."""

from collections.abc import Callable, Mapping
from typing import Any

from .._privacy import sanitize
from ._attributes import NOTHING
from ._base import BaseSpan
from ._stages import CALLER, ENDING, STARTING, SWEEP, SWEPT

PRESET = sentinel("PRESET")
"""The key in `state` of the attributes that were set before the start."""
COUNTED = sentinel("COUNTED")
"""A key in the `state` of a continuation whose first part has been counted already."""


class SpanView(BaseSpan):
    __slots__ = ()

    @property
    def swept(self) -> bool:
        return self.stage is SWEPT or (self._plan is not None and self._ended_by is SWEEP)

    @property
    def tally(self) -> bool:
        """Swept or paused work ends more than once. This is true at just one of those ends."""
        return self._plan is None or (self._ended_by in (CALLER, SWEEP, None) and COUNTED not in self.state)

    @property
    def attributes(self) -> Mapping[str, Any]:
        """A copy of its attributes so far. The SDK span gets many of them only at the end."""
        if self._plan is None:
            return dict(self.state.get(PRESET, NOTHING))
        return {**self._attributes.custom, **self._attributes.own()}

    def summary(self, *keys: str) -> dict[str, Any]:
        """Its own attributes that hold no content, or just those of them that are named: for a log or a metric."""
        if self._plan is None:
            return {}
        own = self._attributes.own()
        return {key: own[key] for key in keys or own if key in own and key not in self._plan.content_keys}

    @property
    def inherited(self) -> Mapping[str, Any]:
        """The attributes handed down to it, and by it."""
        return NOTHING if self._plan is None else self._attributes.heritage.attributes

    @property
    def notes(self) -> Mapping[str, Any]:
        """What is handed down without being written."""
        return NOTHING if self._plan is None else self._attributes.heritage.notes

    def set(self, **fields: Any) -> None:
        """Set fields of the span's type. None leaves a field as it is."""
        if self._plan is None:
            self.fields.update(fields)
        else:
            self._attributes.set_fields(fields, self.fields)

    def set_attribute(self, key: str, value: Any) -> None:
        """Set any other attribute. The span's own win, and so do those that a plugin sets in a hook."""
        if not key or value is None:
            return
        if type(key) is not str:
            key = str(sanitize(key))
        if self._plan is None:
            self.state.setdefault(PRESET, {})[key] = value
            return
        key, value = self.config.gate.of_the_application.one(key, value)
        if value is not None:
            is_in_a_hook = self.stage is STARTING or self.stage is ENDING
            (self._attributes.pending if is_in_a_hook else self._attributes.custom)[key] = value

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        """Set several attributes. A value of None is left out."""
        for key, value in attributes.items():
            self.set_attribute(key, value)

    def hand_down(self, attributes: Mapping[str, Any] = NOTHING, **notes: str | int) -> None:
        """Give this span and its later descendants attributes, or notes, also in other traces and processes."""
        if self._plan is None:
            return
        written: Mapping[str, Any] = {}
        if attributes and self.on:
            written = self.config.gate.of_the_application.all(attributes)
            self._attributes.pending.update(written)
        self._attributes.hand_down(written, notes)

    def mark_item(self) -> None:
        """Say that a stream has produced an item, where `stream` cannot be used."""
        if self._plan is not None:
            self.has_streamed = True
            if self.first_item_time is None:
                self.first_item_time = self.now()

    def when_abandoned(self, callback: Callable[[Any], None]) -> None:
        """Have `callback(span)` called just before a sweep or a shutdown ends the span. It may end the span itself."""
        if self._plan is not None:
            self.on_abandon = callback
