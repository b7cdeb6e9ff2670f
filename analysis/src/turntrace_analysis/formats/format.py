"""What a format declares, and what formats have in common."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from turntrace_export.otlp import LogRecord, Record

Document = dict[str, Any]
STATUS_CODES = {"OK": 1, "ERROR": 2}
SPAN_KINDS = {"INTERNAL": 1, "SERVER": 2, "CLIENT": 3, "PRODUCER": 4, "CONSUMER": 5}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Format(NamedTuple):
    """A document is one JSON object, at the top of a file or in an array there."""

    name: str
    fits: Callable[[Document], bool]
    read: Callable[[Document], Iterable[Record | LogRecord]]
    """Raises `msgspec.ValidationError`, which names the field, if the document is not what it seemed."""


def nanos_of(moment: datetime | None) -> int:
    """A time without a zone is in UTC."""
    if moment is None:
        return 0
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
