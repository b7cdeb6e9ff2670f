"""Middleware, as hooks.

No callback brackets a middleware, and an agent keeps no list of them: `create_agent` hands their methods to its nodes.
So they are found there, and wrapped in place, when a graph first runs. That also serves graphs built before we came.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from inspect import iscoroutinefunction
from types import CellType, FunctionType, MethodType
from typing import Any
from weakref import WeakSet

import turntrace
from langgraph.errors import GraphInterrupt
from turntrace import Span
from turntrace_adapterkit.messages import capturing
from turntrace_hooks import hook

from ._adapter import adapter
from ._run import PAUSES, REFUSED, Question, part_key, run_around
from ._tools import Part, calling

_NODE_EVENTS = {"before_agent", "before_model", "after_model", "after_agent", "pre_model_hook", "post_model_hook"}
_WRAP_EVENTS = ("wrap_model_call", "wrap_tool_call")
_OURS = "turntrace_hook"
_traced: WeakSet[Any] = WeakSet()


class _Visit:
    """One run of one hook."""

    def __init__(self, args: tuple[Any, ...]) -> None:
        self.args = args
        self.result: Any = None
        self.passed_on = False
        self.error: BaseException | None = None  # raised by what it wraps, and so not its own

    def watch_handler(self) -> None:
        request, handler = self.args

        def passing_on(*args: Any, **kwargs: Any) -> Any:
            with self._passing_on():
                return handler(*args, **kwargs)

        async def apassing_on(*args: Any, **kwargs: Any) -> Any:
            with self._passing_on():
                return await handler(*args, **kwargs)

        self.args = (request, apassing_on if iscoroutinefunction(handler) else passing_on)

    @contextmanager
    def _passing_on(self) -> Iterator[None]:
        self.passed_on = True
        try:
            yield
        except Exception as error:
            self.error = error
            raise


_Around = Callable[[_Visit], AbstractContextManager[Any]]


@adapter.guarded
def trace_hooks(graph: Any) -> None:
    if graph in _traced:
        return
    for node_name, node in graph.nodes.items():
        runnable, (name, _, event) = getattr(node, "bound", None), node_name.rpartition(".")
        if event in _NODE_EVENTS:
            for slot in ("func", "afunc"):
                if (function := getattr(runnable, slot, None)) and not hasattr(function, _OURS):
                    around = _approval if _is_approver(function) else functools.partial(_node, event, name or event)
                    setattr(runnable, slot, _wrap(function, around, is_async=slot == "afunc", arity=1))
        elif node_name in ("model", "tools"):
            for value in list(getattr(runnable, "__dict__", {}).values()):
                _trace_closure(value)
    _traced.add(graph)


def new_tool_node(wrapped: Callable[..., Any], node: Any, args: Any, kwargs: Any) -> Any:
    """A plain graph gives its `ToolNode` a function in place of middleware."""
    for keyword in ("wrap_tool_call", "awrap_tool_call"):
        if (function := kwargs.get(keyword)) and not _is_langchains(function):
            name = getattr(function, "__name__", type(function).__name__)
            around = functools.partial(_tool_call, name)
            kwargs = {**kwargs, keyword: _wrap(function, around, is_async=keyword == "awrap_tool_call")}
    return wrapped(*args, **kwargs)


def _is_langchains(function: Any) -> bool:
    home = function.__globals__.get("__name__", "") if isinstance(function, FunctionType) else ""
    return home.startswith(("langchain.agents.factory", "langsmith."))


def _is_approver(function: Any) -> bool:
    """Its work is the wait, so it gets no hook span. By name, since plain graphs do not need `langchain`."""
    return getattr(function, "__qualname__", "").startswith("HumanInTheLoopMiddleware.")


def _trace_closure(root: Any) -> None:
    waiting, seen = [root], set()
    while waiting:
        if _is_langchains(function := waiting.pop()) and function not in seen:
            seen.add(function)
            for cell in function.__closure__ or ():
                with suppress(ValueError):  # an empty cell
                    waiting.append(cell.cell_contents)
                    _trace_cell(cell)


def _trace_cell(cell: CellType) -> None:
    if isinstance(method := cell.cell_contents, MethodType):
        owner: Any = method.__self__
        for event, around in zip(_WRAP_EVENTS, (_model_call, _tool_call), strict=True):
            if method in (getattr(owner, event, None), getattr(owner, f"a{event}", None)):
                name = None if _is_approver(method) else owner.name
                cell.cell_contents = _wrap(
                    method, functools.partial(around, name), is_async=iscoroutinefunction(method)
                )


def _wrap(function: Any, around: _Around, *, is_async: bool, arity: int = 2) -> Any:
    """A call that does not have `arity` positional arguments is not one that we know, and goes untraced."""

    def block(visit: _Visit) -> AbstractContextManager[Any]:
        return around(visit) if adapter.on and len(visit.args) == arity and turntrace.current() else nullcontext()

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with block(visit := _Visit(args)):
            visit.result = function(*visit.args, **kwargs)
        return visit.result

    async def awrapper(*args: Any, **kwargs: Any) -> Any:
        with block(visit := _Visit(args)):
            visit.result = await function(*visit.args, **kwargs)
        return visit.result

    wrapped = functools.wraps(function)(awrapper if is_async else wrapper)
    setattr(wrapped, _OURS, True)
    return wrapped


@contextmanager
def _node(event: str, name: str, visit: _Visit) -> Iterator[None]:
    with hook(event, name) as span:
        yield
        if isinstance(visit.result, dict) and visit.result.get("jump_to") == "end":
            span.set(blocking=True)


@contextmanager
def _wrapping(span: Span, visit: _Visit) -> Iterator[None]:
    visit.watch_handler()
    try:
        yield
    except Exception as error:
        if error is visit.error and not isinstance(error, PAUSES):
            span.end()
        raise
    if not visit.passed_on:
        span.set(blocking=True)


@contextmanager
def _model_call(name: str | None, visit: _Visit) -> Iterator[None]:
    # Nested as they run: side by side, the outermost would seem to have taken the model's time.
    here = turntrace.current()
    outer = here if here and here.type.name == "hook" else None
    with hook("wrap_model_call", name, parent=outer) as span, _wrapping(span, visit):
        yield


@contextmanager
def _tool_call(name: str | None, visit: _Visit) -> Iterator[None]:
    asked = visit.args[0].tool_call
    if not (block := calling(asked["name"], asked.get("id"), asked.get("args"))):
        yield
        return
    with block as call:
        if name is None:
            yield
        else:
            part = Part(call.run, part_key(call.key, "hook", name), hook("wrap_tool_call", name))
            with part, _wrapping(part.span, visit):
                yield
            if not visit.passed_on and call.result is None and call.error is None:
                call.span.state[REFUSED] = True
        call.result = visit.result


@contextmanager
def _approval(visit: _Visit) -> Iterator[None]:
    try:
        yield
    except GraphInterrupt as pause:
        _ask_for_each_call(visit.args[0], pause)
        raise


@adapter.guarded
def _ask_for_each_call(state: Any, pause: GraphInterrupt) -> None:
    """One interrupt asks about several calls, in their order, without their ids."""
    if not (run := run_around(turntrace.current())):
        return
    (interrupt,) = pause.args[0]
    calls = iter(next(message.tool_calls for message in reversed(state["messages"]) if message.type == "ai"))
    for index, action in enumerate(interrupt.value["action_requests"]):
        call = next(call for call in calls if (call["name"], call["args"]) == (action["name"], action["args"]))
        content = {"arguments": call["args"]} if capturing(run.span) else {}
        run.ask(call["name"], call["id"], Question(interrupt, index), **content)
