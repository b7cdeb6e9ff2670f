"""Which turns a question is about: keys, their values, and the terms that users write."""

import json
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

from turntrace_export.otlp import plain

from turntrace_analysis.errors import InputError
from turntrace_analysis.measures import words
from turntrace_analysis.spans import SCOPES, Span
from turntrace_analysis.suggestions import did_you_mean
from turntrace_analysis.turn import Turn

BUILT_IN_KEYS = ("session", "agent", "outcome", "day", "hour", "model", "tool")
OUTCOMES = ("completed", "failed", "cancelled", "aborted", "denied", "paused", "running", "lost")
TIME_FORMATS = {"day": "%Y-%m-%d", "hour": "%Y-%m-%dT%H"}
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DAYS_AGO = {"today": 0, "yesterday": 1}

When = str | datetime | date | timedelta


def values_of(turn: Turn, key: str) -> tuple[str, ...]:
    """What a turn has for a key: nothing, one value or, as for `model` and `tool`, several."""
    if key in BUILT_IN_KEYS:
        return tuple(dict.fromkeys(filter(None, _built_in_values(turn, key))))
    if key in turn.labels:
        return (turn.labels[key],)
    value = _user_of(turn) if key == "user" else _attributes_of(turn).get(key)
    values = value if isinstance(value, list) else [value]
    return tuple(dict.fromkeys(_as_text(each) for each in values if each is not None))


def _built_in_values(turn: Turn, key: str) -> list[str | None]:
    match key:
        case "session":
            return [turn.session_id]
        case "outcome":
            return [turn.root.outcome]
        case "agent":
            return [span.name for span in turn.spans if span.type in SCOPES]
        case "model":
            return [span.call.model for span in turn.spans if span.call]
        case "tool":
            return [span.name for span in turn.spans if span.type == "tool"]
    try:
        return [datetime.fromtimestamp(turn.root.start // 10**9).strftime(TIME_FORMATS[key])]
    except ValueError, OverflowError, OSError:
        return []


def _user_of(turn: Turn) -> object:
    """An app that is traced already names the user on its request's span, above the turn."""
    span: Span | None = turn.root
    while span is not None:
        attributes = span.attributes
        if (user := attributes.get("user.id", attributes.get("enduser.id"))) is not None:
            return user
        span = span.parent
    return _attributes_of(turn).get("user.id")


def attribute_keys(turn: Turn) -> list[str]:
    return [key for key in _attributes_of(turn) if not key.startswith("turntrace.label.")]


def _attributes_of(turn: Turn) -> dict[str, object]:
    resource = turn.root.record.resource
    return plain(resource.attributes if resource else None) | turn.root.attributes


def _as_text(value: object) -> str:
    return json.dumps(value) if isinstance(value, bool) else str(value)


def has_failure(turn: Turn) -> bool:
    """Whether something in the turn failed or was lost."""
    return any(span.outcome in ("failed", "lost") for span in turn.spans)


class Term(NamedTuple):
    key: str
    value: str
    is_negated: bool = False

    @classmethod
    def parse(cls, text: str) -> Term:
        """From `KEY=VALUE` or `KEY!=VALUE`."""
        key, equals, value = text.partition("=")
        if not equals or not key.rstrip("!").strip():
            meant = re.sub(r"\s*[: ]\s*", "=", text.strip(), count=1)
            hint = f" Did you mean {meant}?" if not equals and "=" in meant else ""
            raise InputError(f"{text!r} is neither KEY=VALUE nor KEY!=VALUE.{hint}")
        if key.endswith(("<", ">", "~")):
            raise InputError(f"{text!r} cannot be used: the only comparisons are = and !=.")
        return cls.checked(key.removesuffix("!").strip(), value, key.endswith("!"))

    @classmethod
    def checked(cls, key: str, value: str, is_negated: bool = False) -> Term:
        if key == "outcome" and value not in OUTCOMES:
            raise InputError(f"{value!r} is not an outcome. {did_you_mean(value, OUTCOMES, 'outcomes')}")
        if key in TIME_FORMATS:
            value = _period(key, value)
        return cls(key, value, is_negated)

    def matches(self, turn: Turn) -> bool:
        return (self.value in values_of(turn, self.key)) != self.is_negated

    def __str__(self) -> str:
        return f"{self.key}{'!=' if self.is_negated else '='}{self.value}"


def _period(key: str, text: str) -> str:
    if key == "day" and text in _DAYS_AGO:
        return str(date.today() - timedelta(_DAYS_AGO[text]))
    try:
        return datetime.strptime(text.replace(" ", "T"), TIME_FORMATS[key]).strftime(TIME_FORMATS[key])
    except ValueError:
        example = datetime.now().strftime(TIME_FORMATS[key])
        raise InputError(f"{key}={text} cannot be used. Write it as in {key}={example}.") from None


def parse_time(when: When) -> int:
    """Unix nanoseconds. A date or a time without an offset is local."""
    if isinstance(when, timedelta):
        return time.time_ns() - round(when.total_seconds() * 1e9)
    if isinstance(when, date):
        when = when.isoformat()
    text = str(when).strip()
    if text in _DAYS_AGO:
        text = _period("day", text)
    if age := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text):
        return time.time_ns() - round(float(age[1]) * _UNIT_SECONDS[age[2]] * 1e9)
    try:
        return round(datetime.fromisoformat(text).timestamp() * 1e6) * 1000
    except ValueError, OverflowError, OSError:
        problem = f"{text!r} is neither an age such as 90m, 12h or 7d, nor a date such as 2026-03-01."
        raise InputError(problem + _time_that_was_meant(text)) from None


def _time_that_was_meant(text: str) -> str:
    if age := re.fullmatch(r"-?(\d+(?:\.\d+)?) ?(?!mo|ms)([smhdw])[a-z]*(?: ago)?", text.lower()):
        return f" Did you mean {age[1]}{age[2]}?"
    if day := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text):
        meant = f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}"
        return " There is no such day." if meant == text else f" Did you mean {meant}?"
    return f" {did_you_mean(text, _DAYS_AGO)}".rstrip()


