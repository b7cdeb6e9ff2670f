"""Our keys in the one OpenTelemetry context, and the ways to read and replace it."""

from collections.abc import Callable
from contextvars import Token
from typing import Any

from opentelemetry import context, trace
from opentelemetry.context import Context as Context

SPAN = context.create_key("turntrace-span")
HANDED_DOWN = context.create_key("turntrace-handed-down")  # by a parent in another process
LABELS = context.create_key("turntrace-labels")
# OpenTelemetry's own key. Knowing it lets us put both spans into a new context with one copy.
(OTEL_SPAN,) = trace.set_span_in_context(trace.INVALID_SPAN, Context())

# A block puts the earlier context back. Detaching would fail when it ends in another task than it began in.
get_context: Callable[[], Any] = context.get_current
set_context: Callable[[Any], object] = context.attach

_token = context.attach(context.get_current())
if isinstance(_token, Token):  # it is not, where a vendor's agent keeps the context in its own way
    get_context, set_context = _token.var.get, _token.var.set
context.detach(_token)


def run_in(inner: Context, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    outer = get_context()
    try:
        set_context(inner)
        return function(*args, **kwargs)
    finally:
        set_context(outer)
