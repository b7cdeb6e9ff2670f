"""Small traces in the shapes that the coding agents write. Times are milliseconds."""

import copy

import msgspec
from turntrace_analysis import build_turns
from turntrace_cli.receiver.batches import Batch
from turntrace_cli.receiver.recorder import Recorder
from turntrace_export.otlp import Event, LogRecord, Record, Resource, Scope, Status, Value, wrapped

SECRET = "the launch code is 0000"
_EPOCH = 1_800_000_000_000


def _ns(milliseconds):
    return (_EPOCH + milliseconds) * 1_000_000


class Capture:
    def __init__(self, service, scope, resource=None):
        self.spans, self.logs = [], []
        self.resource, self.scope = Resource(wrapped({"service.name": service, **(resource or {})})), Scope(scope)

    def span(self, parent, name, start, end, attributes=None, *, error=None, events=()):
        """An event is a name, a time and attributes. A span without a parent begins a trace."""
        number = len(self.spans) + 1
        record = Record(
            trace_id=parent.trace_id if parent else f"{number:032x}",
            span_id=f"{number:016x}",
            parent_span_id=parent and parent.span_id,
            name=name,
            start_time_unix_nano=_ns(start),
            end_time_unix_nano=_ns(end),
            attributes=wrapped(attributes),
            status=None if error is None else Status(2, error),
            events=[Event(name, _ns(time), wrapped(said)) for name, time, said in events],
            resource=self.resource,
            scope=self.scope,
        )
        self.spans.append(record)
        return record

    def log(self, span, name, time, attributes=None):
        self.logs.append(
            LogRecord(
                observed_time_unix_nano=_ns(time),
                body=Value.of(SECRET),
                attributes=wrapped({"event.name": name, **(attributes or {})}),
                trace_id=span and span.trace_id,
                span_id=span and span.span_id,
                resource=self.resource,
                scope=self.scope,
            )
        )

    def turns(self):
        """Also holds what must be true of every capture.

        Neither the order of the records, nor sending them twice, nor the privacy rules change what is read. Those rules
        leave no content. And whichever span is missing, the rest is read and its time adds up.
        """
        turns = build_turns(self.spans, self.logs)
        repeated = build_turns(2 * self.spans[::-1], 2 * self.logs[::-1])
        assert [reading(turn) for turn in repeated] == [reading(turn) for turn in turns]
        for missing in self.spans:
            for turn in build_turns([span for span in self.spans if span is not missing], self.logs):
                assert sum(times(turn).values()) == turn.to_dict()["duration_ms"]
        Recorder(self).keep(Batch(*copy.deepcopy((self.spans, self.logs)), size=0))
        assert SECRET.encode() not in msgspec.json.encode(self.written)
        assert [reading(turn) for turn in build_turns(*self.written)] == [reading(turn) for turn in turns]
        return turns

    def write(self, spans, logs):
        self.written = spans, logs


def reading(turn):
    told = turn.to_dict()
    return steps(turn), [told[key] for key in ("time_ms", "model_ms", "unreported", "usage", "session_id")]


def steps(turn):
    """Each span as a line, indented by its depth."""
    lines, pending = [], [(turn.root, 0)]
    while pending:
        span, depth = pending.pop()
        words = [span.type, span.name, f"{span.duration // 1_000_000}", span.outcome.replace("completed", "")]
        lines.append("  " * depth + " ".join(filter(None, words)))
        pending += [(child, depth + 1) for child in reversed(span.children)]
    return lines


def times(turn):
    return {category: time for category, time in turn.to_dict()["time_ms"].items() if time}


def tokens(turn):
    usage = turn.to_dict()["usage"]
    return usage["input_tokens"], usage["cache_read_tokens"], usage["output_tokens"]
