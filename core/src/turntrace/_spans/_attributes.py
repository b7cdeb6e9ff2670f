"""A span's attributes, and which of them wins."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._model import _labels
from .._privacy import sanitize
from .._runtime._plan import Plan
from .._warnings import report_misuse

NOTHING: Mapping[str, Any] = frozendict()
_NOT_FIELDS = ("parent", "outcome", "error")


@dataclass(slots=True)
class Heritage:
    """What a span passes on to its descendants. It is never changed, as most spans share their parent's."""

    attributes: Mapping[str, Any]
    notes: Mapping[str, Any]
    """For plugins; they are not written."""


NO_HERITAGE = Heritage(NOTHING, NOTHING)


class Attributes:
    """From the weakest to the strongest: `custom`, `sent`, `pending`."""

    __slots__ = ("_plan", "custom", "heritage", "labels", "pending", "sent")

    def __init__(self, plan: Plan, heritage: Heritage) -> None:
        self._plan = plan
        self.heritage = heritage
        self.labels = NOTHING
        """Only scopes and roots have them. They are no part of the heritage, which a carrier takes elsewhere."""
        self.custom: dict[str, Any] = {}
        """What the caller has set with `set_attribute`."""
        self.sent = NOTHING
        """The span's own that the SDK got at the start, when the sampler can see them."""
        self.pending: dict[str, Any] = {**plan.constants, **heritage.attributes}
        """The span's own that the SDK gets at the end."""

    def copy(self) -> Attributes:
        copied = Attributes(self._plan, self.heritage)
        copied.custom, copied.sent, copied.pending = dict(self.custom), self.sent, dict(self.pending)
        return copied

    def own(self) -> dict[str, Any]:
        return {**self.sent, **self.pending}

    def set_fields(self, given: Mapping[str, Any], fields: dict[str, Any]) -> None:
        """Write fields under their keys, and keep those that are no content in `fields`."""
        plan, pending = self._plan, self.pending
        for name, value in given.items():
            if value is None:
                continue
            keys = plan.keys.get(name)
            if keys is None:
                if name in plan.content:
                    self._set_content(name, value)
                    continue
                keys = self._keys_of_undeclared(name)
            if keys:
                value = fields[name] = sanitize(value)
                for key in keys:
                    pending[key] = value
        if plan.hands_down and plan.on:
            handed = {key: pending[key] for key in plan.hands_down if key in pending}
            self.heritage = Heritage({**self.heritage.attributes, **handed}, self.heritage.notes)

    def hand_down(self, attributes: Mapping[str, Any], notes: Mapping[str, Any]) -> None:
        old = self.heritage
        self.heritage = Heritage({**old.attributes, **attributes}, {**old.notes, **notes})

    def add_labels(self, labels: Mapping[str, str]) -> None:
        self.labels = _labels.merge(self.labels, labels)
        self.pending.update(_labels.as_attributes(self.labels))

    def drop_what_was_counted(self, swept: Mapping[str, Any]) -> None:
        """For a continuation: leave pending all its own attributes that a back end would not count a second time."""
        plan = self._plan
        kept = {key: value for key, value in self.own().items() if key not in plan.once_keys}
        for key, written in swept.items():
            if key in plan.content_keys and kept.get(key) is written:
                del kept[key]
            elif key in plan.additive_keys and _is_number(written) and _is_number(kept.get(key)):
                kept[key] -= written
                if kept[key] <= 0:
                    del kept[key]
        self.sent, self.pending = NOTHING, kept

    def _set_content(self, name: str, value: Any) -> None:
        plan = self._plan
        if not plan.on:
            return
        key, field = plan.content[name]
        if field.describe:
            self.pending.update(field.describe(value))
        if (text := plan.config.gate.content(key, value)) is not None:
            self.pending[key] = text

    def _keys_of_undeclared(self, name: str) -> tuple[str, ...]:
        rules = self._plan.rules
        if rules.fields is None and name not in _NOT_FIELDS:
            return (sanitize(f"{self._plan.name}.{name}"),)
        report_misuse(f"a {rules.name} span has no field {name!r}; use set_attribute() for other attributes")
        return ()


def _is_number(value: object) -> bool:
    return type(value) in (int, float)
