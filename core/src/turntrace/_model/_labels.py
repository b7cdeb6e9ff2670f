"""Labels: the user's own words for a turn, such as who asked and in which release."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
lazy from urllib.parse import unquote

from .._context import LABELS
from .._privacy import sanitize
from .._warnings import warn_once

PREFIX = "turntrace.label."
MAX_LABELS = 32
_MAX_KEY_CHARS = 64
_MAX_VALUE_CHARS = 256


@dataclass(slots=True)
class LabelBlock:
    """The labels that are in force inside one `with label(…)`."""

    labels: Mapping[str, str]
    is_open: bool = True


@dataclass(frozen=True)
class ThreadLabels:
    """A thread may go on to serve others, so it keeps the labels that it started under only while their block runs."""

    block: LabelBlock


def block_in(context: Mapping[str, Any]) -> LabelBlock | None:
    found: LabelBlock | ThreadLabels | None = context.get(LABELS)
    if isinstance(found, ThreadLabels):
        return found.block if found.block.is_open else None
    return found


def as_labels(given: Mapping[Any, Any]) -> dict[str, str]:
    """Any mapping as texts of a bounded size. A value of None is left out."""
    return {
        _as_text(key, _MAX_KEY_CHARS): _as_text(value, _MAX_VALUE_CHARS)
        for key, value in given.items()
        if value is not None
    }


def merge(weaker: Mapping[str, str], stronger: Mapping[str, str]) -> dict[str, str]:
    merged = {**weaker, **stronger}
    if len(merged) > MAX_LABELS:
        warn_once("labels", f"turntrace: a turn keeps only its first {MAX_LABELS} labels")
        return dict(list(merged.items())[:MAX_LABELS])
    return merged


def as_attributes(labels: Mapping[str, str]) -> dict[str, str]:
    attributes = {PREFIX + key: value for key, value in labels.items()}
    if "user" in labels:
        attributes["user.id"] = labels["user"]
    return attributes


def parse_setting(value: Any) -> dict[str, str]:
    """A mapping, or `KEY=VALUE,KEY=VALUE` with percent-encoding, as in OTEL_RESOURCE_ATTRIBUTES."""
    if isinstance(value, str):
        pairs = [item.partition("=") for item in value.split(",") if item.strip()]
        if all(key.strip() and equals for key, equals, _ in pairs):
            value = {unquote(key.strip()): unquote(text.strip()) for key, _, text in pairs}
    if not isinstance(value, Mapping):
        raise ValueError("expected KEY=VALUE pairs, such as release=42,env=prod; write a comma in a value as %2C")
    if len(value) > MAX_LABELS:
        raise ValueError(f"expected at most {MAX_LABELS} labels")
    return as_labels(value)


def _as_text(value: Any, limit: int) -> str:
    text = str(sanitize(value))
    return text if len(text) <= limit else text[: limit - 1] + "…"
