"""The many ways in which producers spell ids and enums, and the one way in which we write them."""

import re
lazy import base64
lazy import hashlib

from ._records import LogRecord, Record

_HEX = re.compile(r"[0-9a-f]*")
_KINDS = ("UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER")
_CODES = ("UNSET", "OK", "ERROR")
_SEVERITIES = (
    "UNSPECIFIED",
    *(level + step for level in ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL") for step in ("", "2", "3", "4")),
)


def hex_id(text: str | None, digits: int) -> str:
    """An id in lower-case hex, from hex in either case or from base64. An absent or all-zero id is empty."""
    if not text:
        return ""
    if len(text) != digits:
        if text.endswith("="):
            try:
                text = base64.b64decode(text.replace("-", "+").replace("_", "/")).hex()
            except ValueError:
                return text
        text = text.removeprefix("0x").zfill(digits)  # Tempo and Jaeger leave out leading zeros
    return text.lower() if text[0] != "0" or text.strip("0") else ""


def normalize(record: Record | LogRecord) -> None:
    """Spell a decoded record as the encoders need it: ids in hex of the full length, and enums as numbers."""
    record.trace_id, record.span_id = _valid_id(record.trace_id, 32), _valid_id(record.span_id, 16)
    if isinstance(record, LogRecord):
        record.severity_number = _enum(record.severity_number, _SEVERITIES)
        return
    record.parent_span_id = _valid_id(record.parent_span_id, 16) or None
    record.kind = _enum(record.kind, _KINDS)
    if record.status:
        record.status.code = _enum(record.status.code, _CODES)
    for link in record.links or ():
        link.trace_id, link.span_id = _valid_id(link.trace_id, 32), _valid_id(link.span_id, 16)


def _valid_id(text: str | None, digits: int) -> str:
    text = hex_id(text, digits)
    if not text or (len(text) == digits and _HEX.fullmatch(text)):
        return text
    # Some exports have ids such as UUIDs. The same text always gets the same id, so the tree stays whole.
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:digits]


def _enum(value: int | str | None, names: tuple[str, ...]) -> int | None:
    """The number of `2`, `"2"`, `"SERVER"` or `"SPAN_KIND_SERVER"`. What is unknown counts as not set."""
    if isinstance(value, str):
        word = value.upper().rpartition("_")[2]
        value = names.index(word) if word in names else int(word) if word.isdecimal() else None
    return value if value and 0 < value < len(names) else None
