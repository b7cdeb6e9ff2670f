"""Who is sending what, so that data that holds no turn is explained rather than met with silence."""

import math
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from turntrace_analysis import Turn, words
from turntrace_export.otlp import LogRecord, Record

from turntrace_cli.coding_agents import AGENTS

EXPLAIN_AFTER_SECONDS = 20
_ANY_NEEDS_FOR_SPANS = "OTEL_TRACES_EXPORTER=otlp, or if it is a coding agent, to be started by `turntrace run`"
_MAX_NAMES = 100  # of services, and of each one's spans


@dataclass
class _Sender:
    since: float = math.inf
    spans: int = 0
    logs: int = 0
    span_names: Counter[str] = field(default_factory=Counter)
    has_model_calls: bool = False
    said: set[str] = field(default_factory=set)


class Senders:
    """One thread may `add` while another asks what to `explain`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._senders: defaultdict[str, _Sender] = defaultdict(_Sender)
        self._metrics_since = math.inf
        self._has_explained_metrics = False

    def add(self, spans: Sequence[Record], logs: Sequence[LogRecord], now: float) -> None:
        """A batch without spans or log records held metrics."""
        records: list[Record | LogRecord] = [*spans, *logs]
        with self._lock:
            if not records:
                self._metrics_since = min(self._metrics_since, now)
            for record in records:
                service = service_of(record)
                if service not in self._senders and len(self._senders) >= _MAX_NAMES:
                    continue
                sender = self._senders[service]
                sender.since = min(sender.since, now)
                if isinstance(record, LogRecord):
                    sender.logs += 1
                    continue
                sender.spans += 1
                if record.name in sender.span_names or len(sender.span_names) < _MAX_NAMES:
                    sender.span_names[record.name] += 1

    def explain(self, turns: Iterable[Turn], now: float) -> list[str]:
        """What there is to say, given the turns that ended since the last call. Each thing is said once."""
        messages = []
        with self._lock:
            for turn in turns:
                for service in {service_of(span.record) for span in turn.spans} & self._senders.keys():
                    self._senders[service].has_model_calls |= any(span.type == "llm_request" for span in turn.spans)
            for service, sender in self._senders.items():
                if now - sender.since >= EXPLAIN_AFTER_SECONDS:
                    kind, message = _what_is_missing(service, sender)
                    if message and kind not in sender.said:
                        sender.said.add(kind)
                        messages.append(message)
            only_metrics = not self._senders and now - self._metrics_since >= EXPLAIN_AFTER_SECONDS
            if only_metrics and not self._has_explained_metrics:
                self._has_explained_metrics = True
                messages.append(f"received metrics, but no spans.{_advice(_ANY_NEEDS_FOR_SPANS)}")
        return messages


def service_of(record: Record | LogRecord) -> str:
    for attribute in (record.resource and record.resource.attributes) or ():
        if attribute.key == "service.name" and attribute.value:
            return attribute.value.string_value or ""
    return ""


def _what_is_missing(service: str, sender: _Sender) -> tuple[str, str]:
    """The kind of data that is missing and what to say of it, or two empty texts."""
    agent = next((each for each in AGENTS if service.startswith(each.service_prefix)), None)
    name = agent.name if agent else service or "a service without a name"
    if not sender.spans:
        needs = agent.needs_for_spans if agent else _ANY_NEEDS_FOR_SPANS
        return "spans", f"received {words.count(sender.logs, 'log record')} from {name}, but no spans.{_advice(needs)}"
    if not sender.has_model_calls:
        needs = agent.needs_for_calls if agent else "an OpenTelemetry instrumentation for its model client"
        names = ", ".join(each for each, _ in sender.span_names.most_common(3))
        received = f"received {words.count(sender.spans, 'span')} from {name} (mostly {names})"
        return "calls", f"{received}, but no turn with a model call.{_advice(needs)}"
    if agent and agent.needs_for_logs and not sender.logs:
        return (
            "logs",
            f"received no log records from {name}, so its turns lack details. It needs {agent.needs_for_logs}.",
        )
    return "", ""


def _advice(needs: str) -> str:
    # An interactive agent sends data as it starts, long before its first turn.
    return f" If a turn has ended by now, it probably needs {needs}." if needs else " It may not have had a turn yet."
