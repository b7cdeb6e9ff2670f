"""A tool's arguments as a keyed hash, which tells a repeated call from a new one and reveals nothing else."""

import json
import os
from typing import Any
lazy import hashlib

_MAX_CHARS = 16_384
_SCALARS = (int, float, bool, type(None))
_key = os.urandom(32)  # never written, so that nobody can test a guess against a fingerprint


def fingerprint(arguments: Any) -> dict[str, str]:
    """The attribute for text or plain JSON up to the size limit. Other values could run the application's code."""
    if not _is_small_and_plain(arguments):
        return {}
    text = arguments if type(arguments) is str else json.dumps(arguments, sort_keys=True)
    digest = hashlib.blake2b(text.encode("utf-8", "surrogatepass"), key=_key, digest_size=8)
    return {"turntrace.fingerprint": digest.hexdigest()}


def _is_small_and_plain(arguments: Any) -> bool:
    room, waiting = _MAX_CHARS, [(arguments, 0)]
    while waiting:
        value, depth = waiting.pop()
        kind = type(value)
        room -= len(value) if kind in (str, dict, list) else 1
        if room < 0 or depth > 32:
            return False
        if kind is dict and all(type(key) is str for key in value):
            waiting += [(part, depth + 1) for item in value.items() for part in item]
        elif kind is list:
            waiting += [(item, depth + 1) for item in value]
        elif (kind is not str and kind not in _SCALARS) or (kind is int and value.bit_length() > 128):
            return False
    return True


def _change_key() -> None:
    global _key
    _key = os.urandom(32)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_change_key)
