"""A span, in the forms in which callers use it."""

from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self, overload

from opentelemetry.trace import NonRecordingSpan

from .._context import OTEL_SPAN, SPAN, Context, get_context, run_in, set_context
from .._model._outcomes import OUTCOMES, Outcome, declared_outcome, outcome_of
from .._model._parents import current_spans
from .._model._rules import TURN, TypeRules
from .._runtime import _tracing
from .._warnings import report_misuse
from . import _functions, _sdk, _streams
from ._stages import NEW, UNTRACED, Stage
from ._suspend import suspend
from ._view import COUNTED, PRESET, SpanView

_untraced_turn: ContextVar[Span | None] = ContextVar("turntrace-untraced-turn", default=None)
RESUMED = sentinel("RESUMED")
"""The key in `state` of the continuations that `resume` started inside a span."""


class Span(SpanView):
    """One piece of work. Make it with a factory or a `SpanType`; it has not started until you say so."""

    __slots__ = ("__weakref__",)

    def __repr__(self) -> str:
        return f"<Span {self.type.name} {self.outcome or self.stage.value}>"

    @property
    def parent(self) -> Span | None:
        return self.placement.parent

    @property
    def scope(self) -> Span | None:
        """The nearest scope above it in the same trace."""
        return self.placement.scope

    def nearest(self, type_name: str) -> Span | None:
        """The nearest enclosing span of a type, on or off, without passing a scope."""
        span: Span | None = self.placement.enclosing
        while span is not None and span.type.name != type_name:
            span = None if span.type.scope else span.placement.enclosing
        return span

    @property
    def open_spans(self) -> Sequence[Span]:
        """After `resume`, the continuations of what was open in it."""
        return self.state.get(RESUMED, ())  # type: ignore[no-any-return]

    @property
    def is_entered(self) -> bool:
        return self._plan is not None and bool(self.blocks)

    def start(self, at: int | None = None) -> Self:
        """Start, without becoming current. `at` dates it back, in Unix nanoseconds."""
        if self.stage is not NEW:
            return self
        tracing = _tracing.active
        if tracing is None or tracing.config.providers.tracer is None:
            # Looking for a provider is the dearest part of doing nothing, so an untraced turn looks only once.
            turn = _untraced_turn.get()
            if turn is not None and not turn.outcome and self.type is not turn.type:
                self.stage = UNTRACED
                return self
            if (tracing := _tracing.discover()) is None:
                self.stage = UNTRACED
                _untraced_turn.set(self if self.type.name == TURN else None)
                return self
        self.begin(tracing, get_context(), at)
        if self.state and (preset := self.state.pop(PRESET, None)):
            self.set_attributes(preset)
        return self

    def start_after(self, ended: Span) -> Self:
        """Start as a continuation of a span that has been written, because its work has turned out to go on."""
        self.resumes, self.state[COUNTED] = _sdk.span_id_of(ended.otel), True
        beneath = Context({**get_context(), OTEL_SPAN: NonRecordingSpan(ended.otel.get_span_context())})
        run_in(beneath, self.start, ended.end_time)
        self.start_time = ended.start_time  # waits are measured from when the work began
        return self

    def end(
        self,
        outcome: Outcome | None = None,
        error: BaseException | str | None = None,
        *,
        at: int | None = None,
        **fields: Any,
    ) -> None:
        """End, from any task or thread. The default is `completed`, or `failed` with an error. Only one end counts."""
        if self.start(at).outcome:
            return
        if outcome is not None and outcome not in OUTCOMES:
            if self._plan is not None:
                report_misuse(f"an outcome is one of {', '.join(OUTCOMES)}")
            outcome = None
        if outcome is None:
            outcome = "completed" if error is None else declared_outcome(error) or "failed"
        if fields:
            self.set(**fields)
        self.close(outcome, error, at)

    def end_with(self, exception: BaseException | None) -> None:
        """End as a block does that raises this exception, or none."""
        if exception is None:
            self.close("completed")
        elif not self.outcome:
            outcome = outcome_of(exception, self.type.name == TURN, self._ask_for_outcomes)
            self.close(outcome, exception if outcome == "failed" else None)

    def end_as_dropped(self) -> None:
        if not self.outcome:
            self.close("cancelled", in_finalizer=True)

    def suspend(self) -> str:
        """End it and all that is open in it as `paused`. Return a token for `turntrace.resume`."""
        return suspend(self.start())

    def __enter__(self) -> Self:
        self.start()
        if self._plan is None:
            return self
        if self.outcome and not self.blocks:
            report_misuse(f"a {self.type.name} span was entered after it had ended")
            return self
        outside = get_context()
        inside = Context({**outside, SPAN: self, OTEL_SPAN: self.current_otel_span})
        try:
            self.blocks[id(inside)] = inside, outside
            set_context(inside)
        except BaseException as interruption:  # the block will not run, so nothing else would undo this
            self.__exit__(None, interruption, None)
            raise
        return self

    def __exit__(self, kind: object, exception: BaseException | None, traceback: object) -> None:
        """Several tasks may be inside one span. The last to leave ends it."""
        if self._plan is not None:
            if block := self.blocks.pop(id(get_context()), None):
                set_context(block[1])
            elif self.blocks:
                self._leave_changed_context()
            else:
                return  # it was entered after it had ended
            if self.blocks:
                return
        if exception is None:
            self.close("completed")
        else:
            self.end_with(exception)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, exception: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, exception, traceback)

    @contextmanager
    def activate(self) -> Iterator[Self]:
        """Make it current for a block, without ending it."""
        outside, inside = get_context(), self.start().context_inside()
        try:
            set_context(inside)
            yield self
        finally:
            if get_context() is inside or self._encloses_current():
                set_context(outside)

    def __call__[F: Callable[..., Any]](self, function: F) -> F:
        """As a decorator: a new span like this one for each call."""
        return _functions.decorate(self.clone, function)

    def run[**P, T](self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Start now, run a function or coroutine function inside the span, then end it."""
        return _functions.calling(self.start, function)(*args, **kwargs)  # type: ignore[no-any-return]

    @overload
    def stream[T](self, items: AsyncIterable[T]) -> AsyncGenerator[T, Any]: ...
    @overload
    def stream[T](self, items: Iterable[T]) -> Generator[T, Any, Any]: ...
    def stream[T](self, items: Iterable[T] | AsyncIterable[T]) -> Any:
        """Start now, and be current while each item is produced. End when the stream does, or is closed or dropped."""
        if isinstance(items, AsyncIterable):
            return _streams.wrap_async(self.start(), aiter(items))
        return _streams.wrap(self.start(), iter(items))

    def context_inside(self) -> Context:
        outside: Context = get_context()
        if self._plan is None:
            return outside
        return Context({**outside, SPAN: self, OTEL_SPAN: self.current_otel_span})

    def clone(self) -> Span:
        """A span like this one that has not started."""
        span = Span(self.type, dict(self.fields), self.placement.parent)
        if PRESET in self.state:
            span.state[PRESET] = dict(self.state[PRESET])
        return span

    def __copy__(self) -> Self:
        return self  # it stands for one piece of work, however often the state that holds it is copied

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """In another process, one that has not started can start. One that has is a stand-in that writes nothing."""
        stage = NEW if self.stage is NEW else UNTRACED
        return _unpickle, (self.type, self.fields, self.state.get(PRESET), stage, self.outcome)

    def _leave_changed_context(self) -> None:
        """The block left something current behind it, or it ends in another context, as a late generator does."""
        is_here = self._encloses_current()
        _, (_, outside) = self.blocks.popitem()
        if is_here:
            set_context(outside)

    def _encloses_current(self) -> bool:
        span, seen = get_context().get(SPAN), set()
        while isinstance(span, Span) and span is not self and span not in seen:
            seen.add(span)
            blocks = list(span.blocks.values())
            span = blocks[-1][1].get(SPAN) if blocks else span.placement.enclosing
        return span is self

    def _ask_for_outcomes(self, error: BaseException) -> Iterable[object]:
        return self._plan.hooks.ask("outcome", error).values() if self._plan else ()


def _unpickle(
    span_type: TypeRules, fields: dict[str, Any], preset: dict[str, Any] | None, stage: Stage, outcome: Outcome | None
) -> Span:
    span = Span(span_type, fields)
    span.stage, span.outcome = stage, outcome
    if preset:
        span.state[PRESET] = preset
    return span


def current() -> Span | None:
    """The span in whose context this code runs. It may have ended, or be of a type that is off."""
    span: Span | None = current_spans(get_context())[0]
    return span
