"""The privacy gate, applied to each part of a span, a log record or a metric.

The parts are plain values here, so that spans made in this process and spans that were received pass the same rules.
"""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Any

from turntrace import Config

OUR_SCOPE = "turntrace"
Attributes = Mapping[str, Any]

_TYPE_BEFORE_MESSAGE = r"((?:[a-z_][a-z0-9_]*\.)*(?:[A-Z][A-Za-z]{0,60})?(?:Error|Exception|Timeout))(?::|$)"
_SHORTEST_QUOTATION = 16


class Screening:
    """`ours` says that turntrace made the span or the record, though others may have added to it."""

    def __init__(self, config: Config) -> None:
        self._gate = config.gate

    def attributes(self, attributes: Attributes, *, ours: bool) -> Attributes:
        """Those of a span, a link, a scope or a log record. It is the same object if nothing had to change."""
        gate = self._gate
        screened = gate.on_our_spans.all(attributes) if ours else gate.attributes(attributes)
        if not gate.capture_content:
            return screened
        return {**screened, **gate.content_notes(screened)}

    def span_name(self, name: object, given: Attributes, *, ours: bool) -> str:
        """`given` holds the span's attributes before the gate: some libraries repeat a path or a prompt in the name."""
        gate = self._gate
        if not ours and not gate.capture_content and isinstance(name, str):
            route = given.get("http.route")
            for key, value in given.items():
                if type(value) is str and value in name and value != route and gate.is_private(str(key)):
                    is_path = len(value) > 1 and value.startswith("/")
                    if is_path or len(value) >= _SHORTEST_QUOTATION:
                        name = name.replace(value, gate.WITHHELD)
        return gate.name(name)

    def status_message(
        self, message: str | None, screened: Attributes, events: Iterable[Attributes], *, ours: bool
    ) -> str | None:
        """`screened` and `events` hold the attributes of the span and of its events, after the gate."""
        if not message:
            return None
        gate = self._gate
        if ours and message in (screened.get("exception.message"), screened.get("error.type")):
            return str(message)
        if gate.errors.keeps_detail:
            return gate.errors.library_text(message)
        types = [*(event.get("exception.type") for event in events), screened.get("error.type")]
        if known := next((each for each in types if each and each != gate.WITHHELD), None):
            return str(known)
        found = re.match(_TYPE_BEFORE_MESSAGE, message)
        return found[1] if found else gate.errors.library_text(message)

    def event(self, name: object, given: Attributes, *, ours: bool) -> tuple[str, Attributes]:
        """Its name and attributes. An event is added through OpenTelemetry's API, so it may be anyone's."""
        gate = self._gate
        name = gate.name(name)
        if gate.capture_content:
            return name, self.attributes(given, ours=ours)
        if name.startswith("gen_ai.") and name.endswith((".message", ".choice", ".prompt", ".completion")):
            # The older conventions put a message's parts here under any key.
            given = {key: value if str(key).startswith("gen_ai.") else gate.WITHHELD for key, value in given.items()}
        if " " in name and ("level" in given or "log.severity" in given):
            name = gate.WITHHELD  # a logging library has made an event of a log line, with the message as its name
        return name, self.attributes(given, ours=ours and name != "exception")

    def log_body(self, body: Any, event_name: str | None) -> Any:
        """A body is free text, at every severity, unless it only repeats the event's name."""
        if body is None:
            return None
        if isinstance(body, str) and body == event_name:
            return self.word(body)
        return self._gate.attributes({"log.body": body}).get("log.body")

    def word(self, text: object) -> str:
        """A scope's name or version, an event's name, a severity or a schema's URL."""
        return str(self._gate.attributes({"event.name": str(self._gate.sanitize(text))})["event.name"])

    def metrics(self, data: Any) -> Any:
        """A copy of the SDK's `MetricsData`. A library's labels and exemplars repeat the attributes of its spans."""
        return self._metric_part(data, ours=False)

    def _metric_part(self, part: Any, *, ours: bool) -> Any:
        if isinstance(part, list | tuple):
            return [self._metric_part(each, ours=ours) for each in part]
        if not dataclasses.is_dataclass(part) or isinstance(part, type):
            return part
        if scope := getattr(part, "scope", None):
            ours = scope.name == OUR_SCOPE
        changes: dict[str, Any] = {}
        for field in dataclasses.fields(part):
            value = getattr(part, field.name)
            if field.name in ("attributes", "filtered_attributes"):
                changes[field.name] = self.attributes(value or {}, ours=ours)
            elif field.name == "resource":
                changes[field.name] = type(value)(self.attributes(value.attributes, ours=True), value.schema_url)
            else:
                changes[field.name] = self._metric_part(value, ours=ours)
        return dataclasses.replace(part, **changes)
