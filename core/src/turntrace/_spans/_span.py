"""A span, and the forms in which callers use it."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar, overload

from opentelemetry import trace
from opentelemetry.trace import INVALID_SPAN

from .._privacy import sanitize as mend
from . import _ending, _runtime, _starting, _wrapping
from ._context import OTEL, OURS, Context, get_context, put_context
from ._outcomes import OUTCOMES, Outcome, outcome_of
from ._streams import async_stream, stream

if TYPE_CHECKING:
    from .._setup._config import Config
    from ._plan import Plan
    from ._types import SpanType

F = TypeVar("F", bound=Callable[..., Any])
P = ParamSpec("P")
T = TypeVar("T")
_NOTHING: Mapping[str, Any] = MappingProxyType({})
_untraced_turn: ContextVar[Span | None] = ContextVar("turntrace-untraced-turn", default=None)


class Span:
    """One piece of work. Make it with a factory or a `SpanType`; it has not started until you say so."""

    # fmt: off
    __slots__ = (
        "__weakref__", "_active", "_before", "_extras", "_face", "_first", "_given", "_host", "_invoker", "_nested",
        "_outer", "_own", "_plan", "_started", "_streamed", "_twin", "end_time", "fields", "first_item_time",
        "inherited", "notes", "on", "open_spans", "otel", "outcome", "parent", "resumes", "scope", "start_time",
        "state", "swept", "tally", "type",
    )
    # fmt: on

    def __init__(self, span_type: SpanType, fields: dict[str, Any], parent: Span | None = None) -> None:
        self.type = span_type
        self.fields = fields
        self.state: dict[Any, Any] = {}  # for plugins, under keys of their own
        self.on = False  # whether it is being written: it has started, tracing is on, and so is its type
        self.parent: Span | None = None
        self.scope: Span | None = None  # the nearest scope above it in the same trace
        self.outcome: Outcome | None = None
        self.otel: trace.Span = INVALID_SPAN
        self.start_time = self.end_time = 0  # Unix nanoseconds; they cover the whole work, across a sweep or a pause
        self.first_item_time: int | None = None  # when its stream first yielded
        self.inherited = _NOTHING  # the attributes handed down to it, and by it
        self.notes = _NOTHING  # what is handed down without being written
        self.swept = False
        self.resumes: str | None = None  # for a continuation, the id of the span that it continues
        self.tally = True  # swept or paused work ends more than once; this is true at just one of those ends
        self.open_spans: Sequence[Span] = ()  # after `resume`, the continuations of what was open in it

        self._given = parent
        self._started = self._streamed = False
        self._plan: Plan | None = None  # stays None while nobody would receive the span
        self._outer: Span | None = None  # what enclosed it at its start, which need not be its parent
        self._invoker: Span | None = None
        self._twin: Span | None = None  # the copy of it that a sweep ended
        self._host: trace.Span | None = None  # the host's span above a root
        self._face: trace.Span = INVALID_SPAN  # what other libraries see as current inside it
        self._first = _NOTHING  # the attributes that the SDK got at the start
        self._own: dict[str, Any] = {}  # those that it gets at the end
        self._extras: dict[str, Any] | None = None  # callers' attributes, which give way to the span's own
        self._before: Context | None = None  # the context to go back to, while its block runs
        self._nested = self._active = 0

    def __repr__(self) -> str:
        return f"<Span {self.type.name} {self.outcome or ('running' if self._started else 'not started')}>"

    @property
    def config(self) -> Config:
        """The configuration that it started under. For plugins' hooks."""
        assert self._plan, "this span is not traced"
        return self._plan.config

    @property
    def attributes(self) -> Mapping[str, Any]:
        """A copy of its attributes so far. The SDK span gets most of them only at the end."""
        return {**(self._extras or {}), **self._first, **self._own}

    def labels(self, *keys: str) -> dict[str, Any]:
        """Those of the given attributes that it has, to label a metric with."""
        attributes = {**self._first, **self._own}
        return {key: attributes[key] for key in keys if key in attributes}

    def nearest(self, type_name: str) -> Span | None:
        """The nearest enclosing span of a type, on or off, without passing a scope."""
        outer = self._outer
        while outer is not None and outer.type.name != type_name:
            outer = None if outer.type.scope else outer._outer
        return outer

    def start(self) -> Self:
        """Start, without becoming current."""
        if not self._started:
            self._started = True
            config = _runtime.config
            if config is None or config.providers.tracer is None:
                # Looking for a provider is the dearest part of doing nothing, so an untraced turn looks only once.
                turn = _untraced_turn.get()
                if turn is not None and not turn.outcome and self.type is not turn.type:
                    return self
                if (config := _runtime.discover()) is None:
                    _untraced_turn.set(self if self.type.name == "interaction" else None)
                    return self
            _starting.begin(self, config, get_context())
        return self

    def set(self, **fields: Any) -> None:
        """Set fields of the span's type. None leaves a field as it is."""
        if self._plan is None:
            self.fields.update(fields)
        else:
            _starting.apply(self, self._plan, fields)

    def set_attribute(self, key: str, value: Any) -> None:
        """Set any other attribute."""
        if value is not None and key:
            key = key if type(key) is str and key.isascii() else str(mend(key))
            (self._own if self._extras is None else self._extras)[key] = mend(value)

    def mark_item(self) -> None:
        """Say that a stream has produced an item, where `stream` cannot be used."""
        self._streamed = True
        if self.first_item_time is None and self._plan:
            self.first_item_time = self._plan.config.clock()

    def hand_down(self, attributes: Mapping[str, Any] = _NOTHING, **notes: str | int) -> None:
        """Give this span and its later descendants attributes, or notes, also in other traces and processes."""
        if attributes and self.on:
            mended = {key: mend(value) for key, value in attributes.items()}
            self._own.update(mended)
            self.inherited = {**self.inherited, **mended}
        if notes:
            self.notes = {**self.notes, **notes}

    def end(self, outcome: Outcome = "completed", error: BaseException | str | None = None, **fields: Any) -> None:
        """End, from any task or thread. An `error` implies `failed`. A second end does nothing."""
        if self.start().outcome:
            return
        if outcome not in OUTCOMES:
            if self._plan:
                self.config.misuse(f"an outcome is one of {', '.join(OUTCOMES)}")
            outcome = "completed"
        if fields:
            self.set(**fields)
        _ending.close(self, outcome if error is None else "failed", error)

    def end_with(self, exception: BaseException | None) -> None:
        """End as a block does that raises this exception, or none."""
        if exception is None or self._plan is None:
            _ending.close(self, "completed", None)
        elif not self.outcome:
            _ending.close(self, outcome_of(exception, self.type.name == "interaction", self.config), exception)

    def suspend(self) -> str:
        """End it and all that is open in it as `paused`. Return a token for `turntrace.resume`."""
        from .._crossing._pause import suspend

        return suspend(self.start())

    def __enter__(self) -> Self:
        if self.start()._plan is None:
            return self
        if self._before is not None:
            self._nested += 1
        elif self.outcome:
            self.config.misuse(f"a {self.type.name} span was entered after it had ended")
        else:
            before = self._before = get_context()
            put_context(Context({**before, OURS: self, OTEL: self._face}))
        return self

    def __exit__(self, kind: object, exception: BaseException | None, traceback: object) -> None:
        if self._plan is None:
            self.outcome = self.outcome or "completed"
        elif self._nested:
            self._nested -= 1
        elif (before := self._before) is not None:
            if get_context().get(OURS) is self or self._is_behind_current():
                put_context(before)
            self._before = None
            self.end_with(exception)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, exception: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, exception, traceback)

    @contextmanager
    def activate(self) -> Iterator[Self]:
        """Make it current for a block, without ending it."""
        before = get_context()
        put_context(self.start()._context())
        try:
            yield self
        finally:
            if self._is_behind_current():
                put_context(before)

    def __call__(self, function: F) -> F:
        """As a decorator: a new span like this one for each call."""
        return _wrapping.decorate(self._again, function)

    def run(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Start now, run a function or coroutine function inside the span, then end it."""
        return _wrapping.run(self.start(), function, args, kwargs)  # type: ignore[no-any-return]

    @overload
    def stream(self, items: AsyncIterable[T]) -> AsyncGenerator[T, Any]: ...
    @overload
    def stream(self, items: Iterable[T]) -> Generator[T, Any, Any]: ...
    def stream(self, items: Iterable[T] | AsyncIterable[T]) -> Any:
        """Start now, and be current while each item is produced. End when the stream does, or is closed or dropped."""
        self.start()
        return async_stream(self, aiter(items)) if isinstance(items, AsyncIterable) else stream(self, iter(items))

    def _context(self) -> Context:
        around: Context = get_context()
        return around if self._plan is None else Context({**around, OURS: self, OTEL: self._face})

    def _again(self) -> Span:
        span = Span(self.type, dict(self.fields), self._given)
        span._own.update(self._own)
        return span

    def _is_behind_current(self) -> bool:
        """False when a block ends in a context that has moved on, as that of a generator does when closed late."""
        inner, seen = get_context().get(OURS), set()
        while isinstance(inner, Span) and inner is not self and inner not in seen:
            seen.add(inner)
            inner = inner._outer if inner._before is None else inner._before.get(OURS)
        return inner is self
