"""The app's capabilities as hooks."""

import functools
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import turntrace
from opentelemetry import context
from pydantic_ai import exceptions
from pydantic_ai.capabilities import AbstractCapability, Hooks, PrepareTools, ProcessHistory
from turntrace import Span
from turntrace_adapterkit import ToolCall
from turntrace_adapterkit.patching import Function, Overrides, Patch, function_name
from turntrace_hooks import hook

from . import _registered
from ._adapter import adapter
from ._built_in import parent_here
from ._classes import is_apps_own
from ._run import current_run, has_run

_STAGES = ("run", "node_run", "model_request", "tool_validate", "tool_execute", "output_validate", "output_process")
EVENTS = (
    *(form.format(stage) for stage in _STAGES for form in ("before_{}", "wrap_{}", "after_{}", "on_{}_error")),
    *("process_history", "prepare_model_request", "prepare_tools", "prepare_output_tools"),
)
_REFUSALS = (exceptions.ModelRetry, exceptions.ToolFailed, exceptions.SkipToolExecution, exceptions.SkipModelRequest)
_DETOURS = (exceptions.SkipToolValidation, exceptions.RetryModelRequest)
_NOTICEABLE_NANOSECONDS = 1_000_000
_OWNER = "pydantic-ai.capability"


def _class_name(capability: Any, *_: Any) -> str:
    return type(capability).__name__


def _named_by(field: str) -> Function:
    return lambda capability, *_: function_name(getattr(capability, field, capability))


def _as_hook(event: str, name_of: Function, original: Function) -> Function:
    """`name_of` gives None if the capability has nothing to do for this event."""

    async def traced(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        run, part = current_run.get(), kwargs.get("call")
        if run is None or (name := name_of(self, event, part)) is None or _is_inside(self, event):
            return await original(self, *args, **kwargs)
        is_known = name_of is not _registered.name_of or _registered.is_known(self)
        kind = _Running if is_known else _MaybeRunning
        running = kind(self, event, name, part and run.call_of(part), passing=kwargs.get("error"))
        if "handler" in kwargs:
            kwargs["handler"] = running.interrupted_by(kwargs["handler"])
        try:
            with running.activate():
                running.inside = context.get_current()
                result = await original(self, *args, **kwargs)
        except BaseException as error:
            running.end(error)
            raise
        running.end(None)
        return result

    return traced


def _is_inside(capability: Any, event: str) -> bool:
    """A method that calls its base class's is one hook."""
    here = turntrace.current()
    return bool(here and not here.outcome and here.state.get(_OWNER) == (id(capability), event))


class _Running:
    """One call of one hook. A `wrap_` hook has a span before its handler and one after, so its time is its own."""

    inside: object = None

    def __init__(self, capability: Any, event: str, name: str, call: ToolCall | None, passing: object) -> None:
        self._event, self._name, self._call = event, name, call
        self._passing = passing  # an error that the hook was given is not its own
        self._parent = call.span if call else parent_here()
        self._outside = context.get_current()
        self._owes_handler = False
        self.span = self._start()
        self.span.state[_OWNER] = id(capability), event

    def _start(self) -> Span:
        return hook(self._event, self._name, parent=self._parent).start()

    def _stop(self, error: BaseException | None) -> None:
        end_hook(self.span, self._call, error)

    def activate(self) -> AbstractContextManager[object]:
        return self.span.activate()

    def interrupted_by(self, handler: Function) -> Function:
        self._owes_handler = True

        async def traced(*args: Any, **kwargs: Any) -> Any:
            self._owes_handler = False
            self._stop(None)
            # Unless the hook has changed the context, as by opening a span, the work goes on in the earlier one.
            token = context.attach(self._outside) if context.get_current() is self.inside else None
            try:
                return await handler(*args, **kwargs)
            except BaseException as error:
                self._passing = error
                raise
            finally:
                if token is not None:
                    context.detach(token)
                self._stop(None)  # the handler may be called several times at once
                self.span = self._start()

        return traced

    def end(self, error: BaseException | None) -> None:
        if error is None and self._owes_handler:
            _block(self.span, self._call)
        elif isinstance(error, _REFUSALS) and self._event.endswith("_error"):
            error = None  # what it makes of another's failure
        self._stop(None if error is self._passing else error)
        self._passing = None


class _MaybeRunning(_Running):
    """An event of a `Hooks` that was made before `configure()`, which may or may not have a function for it.

    Its span is written afterwards, if it took any time or did something to the call.
    """

    def _start(self) -> Span:
        self._began: int | None = adapter.config.clock()
        return hook(self._event, self._name, parent=self._parent)

    def _stop(self, error: BaseException | None) -> None:
        began, self._began = self._began, None
        if began is None:
            return
        is_slow = adapter.config.clock() - began >= _NOTICEABLE_NANOSECONDS
        if is_slow or error is not None or self.span.fields.get("blocking"):
            self.span.start(at=began)
            super()._stop(error)

    def activate(self) -> AbstractContextManager[object]:
        return nullcontext()


def end_hook(span: Span, call: ToolCall | None, error: BaseException | None) -> None:
    """A hook that refuses or redirects by raising has done its job."""
    if isinstance(error, _REFUSALS):
        _block(span, call)
    span.end_with(None if isinstance(error, _REFUSALS + _DETOURS) else error)


def _block(span: Span, call: ToolCall | None) -> None:
    span.set(blocking=True)
    if call:
        call.refused = not has_run(call)


PATCHES = [
    Overrides(
        AbstractCapability, {event: functools.partial(_as_hook, event, _class_name) for event in EVENTS}, is_apps_own
    ),
    *_registered.patches(EVENTS),
    *(Patch(Hooks, event, functools.partial(_as_hook, event, _registered.name_of)) for event in EVENTS),
    # These only call a function of the app's.
    Patch(ProcessHistory, "process_history", functools.partial(_as_hook, "process_history", _named_by("processor"))),
    Patch(PrepareTools, "prepare_tools", functools.partial(_as_hook, "prepare_tools", _named_by("prepare_func"))),
]
