"""Middleware, as hooks.

No callback brackets a middleware. Its `wrap_*` methods are wrapped on its class. Its other methods are nodes, which are
wrapped when their graph first runs.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from inspect import iscoroutinefunction
from typing import Any
from weakref import WeakSet

import turntrace
from langgraph.errors import GraphInterrupt
from turntrace import Span
from turntrace_adapterkit.patching import Function, OnImport, Overrides, Patch, function_name
from turntrace_hooks import hook

from ._adapter import adapter
from ._closures import is_langchains, rebind_methods
from ._run import GraphRun, Question
from ._signals import is_pause
from ._tools import Block, calling

_NODE_EVENTS = {"before_agent", "before_model", "after_model", "after_agent", "pre_model_hook", "post_model_hook"}
_OURS = "turntrace_hook"
_OWNER = "langgraph.middleware"
_traced: WeakSet[Any] = WeakSet()


class _Visit:
    """One run of one hook."""

    def __init__(self, args: tuple[Any, ...]) -> None:
        self.args = args
        self.owner: Any = args[0] if args else None  # the middleware, if the hook is a method
        self.result: Any = None
        self.passed_on = False
        self.error: BaseException | None = None  # raised by what it wraps, and so not its own

    def watch_handler(self) -> None:
        *rest, handler = self.args

        def passing_on(*args: Any, **kwargs: Any) -> Any:
            with self._passing_on():
                return handler(*args, **kwargs)

        async def apassing_on(*args: Any, **kwargs: Any) -> Any:
            with self._passing_on():
                return await handler(*args, **kwargs)

        self.args = (*rest, apassing_on if iscoroutinefunction(handler) else passing_on)

    @contextmanager
    def _passing_on(self) -> Iterator[None]:
        self.passed_on = True
        try:
            yield
        except Exception as error:
            self.error = error
            raise


type _Around = Callable[[_Visit], AbstractContextManager[Any]]


@adapter.guarded
def trace_hook_nodes(graph: Any) -> None:
    if graph in _traced:
        return
    for node_name, node in graph.nodes.items():
        runnable, (name, _, event) = getattr(node, "bound", None), node_name.rpartition(".")
        if event in _NODE_EVENTS:
            _trace_hook_node(runnable, event, name or event)
        else:  # a node that was built before `configure()` has taken its `wrap_*` hooks as they were then
            rebind_methods(getattr(runnable, "__dict__", {}).values(), _METHODS)
    _traced.add(graph)


def _trace_hook_node(runnable: Any, event: str, name: str) -> None:
    for slot in ("func", "afunc"):
        if (function := getattr(runnable, slot, None)) and not hasattr(function, _OURS):
            around = _approval if _is_approver(function) else functools.partial(_node, event, name)
            setattr(runnable, slot, _wrap(function, around, is_async=slot == "afunc", arity=1))


def _new_tool_node(original: Function) -> Function:
    """A plain graph gives its `ToolNode` a function in place of middleware."""

    def init(node: Any, /, *args: Any, **kwargs: Any) -> None:
        for keyword in ("wrap_tool_call", "awrap_tool_call"):
            if (function := kwargs.get(keyword)) and not (is_langchains(function) or hasattr(function, _OURS)):
                around = functools.partial(_tool_call, function_name(function))
                kwargs[keyword] = _wrap(function, around, is_async=keyword == "awrap_tool_call")
        original(node, *args, **kwargs)

    return init


def _is_approver(function: Any) -> bool:
    """Its work is the wait, so it gets no hook span. By name, since plain graphs do not need `langchain`."""
    return getattr(function, "__qualname__", "").startswith("HumanInTheLoopMiddleware.")


def _middleware_method(around: Function, method: Function) -> Function:
    def block(visit: _Visit) -> AbstractContextManager[Any]:
        here = turntrace.current()
        if here and here.state.get(_OWNER) == (id(visit.owner), around):
            return nullcontext()  # a method that calls its base class's is one hook
        found: AbstractContextManager[Any] = around(None if _is_approver(method) else visit.owner.name, visit)
        return found

    wrapped: Function = _wrap(method, block, is_async=iscoroutinefunction(method), arity=3)
    return wrapped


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
        if error is visit.error and not is_pause(error):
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
        span.state[_OWNER] = id(visit.owner), _model_call
        yield


@contextmanager
def _tool_call(name: str | None, visit: _Visit) -> Iterator[None]:
    asked = visit.args[-2].tool_call
    if not (opening := calling(asked["name"], asked.get("id"), asked.get("args"))):
        yield
        return
    with opening as block:
        call = block.call
        if name is None:
            yield
        else:
            span = call.paused_hooks.pop(name, None) or hook("wrap_tool_call", name)
            span.state[_OWNER] = id(visit.owner), _tool_call
            with _HookBlock(call, span), _wrapping(span, visit):
                yield
            if not visit.passed_on and block.result is None and call.failure is None:
                call.refused = True
        block.result = visit.result


class _HookBlock(Block):
    def pause(self, run: GraphRun, error: BaseException) -> None:
        self.call.paused_hooks[self.span.fields.get("name", "")] = self.span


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
    if not (run := GraphRun.around(turntrace.current())):
        return
    (interrupt,) = pause.args[0]
    calls = iter(next(message.tool_calls for message in reversed(state["messages"]) if message.type == "ai"))
    for index, action in enumerate(interrupt.value["action_requests"]):
        call = next(call for call in calls if (call["name"], call["args"]) == (action["name"], action["args"]))
        run.call(call["name"], call["id"], call["args"]).ask(Question(interrupt, index))


_AROUND = {"wrap_model_call": _model_call, "wrap_tool_call": _tool_call}
_METHODS = {
    prefix + event: functools.partial(_middleware_method, around)
    for event, around in _AROUND.items()
    for prefix in ("", "a")
}
PATCHES = [
    OnImport("langgraph.prebuilt.tool_node", lambda module: [Patch(module.ToolNode, "__init__", _new_tool_node)]),
    OnImport("langchain.agents.middleware.types", lambda module: [Overrides(module.AgentMiddleware, _METHODS)]),
]
