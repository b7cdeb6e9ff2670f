"""A log record processor that writes each record as a span."""

import importlib
import importlib.util
import math
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache
from typing import Any

from opentelemetry.context import Context
from opentelemetry.trace import NonRecordingSpan, SpanContext, Status, StatusCode, get_current_span, set_span_in_context
from turntrace import Config, report_failure, stand_in, warn_once

_LOGS = "logs" if importlib.util.find_spec("opentelemetry.logs") else "_logs"  # renamed in 1.46
_sdk = importlib.import_module(f"opentelemetry.sdk.{_LOGS}")

# On a span, these would be counted as another call, or as its tokens again.
_COUNTED = ("turntrace.type", "gen_ai.operation.name", "gen_ai.tool.name", "gen_ai.tool.call.id", "gen_ai.usage.")
_ERROR = 17
_bridges: dict[int, tuple[object, _Bridge]] = {}  # by identity: not every provider can be hashed
_is_writing = ContextVar("turntrace-logbridge", default=False)  # unlike a thread-local, right under gevent too


def attach(config: Config, provider: Any) -> Any:
    if provider is None:
        provider = _own_provider()
        if config.settings.get("global_providers", True):
            stand_in("logs", provider)
    if id(provider) in _bridges:
        _bridges[id(provider)][1].follow(config)
    elif hasattr(provider, "add_log_record_processor"):
        provider.add_log_record_processor(bridge := _Bridge(config))
        _bridges[id(provider)] = provider, bridge
    else:
        warn_once("logbridge", "turntrace: the logger provider is not the SDK's, so no record is bridged")
    return provider


@cache
def _own_provider() -> Any:
    return _sdk.LoggerProvider(shutdown_on_exit=False)


class _Bridge(_sdk.LogRecordProcessor):  # type: ignore[name-defined, misc]
    def __init__(self, config: Config) -> None:
        self.follow(config)

    def follow(self, config: Config) -> None:
        self._config = config
        self._covered = {
            f"{config.namespace}.{kind.event}"
            for name, kind in config.types.items()
            if kind.event and config.is_on(name)
        }

    def on_emit(self, emitted: Any) -> None:
        scope = emitted.instrumentation_scope.name if emitted.instrumentation_scope else ""
        # What the SDK logs about a span must not make another span.
        if _is_writing.get() or scope.startswith("opentelemetry.sdk.") or not self._config.in_force:
            return
        token = _is_writing.set(True)
        try:
            self._write(emitted.log_record, scope)
        except Exception as error:
            report_failure("the log bridge", error)
        finally:
            _is_writing.reset(token)

    def shutdown(self, *_: object, **__: object) -> None:
        pass

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return True

    def _write(self, record: Any, scope: str) -> None:
        gate, tracer = self._config.gate, self._config.providers.tracer
        given = dict(record.attributes or {})
        name = gate.name(record.event_name or given.get("event.name") or "log")
        if name in self._covered or tracer is None:
            return

        # The span may go to the host's provider, so it passes the gate here.
        screened = gate.on_our_spans.all(given) if scope == "turntrace" else gate.attributes(given)
        attributes: dict[str, Any] = {"log.bridge": True}
        if record.severity_text:
            attributes["log.severity"] = gate.name(record.severity_text)
        if record.body is not None and record.body != name:
            attributes.update(gate.attributes({"log.body": record.body}))
        for key, value in screened.items():
            attributes.setdefault(f"log.{key}" if key.startswith(_COUNTED) else key, value)

        end = int(record.timestamp or record.observed_timestamp)
        span = tracer.start_span(name, _context(record), attributes=attributes, start_time=_start(end, given))
        is_error = bool(record.severity_number) and record.severity_number.value >= _ERROR
        if is_error or given.get(f"{self._config.namespace}.outcome") == "failed":
            message = screened.get("exception.message")
            if message in (None, gate.WITHHELD):
                message = screened.get("exception.type") or screened.get("error.type")
            span.set_status(Status(StatusCode.ERROR, message and str(message)))
        span.end(end)


def _context(record: Any) -> Context:
    """The record's own place, not that of whoever emits it."""
    span = get_current_span(record.context)
    if record.span_id and span.get_span_context().span_id != record.span_id:
        span = NonRecordingSpan(SpanContext(record.trace_id, record.span_id, False, record.trace_flags))
    return set_span_in_context(span, Context())


def _start(end: int, attributes: Mapping[str, Any]) -> int:
    """A record is stamped when what it describes is over."""
    duration = attributes.get("duration_ms")
    if isinstance(duration, bool) or not isinstance(duration, int | float) or not 0 < duration < math.inf:
        return end
    return end - round(duration * 1e6) if duration < end / 1e6 else end
