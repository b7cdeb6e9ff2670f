"""Most attributes recur from span to span, so each encoder works on one only once."""

from collections.abc import Callable

from ._records import Attribute

_MAX_ENTRIES = 4096
_MAX_BYTES = 512


class EncodedAttributes(dict[Attribute, bytes]):
    """`cache[attribute]` is its encoding. A hit runs no Python code, and only short encodings are kept."""

    def __init__(self, encode: Callable[[Attribute], bytes]) -> None:
        self._encode = encode

    def __missing__(self, attribute: Attribute) -> bytes:
        encoded = self._encode(attribute)
        if len(encoded) <= _MAX_BYTES:
            if len(self) >= _MAX_ENTRIES:
                self.clear()
            self[attribute] = encoded
        return encoded
