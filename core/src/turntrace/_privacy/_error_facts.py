"""Facts about an exception that say why it happened, and hold no content."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .._warnings import reraise_interruption
from ._error_words import is_generated, traceback_entries
from ._values import sanitize

_MAX_CAUSES = 10
_CODE = r"[A-Za-z][A-Za-z_.-]{0,62}\d{0,4}|[0-9A-Z]{5}|-?\d{1,6}"  # `rate_limit_exceeded`, `23505`, `-32602`

# Where libraries keep each fact, best first: a path of attributes or dictionary keys from the exception.
_STATUS_PATHS = ("status_code", "response.status_code", "response.ResponseMetadata.HTTPStatusCode", "status")
_CODE_PATHS = (
    "sqlstate",
    "pgcode",
    "sqlite_errorname",
    "response.Error.Code",
    "body.code",
    "body.error.code",
    "body.error.type",
    "body.type",
    "error.code",
    "__dict__.status",
    "__dict__.code",  # not the property, which some libraries have deprecated, and which would warn
)


def type_name(error: BaseException) -> str:
    kind = type(error)
    name = kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"
    return str(sanitize(name))


def first_of_group(error: BaseException) -> BaseException:
    """A task group only says that something in it failed. The first failure says why."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def facts(error: BaseException) -> dict[str, Any]:
    causes = _with_causes(error)
    status = next((int(found) for found in _values(causes, *_STATUS_PATHS, "__dict__.code") if _is_status(found)), None)
    exit_code = next((found for found in _values(causes, "returncode", "exit_code") if type(found) is int), None)
    attributes = {
        "http.response.status_code": status,
        "turntrace.error.code": _code(causes, status),
        "process.exit.code": exit_code,
        **_errno(causes),
        **_place(error),
    }
    return {key: sanitize(value) for key, value in attributes.items() if value is not None}


def _with_causes(error: BaseException) -> list[BaseException]:
    """The exception and those that it wraps, outermost first. One that was merely being handled is no cause."""
    causes = [error]
    while len(causes) < _MAX_CAUSES:
        last = causes[-1]
        wrapped = last.__cause__ or next((each for each in last.args if isinstance(each, BaseException)), None)
        if wrapped is None:
            break
        causes.append(first_of_group(wrapped))
    return causes


def _values(causes: list[BaseException], *paths: str) -> Iterator[Any]:
    for path in paths:
        for error in causes:
            value: Any = error
            try:
                for name in path.split("."):
                    value = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
            except Exception as failure:  # a property may raise
                reraise_interruption(failure)
            else:
                yield value


def _is_status(value: object) -> bool:
    return isinstance(value, int) and 300 <= value < 600


def _code(causes: list[BaseException], status: int | None) -> str | None:
    candidates = list(_values(causes, *_CODE_PATHS))
    for error in causes:
        # Pydantic lists its findings, each with a code such as `missing`.
        if type(error).__module__.startswith("pydantic") and callable(findings := getattr(error, "errors", None)):
            candidates += [finding["type"] for finding in findings()[:1]]
    for candidate in candidates:
        if type(candidate) in (str, int) and str(candidate) != str(status) and re.fullmatch(_CODE, str(candidate)):
            return str(candidate)
    return None


def _errno(causes: list[BaseException]) -> dict[str, Any]:
    for error in reversed(causes):
        if not isinstance(error, OSError) or not isinstance(error.errno, int) or not -1000 < error.errno < 100_000:
            continue
        number = int(error.errno)
        # The resolver and OpenSSL number their errors in their own ways, which the system's texts would misname.
        is_the_systems = number > 0 and type(error).__module__ not in ("socket", "ssl")
        return {
            "turntrace.error.errno": number,
            "turntrace.error.reason": os.strerror(number) if is_the_systems else None,
        }
    return {}


def _place(error: BaseException) -> dict[str, Any]:
    for entry in reversed(traceback_entries(error)):
        code = entry.tb_frame.f_code
        if not is_generated(code):
            return {
                "code.file.path": code.co_filename,
                "code.line.number": entry.tb_lineno,
                "code.function.name": code.co_qualname,
            }
    return {}
