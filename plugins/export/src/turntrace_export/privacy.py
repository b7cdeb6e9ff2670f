"""The privacy gate for spans and log records that another process has sent."""

import os
from typing import Any

import turntrace

from ._screening import OUR_SCOPE, Attributes, Screening
from .otlp import Attribute, LogRecord, Record, Resource, Scope, Value, plain

__all__ = ["RecordScreen"]


class RecordScreen:
    """Follows this process's settings, such as `TURNTRACE_ALLOW_ATTRIBUTES`. `capture_content` adds to them."""

    def __init__(self, *, capture_content: bool = False) -> None:
        config = turntrace.Setup(_mention, capture_content=capture_content or None).config
        self._gate, self._screening = config.gate, Screening(config)
        pairs = os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "").split(",")
        self._users_resource_keys = {pair.partition("=")[0].strip() for pair in pairs}

    def mention_withheld(self) -> None:
        self._gate.mention_withheld()

    def screen(self, spans: list[Record], logs: list[LogRecord]) -> None:
        """Change the records, and the resources and scopes that they share, in place."""
        for span in spans:
            self._span(span)
        for log in logs:
            self._log(log)
        records: list[Record | LogRecord] = [*spans, *logs]
        for resource in {id(each.resource): each.resource for each in records if each.resource}.values():
            self._resource(resource)
        for scope in {id(each.scope): each.scope for each in records if each.scope}.values():
            self._scope(scope)

    def _span(self, span: Record) -> None:
        screening, given = self._screening, plain(span.attributes)
        ours = _is_ours(span) and "log.bridge" not in given  # a bridged span carries a library's log record
        screened = self._our_attributes(given) if ours else screening.attributes(given, ours=False)
        span.name = screening.span_name(span.name, given, ours=ours)
        span.attributes = _replaced(span.attributes, given, screened)
        for event in span.events or ():
            of_event = plain(event.attributes)
            event.name, screened_event = screening.event(event.name, of_event, ours=ours)
            event.attributes = _replaced(event.attributes, of_event, screened_event)
        for link in span.links or ():
            link.attributes = self._attributes(link.attributes, ours=ours)
        if span.status:
            events = [plain(event.attributes) for event in span.events or ()]
            span.status.message = screening.status_message(span.status.message, screened, events, ours=ours)

    def _our_attributes(self, given: Attributes) -> Attributes:
        """The sender has gated these already, but its settings may let more through than ours do."""
        gate = self._gate
        screened = dict(self._screening.attributes(given, ours=True))
        content_keys = given.get("turntrace.content.keys")
        if isinstance(content_keys, list) and not gate.capture_content:
            screened.update({key: gate.WITHHELD for key in content_keys if isinstance(key, str) and key in screened})
        message = given.get("exception.message")
        if isinstance(message, str) and screened.get("exception.message") == gate.WITHHELD:
            if given.get("error.type") == "_OTHER":
                screened["exception.message"] = gate.errors.own_text(message)
            elif "code.line.number" in given and "exception.stacktrace" not in given:
                # A whole message always comes with its stack trace, so these are only its author's words.
                screened["exception.message"] = self._screening.word(message)
        return screened

    def _log(self, log: LogRecord) -> None:
        screening, given = self._screening, plain(log.attributes)
        screened = self._our_attributes(given) if _is_ours(log) else screening.attributes(given, ours=False)
        if log.body is not None:
            body = screening.log_body(log.body.plain(), log.event_name or given.get("event.name"))
            log.body = None if body is None else Value.of(body)
        log.attributes = _replaced(log.attributes, given, screened)
        log.event_name = log.event_name and screening.word(log.event_name)
        log.severity_text = log.severity_text and screening.word(log.severity_text)

    def _resource(self, resource: Resource) -> None:
        given = plain(resource.attributes)
        is_from_our_provider = "turntrace.format" in given
        users = {key: given[key] for key in given if is_from_our_provider or key in self._users_resource_keys}
        others = {key: given[key] for key in given if key not in users}
        screened = {**self._screening.attributes(others, ours=False), **self._screening.attributes(users, ours=True)}
        resource.attributes = _replaced(resource.attributes, given, screened)
        resource.schema_url = resource.schema_url and self._screening.word(resource.schema_url)

    def _scope(self, scope: Scope) -> None:
        scope.attributes = self._attributes(scope.attributes, ours=False)
        scope.name = scope.name and self._screening.word(scope.name)
        scope.version = scope.version and self._screening.word(scope.version)
        scope.schema_url = scope.schema_url and self._screening.word(scope.schema_url)

    def _attributes(self, attributes: list[Attribute] | None, *, ours: bool) -> list[Attribute] | None:
        given = plain(attributes)
        return _replaced(attributes, given, self._screening.attributes(given, ours=ours))


def _mention(problem: str) -> None:
    turntrace.warn_once(problem, f"turntrace: {problem}")


def _is_ours(record: Record | LogRecord) -> bool:
    return record.scope is not None and record.scope.name == OUR_SCOPE


def _replaced(
    attributes: list[Attribute] | None, given: dict[str, Any], screened: Attributes
) -> list[Attribute] | None:
    """The list for the screened values. It is built anew if a key was repeated, as the gate saw only its last value."""
    if screened is given and len(attributes or ()) == len(given):
        return attributes
    return [Attribute(key, Value.of(value)) for key, value in screened.items()]
