"""What a span type and its fields come to under one configuration."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any, get_args, get_origin, get_type_hints, is_typeddict

if TYPE_CHECKING:
    from .._setup._config import Config
    from ._types import SpanType


class Field:
    """The attribute keys that a field is written under. `NS.` stands for the namespace.

    `genai` gives other keys for `conventions="genai"`. A `content` field is written only with `capture_content`.
    """

    def __init__(
        self,
        *keys: str,
        genai: tuple[str, ...] | None = None,
        content: bool = False,
        once: bool = False,
        additive: bool = False,
    ) -> None:
        self.once, self.additive = once, additive
        self.keys = keys
        self.genai = keys if genai is None else genai
        self.content = content


def _field_of(hint: Any) -> Field:
    """A mark counts wherever it stands: under `NotRequired`, in a union or a list, behind an alias."""
    parts = [hint]
    for part in parts:
        inner = [*get_args(part), get_origin(part), getattr(part, "__value__", None)]
        if is_typeddict(part):
            with suppress(NameError):  # another library's, which names types that only a checker sees
                inner += get_type_hints(part, include_extras=True).values()
        parts += [each for each in inner if each not in parts]
    marks = [part for part in parts if isinstance(part, Field)]
    return next((mark for mark in marks if mark.content), marks[0] if marks else Field())


class Plan:
    """All about a type that depends only on the configuration, worked out once."""

    def __init__(self, span_type: SpanType, config: Config) -> None:
        def expand(*texts: str) -> tuple[str, ...]:
            return tuple(config.namespace + text[2:] if text.startswith("NS.") else text for text in texts)

        self.config = config
        self.on = config.is_on(span_type)
        self.classic = config.settings["conventions"] == "classic"
        self.name = f"{config.namespace}.{span_type.name}"
        self.hands_down = expand(*span_type.hands_down)
        ttl = span_type.ttl_seconds
        self.ttl_seconds = config.settings.get(ttl, config.settings["ttl_seconds"]) if isinstance(ttl, str) else ttl

        self.constants: dict[str, str | bool] = {"turntrace.type": span_type.name}
        if span_type.operation:
            self.constants["gen_ai.operation.name"] = span_type.operation
        if span_type.scope and span_type.operation != "invoke_agent":
            self.constants["turntrace.scope"] = True  # tells readers that late children are no fault
        self.in_conversation = span_type.operation in ("chat", "invoke_agent")
        self.owner = config.owners.get(span_type.name, span_type.name)
        self.at_end = (*([(self.owner, span_type.conclude)] if span_type.conclude else ()), *config.hooks.span_end)

        self.keys: dict[str, tuple[str, ...]] = {}
        self.content_keys: dict[str, str] = {}
        for name, hint in (get_type_hints(span_type.fields, include_extras=True) if span_type.fields else {}).items():
            field = _field_of(hint)
            keys = expand(*(field.keys if self.classic else field.genai)) or (f"{self.name}.{name}",)
            if field.content:
                self.content_keys[name] = keys[0]
            else:
                self.keys[name] = keys
