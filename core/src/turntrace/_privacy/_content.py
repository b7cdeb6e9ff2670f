"""Capturing prompts, arguments and results: copied, redacted, and cut to size."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from .._warnings import report_plugin_failure, reraise_interruption
from ._values import CutContent, Gated, JsonCopier, sanitize_text, to_json

Redactors = Sequence[tuple[str, Callable[[str, Any], Any]]]
"""Each plugin's name, and its `turntrace_redact` hook."""


def capture(key: str, value: Any, redactors: Redactors, limit: int, *, quote_text: bool) -> Gated | None:
    """The value as JSON, or None if it could not be redacted. Without `quote_text`, plain text stays plain."""
    parsed = _parse(value)
    copier = JsonCopier()
    copy = copier.copy(value if parsed is None else parsed)
    has_cut = copier.has_cut
    for plugin, redact in redactors:
        try:
            redacted = redact(key, copy)
        except Exception as error:
            report_plugin_failure(plugin, error)
            return None
        copy = JsonCopier().copy(copy if redacted is None else redacted)

    # JSON keeps its own spelling, except behind a redactor: a repeated key could hide a value from it.
    if parsed is not None and not redactors and len(value) <= limit and copy == parsed:
        return Gated(sanitize_text(value, limit))
    if type(copy) is str and not quote_text:
        text, is_too_long = sanitize_text(copy, limit), len(copy) > limit
    else:
        text, is_too_long = to_json(copy, limit)
    return CutContent(text) if has_cut or is_too_long else Gated(text)


def _parse(value: Any) -> Any:
    """The object or array that a text holds as JSON, if it does."""
    if not isinstance(value, str) or not value.startswith(("{", "[")):
        return None
    try:
        return json.loads(value)
    except (ValueError, RecursionError) as error:
        reraise_interruption(error)
        return None