@dataclass(frozen=True)
class Filter:
    """A turn is wanted if it passes every part."""

    terms: tuple[Term, ...] = ()
    since: int | None = None
    """Unix nanoseconds. The turn started then or later."""
    until: int | None = None
    """The turn started before then."""
    session: str | None = None
    trace: str | None = None
    """A trace id, or its beginning."""
    failed: bool = False

    @classmethod
    def of(
        cls,
        where: Mapping[str, object] | Iterable[str] | None = None,
        since: When | None = None,
        until: When | None = None,
        session: str | None = None,
        trace: str | None = None,
        failed: bool = False,
    ) -> Filter:
        """From what users write. `where` maps keys to values, or lists terms such as `user!=ann`."""
        if isinstance(where, Mapping):
            terms = [Term.checked(key, _as_text(value)) for key, value in where.items()]
        else:
            terms = [Term.parse(text) for text in ([where] if isinstance(where, str) else where or ())]
        if trace == "":  # as from a shell variable that is not set; it is the beginning of every id
            raise InputError("The trace id is empty. `turntrace list` lists the turns with their ids.")
        start, end = (None if when is None else parse_time(when) for when in (since, until))
        if start is not None and end is not None and start >= end:
            raise InputError(f"No time is both since {since} and until {until}. Did you mean them the other way round?")
        return cls(tuple(terms), start, end, session, trace and trace.lower(), failed)

    @property
    def keys(self) -> list[str]:
        return [term.key for term in self.terms]

    def matches(self, turn: Turn) -> bool:
        start = turn.root.start
        if (self.since is not None and start < self.since) or (self.until is not None and start >= self.until):
            return False
        if self.trace is not None and not turn.trace_id.startswith(self.trace):
            return False
        if self.session is not None and turn.session_id != self.session:
            return False
        for term in self.terms:
            if not term.matches(turn):
                return False
        return not self.failed or has_failure(turn)

    def __str__(self) -> str:
        """What follows "No turn has"."""
        parts = [str(term) for term in self.terms]
        if self.session is not None:
            parts.append(f"session {self.session}")
        if self.trace is not None:
            parts.append(f"trace {self.trace}")
        if self.since is not None:
            parts.append(f"a start since {words.moment(self.since)}")
        if self.until is not None:
            parts.append(f"a start before {words.moment(self.until)}")
        if self.failed:
            parts.append("a failure")
        return " and ".join(parts)


EVERY_TURN = Filter()
