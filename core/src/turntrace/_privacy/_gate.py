"""The privacy gate: what content and error text may leave the process."""

import functools
import json
import re
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from .._setting import Setting
from .._warnings import report_failure
from ._screen import screen
from ._values import as_json, mend, mend_text, plain

SETTINGS = [
    Setting("capture_content", False, Setting.switch),
    Setting("content_max_chars", 65536, Setting.positive),
    Setting("error_text", "scrubbed", Setting.one_of("scrubbed", "full", "none")),
]
_MAX_ERROR_CHARS = 1024
_MAX_STACK_CHARS = 16384
_QUOTES = "'\"`‘’“”«»"  # noqa: RUF001


@functools.cache
def _credentials() -> re.Pattern[str]:
    # Where a pattern has a group, it is the label that says what was removed.
    return re.compile(
        r"""(?x)
          ((?i:\bbearer|authorization["']?\s{0,3}[:=]\s{0,3}["']?(?:basic|bearer|digest|token))\s{1,3})[^\s"',;]+
        | (://)[^\s/:@]{0,256}:[^\s/]{1,512}(?=@)
        | (://)[^\s/:@]{16,256}(?=@)
        | ((?i:api[_ -]?key|[_?&-]key|secret|token|passw(?:or)?d|pwd|authorization|cookie|credentials?|sig(?:nature)?)
           \\?["']?\s{0,3}[:=]\s{0,3})(?:\\?"[^"]*"?|'[^']*'?|[^\s"',;&]+)
        | -----BEGIN[A-Z\ ]{0,40}PRIVATE\ KEY[\s\S]*
        | (?<![A-Za-z0-9])(?:
              (?:sk|pk|rk|xai|pplx|glpat|pypi|xox[a-z]|xapp)-[\w*-]{8,}
            | (?:[srp]k_(?:live|test)|gh[pousr]|github_pat|hf|gsk|r8|npm|lsv2|whsec)_\w{10,}
            | (?:AKIA|ASIA)[A-Z0-9]{12,} | AIza[\w-]{20,} | ya29\.[\w.-]{10,} | eyJ[\w-]{8,}\.[\w.-]{8,}
          )"""
    )


def _without_credentials(text: str, limit: int) -> str:
    # Read past the limit, so that a key which lies across it is still known by its shape.
    text = _credentials().sub(lambda found: f"{found[found.lastindex] if found.lastindex else ''}…", text[: limit * 4])
    return mend_text(text, limit)


def _without_quoted(text: str) -> str:
    places = [place for quote in _QUOTES for place in (text.find(quote), text.rfind(quote)) if place >= 0]
    if not places:
        return text
    first, last = min(places), max(places)
    if first < last:
        return f"{text[: first + 1]}…{text[last:]}"
    is_apostrophe = re.fullmatch(r"\w.(?:s|t|d|m|re|ve|ll)\b.*", text[max(first - 1, 0) : first + 4], re.DOTALL)
    return text if is_apostrophe else f"{text[: first + 1]}…"  # a quotation that was cut short


class _Passed(str):
    """Content that has been through the gate, and meets it again on the way out."""


class Gate:
    """Each method returns what may be written, or None."""

    mend = staticmethod(mend)

    def __init__(self, settings: Mapping[str, Any], redactors: Sequence[tuple[str, Callable[[str, Any], Any]]]) -> None:
        self.capture_content: bool = settings["capture_content"]
        self._limit = int(min(settings["content_max_chars"], 2**31))
        self._redactors = redactors
        self._error_text = settings["error_text"]
        self.keeps_detail: bool = self._error_text == "full" or (self._error_text != "none" and self.capture_content)

    def attributes(self, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
        """Anyone's attributes, judged by their keys."""
        return screen(self, attributes)

    def content(self, key: str, value: Any, *, quoted: bool = True) -> str | None:
        """Prompts, arguments and results, as JSON. Unless `quoted`, plain text stays plain."""
        if type(value) is _Passed:
            return value
        if not self.capture_content:
            return None
        if isinstance(value, str) and value.startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        value = plain(value)
        for plugin, redact in self._redactors:
            try:
                redacted = redact(key, value)
            except Exception as error:
                report_failure(f"plugin {plugin!r}", error)
                return None  # what could not be redacted is not written
            value = plain(value if redacted is None else redacted)
        return _Passed(
            mend_text(value, self._limit) if type(value) is str and not quoted else as_json(value, self._limit)
        )

    def own_attributes(self, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
        """What the app or a plugin set on a span of ours with `set_attribute`. The values are sanitized already."""
        return attributes

    def error(self, error: BaseException | str | None) -> dict[str, Any]:
        """The attributes of a failure."""
        kind = type(error)
        name = kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"
        attributes = {"error.type": mend(name) if isinstance(error, BaseException) else "_OTHER"}
        try:
            if error is not None and (message := self.error_text(str(error))):
                attributes["exception.message"] = message
            if isinstance(error, BaseException) and self.keeps_detail:
                attributes["exception.stacktrace"] = (
                    self.stack_trace("".join(traceback.format_exception(error, limit=-30))) or ""
                )
        except Exception:  # an exception that cannot be printed still has a type
            pass
        return attributes

    def error_text(self, text: str) -> str | None:
        if self._error_text == "none":
            return None
        return _without_credentials(text if self.keeps_detail else _without_quoted(text), _MAX_ERROR_CHARS)

    def stack_trace(self, text: str) -> str | None:
        return _without_credentials(text, _MAX_STACK_CHARS) if self.keeps_detail else None
