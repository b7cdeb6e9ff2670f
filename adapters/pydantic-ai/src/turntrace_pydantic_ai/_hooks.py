"""The app's capabilities as hooks."""

import functools
from typing import Any

import turntrace
from opentelemetry import context
from pydantic_ai import exceptions
from pydantic_ai.capabilities import AbstractCapability, Hooks, PrepareTools, ProcessHistory
from turntrace import Span
from turntrace_adapterkit.patching import Function, each_subclass, wrap_method
from turntrace_hooks import hook

from . import _registered
from ._built_in import parent_here
from ._classes import apps_own
from ._plugin import adapter
from ._run import Call, current_run

_STAGES = ("run", "node_run", "model_request", "tool_validate", "tool_execute", "output_validate", "output_process")
EVENTS = (
    *(form.format(stage) for stage in _STAGES for form in ("before_{}", "wrap_{}", "after_{}", "on_{}_error")),
    *("process_history", "prepare_model_request", "prepare_tools", "prepare_output_tools"),
)
_REFUSALS = (exceptions.ModelRetry, exceptions.ToolFailed, exceptions.SkipToolExecution, exceptions.SkipModelRequest)
_DETOURS = (exceptions.SkipToolValidation, exceptions.RetryModelRequest)
_OWNER = "pydantic-ai.capability"


def install() -> None:
    each_subclass(AbstractCapability, adapter.guarded(_wrap_capability))
    _registered.install(EVENTS)
    for event in EVENTS:
        wrap_method(Hooks, event, functools.partial(_as_hook, event, _registered.name_of))
    # These only call a function of the app's.
    event = "process_history" if "process_history" in EVENTS else "before_model_request"
    wrap_method(ProcessHistory, event, functools.partial(_as_hook, event, _named_by("processor")))
    wrap_method(PrepareTools, "prepare_tools", functools.partial(_as_hook, "prepare_tools", _named_by("prepare_func")))


def _wrap_capability(cls: type) -> None:
    for event in EVENTS:
        if apps_own(cls, event):
            wrap_method(
                cls, event, functools.partial(_as_hook, event, lambda capability, *_: type(capability).__name__)
            )


def _named_by(field: str) -> Function:
    return lambda capability, *_: _registered.function_name(getattr(capability, field, capability))


def _as_hook(event: str, name_of: Function, original: Function) -> Function:
    """`name_of` gives None if the capability has nothing to do for this event."""

    async def traced(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        run, part = current_run.get(), kwargs.get("call")
        if run is None or (name := name_of(self, event, part)) is None or _is_inside(self, event):
            return await original(self, *args, **kwargs)
        running = _Running(self, event, name, part and run.call(part), passing=kwargs.get("error"))
        if "handler" in kwargs:
            kwargs["handler"] = running.interrupted_by(kwargs["handler"])
        try:
            with running.span.activate():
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

    def __init__(self, capability: Any, event: str, name: str, call: Call | None, passing: object) -> None:
        self._event, self._name, self._call = event, name, call
        self._passing = passing  # an error that the hook was given is not its own
        self._parent = call.span if call else parent_here()
        self._outside = context.get_current()
        self._owes_handler = False
        self.span = self._start()
        self.span.state[_OWNER] = id(capability), event

    def _start(self) -> Span:
        return hook(self._event, self._name, parent=self._parent).start()

    def interrupted_by(self, handler: Function) -> Function:
        self._owes_handler = True

        async def traced(*args: Any, **kwargs: Any) -> Any:
            self._owes_handler = False
            self.span.end()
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
                self.span.end()  # the handler may be called several times at once
                self.span = self._start()

        return traced

    def end(self, error: BaseException | None) -> None:
        if error is None and self._owes_handler:
            _block(self.span, self._call)
        elif isinstance(error, _REFUSALS) and self._event.endswith("_error"):
            error = None  # what it makes of another's failure
        end_hook(self.span, self._call, None if error is self._passing else error)
        self._passing = None


def end_hook(span: Span, call: Call | None, error: BaseException | None) -> None:
    """A hook that refuses or redirects by raising has done its job."""
    if isinstance(error, _REFUSALS):
        _block(span, call)
    span.end_with(None if isinstance(error, _REFUSALS + _DETOURS) else error)


def _block(span: Span, call: Call | None) -> None:
    span.set(blocking=True)
    if call:
        call.blocked = True
