"""Values that repeat from span to span. Each is written into the page once, and named by its place in a table."""

from collections.abc import Hashable, Mapping
from typing import Any

import msgspec
from turntrace_export.otlp import Resource, plain

from turntrace_cli.reports.content import CUT_KEY, Message, Part, separate

MAX_VALUE_CHARS = 100_000


class Table[T: Hashable]:
    def __init__(self) -> None:
        self._places: dict[T, int] = {}

    def place(self, value: T) -> int:
        return self._places.setdefault(value, len(self._places))

    def values(self) -> list[T]:
        return list(self._places)


def limited(text: str) -> str:
    if len(text) > MAX_VALUE_CHARS:
        return f"{text[:MAX_VALUE_CHARS]}… ({len(text) - MAX_VALUE_CHARS:,} more characters)"
    return text


class Tables:
    def __init__(self) -> None:
        self._pairs: Table[tuple[str, str]] = Table()
        self._messages: Table[Message] = Table()  # each request repeats the conversation so far
        self._resources: Table[tuple[int, ...]] = Table()
        self._resources_by_identity: dict[int, int] = {}

    def pair(self, key: str, value: object) -> int:
        text = str(value) if type(value) in (str, int, float) else msgspec.json.encode(value).decode()
        return self._pairs.place((key, limited(text)))

    def pairs(self, attributes: Mapping[str, Any]) -> list[int]:
        return [self.pair(key, value) for key, value in attributes.items()]

    def attributes(self, attributes: Mapping[str, Any], prefix: str = "") -> tuple[list[int], list[dict[str, Any]]]:
        """The places of the short ones, and a `Content` of page/data.js for each of the others."""
        facts, content = separate(attributes)
        cut = facts.get(CUT_KEY)
        blocks = [
            {
                "key": prefix + key,
                "messages": list(map(self._message, messages)),
                "cut": isinstance(cut, list) and key in cut,
            }
            for key, messages in content.items()
        ]
        return self.pairs(facts), blocks

    def _message(self, message: Message) -> int:
        parts = tuple(Part(limited(label), limited(text)) for label, text in message.parts)
        return self._messages.place(Message(limited(message.role), parts))

    def resource(self, resource: Resource | None) -> int:
        known = self._resources_by_identity
        if id(resource) not in known:
            pairs = self.pairs(plain(resource.attributes if resource else None))
            known[id(resource)] = self._resources.place(tuple(pairs))
        return known[id(resource)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "pairs": self._pairs.values(),
            "messages": self._messages.values(),
            "resources": self._resources.values(),
        }
