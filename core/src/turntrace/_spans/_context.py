"""Our place in the one OpenTelemetry context."""

from collections.abc import Callable
from contextvars import Token
from typing import Any

from opentelemetry import context, trace
from opentelemetry.context import Context

__all__ = ["HANDED_DOWN", "OTEL", "OURS", "Context", "get_context", "put_context", "run_in"]

OURS = context.create_key("turntrace-span")
HANDED_DOWN = context.create_key("turntrace-handed-down")  # by a parent in another process
# Knowing this key lets one new context carry both spans.
(OTEL,) = trace.set_span_in_context(trace.INVALID_SPAN, Context())

# We put the earlier context back rather than detach, which fails when a block ends in another task than it began in.
get_context: Callable[[], Any] = context.get_current
put_context: Callable[[Any], object] = context.attach
if isinstance(_token := context.attach(context.get_current()), Token):  # some vendors' agents bring their own runtime
    get_context, put_context = _token.var.get, _token.var.set
context.detach(_token)


def run_in(inner: Context, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    outer = get_context()
    put_context(inner)
    try:
        return function(*args, **kwargs)
    finally:
        put_context(outer)
