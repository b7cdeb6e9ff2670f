"""The context that a new thread, greenlet or process begins in."""

import functools
import inspect
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context as PythonContext
from types import FrameType
from typing import Any
lazy from concurrent.futures import ThreadPoolExecutor

from .._context import LABELS, OTEL_SPAN, SPAN, Context, get_context, run_in, set_context
from .._forks import after_fork
from .._model import _labels
from .._model._parents import ThreadParent, current_spans
from .._runtime import _tracing
from ._carrier import carrier, read_carrier

_CARRIER = "turntrace_carrier"  # an attribute of a `multiprocessing.Process`
_PLUMBING = sys.stdlib_module_names | {"turntrace"}
_patched: set[str] = set()  # never undone, since others may have wrapped our wrappers in turn


def follow() -> None:
    """Patch the ways to start work that this program has imported so far."""
    for module, patch in _PATCHES.items():
        if module in sys.modules and module not in _patched and _is_following():
            _patched.add(module)
            patch(sys.modules[module])


def parent_of_this_process() -> Context | None:
    """The span in which `multiprocessing` started it."""
    module = sys.modules.get("multiprocessing.process")
    return read_carrier(getattr(module.current_process(), _CARRIER, None)) if module else None


def _is_following() -> bool:
    tracing = _tracing.active
    return tracing is not None and tracing.is_configured and tracing.config.settings["threads"]


def _context_for_worker() -> Context | None:
    """A new thread or greenlet keeps the span and the labels that it was started under, for as long as those last."""
    if not _is_following():
        return None
    here, inside = get_context(), {}
    span, otel = current_spans(here)
    if span and otel:
        inside = dict.fromkeys((SPAN, OTEL_SPAN), ThreadParent(span, otel))
    if block := _labels.block_in(here):
        return Context({**inside, LABELS: _labels.ThreadLabels(block)})
    return Context(inside) if inside else None


def _is_started_by_a_pool(frame: FrameType | None) -> bool:
    """A pool's worker goes on to serve everyone, so it must not keep the span of whoever happened to come first.

    No pool tells us of its workers. But they all start them from a class with "Pool" in its name, as most people's own
    pools do, through the standard library or a subclass of its processes and threads, which are passed over here.
    """
    while frame is not None:
        owner = frame.f_code.co_qualname.partition(".")[0]
        if "Pool" in owner:
            return True
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in _PLUMBING and not owner.endswith(("Popen", "Process", "Thread")):
            return False
        frame = frame.f_back
    return False


def _caller() -> FrameType | None:
    """The frame that called our caller."""
    frame = inspect.currentframe()
    return frame.f_back.f_back if frame and frame.f_back else None


def _patch_threads(_: object) -> None:
    _patch_thread_start()
    with suppress(RuntimeError):  # once the main thread has ended, the pools cannot be imported, nor used
        _patch_thread_pools()


def _patch_thread_pools() -> None:
    submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @functools.wraps(submit)
    def submit_in_context(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        # A pool of interpreters pickles its jobs, which a context would not survive.
        if not _is_following() or any(kind.__name__ == "InterpreterPoolExecutor" for kind in type(pool).__mro__):
            return submit(pool, function, *args, **kwargs)
        # The job gets this context, and a thread that the pool starts for it gets none.
        return run_in(Context(), submit, pool, run_in, get_context(), function, *args, **kwargs)

    ThreadPoolExecutor.submit = submit_in_context  # type: ignore[method-assign]


def _patch_thread_start() -> None:
    start = threading.Thread.start

    @functools.wraps(start)
    def start_in_context(thread: threading.Thread) -> None:
        if (inside := _context_for_worker()) and thread.ident is None:
            # Python may hand every thread a copy of the context, so a pool's worker is told to have no span.
            ours = dict.fromkeys(inside) if _is_started_by_a_pool(_caller()) else inside
            run = thread.run

            def run_inside() -> None:
                del thread.run
                own = get_context()
                was_given_a_span = SPAN in own and not sys.flags.thread_inherit_context  # by `Thread(context=…)`
                run_in(own if was_given_a_span else Context({**own, **ours}), run)

            thread.run = run_inside  # type: ignore[method-assign]
        start(thread)

    threading.Thread.start = start_in_context  # type: ignore[method-assign, assignment]


def _patch_processes(module: Any) -> None:
    start = module.BaseProcess.start

    @functools.wraps(start)
    def start_with_carrier(process: Any) -> None:
        # A child that is not forked gets only the pickled object. Plain text in it needs nothing of ours to unpickle.
        if _is_following() and not _is_started_by_a_pool(_caller()) and (headers := carrier()):
            setattr(process, _CARRIER, headers)
        start(process)

    module.BaseProcess.start = start_with_carrier


def _give_context(greenlet: Any) -> None:
    """A greenlet begins with no context variables at all, unless its maker has given it some."""
    if greenlet.gr_context is None and (inside := _context_for_worker()):
        variables = PythonContext()
        variables.run(set_context, inside)
        greenlet.gr_context = variables


def _patch_gevent(module: Any) -> None:
    module.Greenlet.add_spawn_callback(_give_context)


def _patch_eventlet(module: Any) -> None:
    init = module.GreenThread.__init__

    @functools.wraps(init)
    def init_in_context(thread: Any, *args: Any, **kwargs: Any) -> None:
        init(thread, *args, **kwargs)
        _give_context(thread)

    module.GreenThread.__init__ = init_in_context


_PATCHES: dict[str, Callable[[Any], None]] = {
    "threading": _patch_threads,
    "multiprocessing.process": _patch_processes,
    "gevent.greenlet": _patch_gevent,
    "eventlet.greenthread": _patch_eventlet,
}


@after_fork
def _forget_the_span_in_a_pools_process() -> None:
    if _tracing.active and _is_started_by_a_pool(_caller()):
        set_context(Context())
