"""Going on with work whose span has been written. Readers merge a continuation with the span that it continues."""

from turntrace import Span

from ._other_tracers import span_id, start_beneath


def start_continuation(span: Span, ended: Span) -> None:
    span.resumes = span_id(ended)
    start_beneath(span, ended.otel.get_span_context(), at=ended.end_time)
    span.start_time = ended.start_time  # waits are measured from when the work began
