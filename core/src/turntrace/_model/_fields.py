"""The fields of a span type, and the attributes that they are written under."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, get_args, get_origin, get_type_hints, is_typeddict

OPERATION = "gen_ai.operation.name"


class Field:
    """The attribute keys that a field is written under. `NS.` stands for the namespace."""

    def __init__(
        self,
        *keys: str,
        genai: tuple[str, ...] | None = None,
        content: bool = False,
        describe: Callable[[Any], Mapping[str, Any]] | None = None,
        once: bool = False,
        additive: bool = False,
    ) -> None:
        self.keys = keys
        self.genai = keys if genai is None else genai
        """The keys for `conventions="genai"`, if they differ."""
        self.content = content
        """It is written only with `capture_content`."""
        self.describe = describe
        """Given a content field's value, returns attributes that hold no content. They are always written."""
        self.once = once
        """Back ends count the spans that have it, so a continuation leaves it out."""
        self.additive = additive
        """Back ends add it up, so a continuation has only what was added since the sweep."""


def fields_of(declaration: type | None) -> dict[str, Field]:
    """The fields of a `TypedDict`, by name."""
    hints = get_type_hints(declaration, include_extras=True) if declaration else {}
    return {name: _field_of(hint) for name, hint in hints.items()}


def _field_of(hint: Any) -> Field:
    """A `Field` counts wherever it stands: under `NotRequired`, in a union or a list, or behind an alias."""
    parts = [hint]
    for part in parts:
        inner = [*get_args(part), get_origin(part), getattr(part, "__value__", None)]
        if is_typeddict(part):
            with suppress(NameError):  # another library's, which names types that only a checker sees
                inner += get_type_hints(part, include_extras=True).values()
        parts += [each for each in inner if each not in parts]
    found = [part for part in parts if isinstance(part, Field)]
    content = [field for field in found if field.content]
    return next(iter(content or found), Field())
