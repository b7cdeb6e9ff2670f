"""Letting threads keep the parent that they were given their work under."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .._spans._context import OTEL, OURS, Context, get_context, run_in
from .._spans._parents import Loan, locate

_following = False
_patched = False


def follow(on: bool) -> None:
    global _following, _patched
    _following = on
    if on and not _patched:  # never undone, since others may have wrapped ours in turn
        _patched = True
        ThreadPoolExecutor.submit = _submitting(ThreadPoolExecutor.submit)  # type: ignore[method-assign]
        threading.Thread.start = _starting(threading.Thread.start)  # type: ignore[method-assign]


def _submitting(submit: Callable[..., Any]) -> Any:
    @functools.wraps(submit)
    def wrapper(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        # A pool of interpreters pickles its jobs, which a context would not survive.
        if not _following or any(kind.__name__ == "InterpreterPoolExecutor" for kind in type(pool).__mro__):
            return submit(pool, function, *args, **kwargs)
        # A thread that the pool starts now is born in an empty context.
        return run_in(Context(), submit, pool, run_in, get_context(), function, *args, **kwargs)

    return wrapper


def _starting(start: Callable[..., None]) -> Any:
    @functools.wraps(start)
    def wrapper(thread: threading.Thread) -> None:
        span, otel = locate(get_context()) if _following else (None, None)
        if span and otel and thread.ident is None:
            loan, run = Loan(span, otel), thread.run
            inside = Context({OURS: loan, OTEL: loan})

            def run_inside() -> None:
                del thread.run
                run_in(inside, run)

            thread.run = run_inside  # type: ignore[method-assign]
        start(thread)

    return wrapper
