"""One model call as several layers see it: the app, a framework, and the client beneath them.

The outermost layer opens the span and ends it. The client sees the provider's own answer, so what it writes wins.
"""

from typing import Any

import turntrace
from turntrace import Span
from turntrace_llm import llm_request
from turntrace_llm.pricing import COUNTS

_FRAMEWORKS, _FAILURE = "adapterkit.frameworks", "adapterkit.failure"


def open_request() -> Span | None:
    """The live request that this code runs directly in. A model call that begins here is that same call."""
    here = turntrace.current()
    if here is not None and here.type.name == "llm_request" and here.outcome is None:
        return here
    return None


def framework_request(model: str | None, provider: str | None, parent: Span | None = None) -> Span:
    """Start a request for a framework, which can only guess whom its client will really call."""
    span = llm_request(model, provider, parent=parent)
    span.state[_FRAMEWORKS] = True
    return span.start()


def is_frameworks(request: Span) -> bool:
    """Whether a framework's adapter opened this request, so that a client may correct its provider."""
    return _FRAMEWORKS in request.state


def has_usage(request: Span) -> bool:
    return "input_tokens" in request.fields or "output_tokens" in request.fields


def fill_in(request: Span, **fields: Any) -> None:
    """Set the fields that the client has not. Usage is never mixed from two sources."""
    counted = has_usage(request)
    missing = {}
    for name, value in fields.items():
        is_usage = name in COUNTS or name in ("cost_usd", "reported_cost_usd")
        if name not in request.fields and not (is_usage and counted):
            missing[name] = value
    request.set(**missing)


def first_token(request: Span) -> None:
    """A stream has given its first content: text, reasoning or a tool call. Only the first such mark counts."""
    if request.on and "time_to_first_token" not in request.fields:
        request.set(time_to_first_token=(request.now() - request.start_time) / 1e9)


def note_failure(request: Span, error: BaseException | str | None) -> None:
    """For a client that saw the call fail without raising. None takes that back, as after a retry that worked."""
    request.state[_FAILURE] = error


def noted_failure(request: Span) -> BaseException | str | None:
    failure: BaseException | str | None = request.state.get(_FAILURE)
    return failure


def end_request(request: Span, error: BaseException | None = None) -> None:
    """End a framework's request, as failed if its client said so."""
    failure = request.state.pop(_FAILURE, None)
    if error is None and failure is not None:
        request.end(error=failure)
    else:
        request.end_with(error)
