"""A span's lifecycle: the one way in which it starts, and the one way in which it ends."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self, cast

from opentelemetry import trace
from opentelemetry.trace import INVALID_SPAN

from .._context import HANDED_DOWN, Context
from .._model import _labels
from .._model._outcomes import Outcome
from .._model._parents import Placement, current_spans, place
from .._model._rules import TURN, TypeRules
from .._runtime import _clock, _deferred, _sweeper
from .._runtime._config import Config
from .._runtime._hooks import Calls
from .._runtime._plan import Plan
from .._runtime._tracing import Tracing
from .._warnings import report_failure, report_misuse, report_plugin_failure
from . import _sdk
from ._attributes import NO_HERITAGE, NOTHING, Attributes, Heritage
from ._stages import CALLER, CALLER_AFTER_SWEEP, ENDED, ENDING, NEW, OPEN, STARTING, SWEEP, SWEPT, UNTRACED, EndedBy

_NOWHERE: Placement[Any] = Placement()


class BaseSpan:
    """The state of a span. `Span` adds the forms that callers use; the methods here are for the core."""

    __slots__ = (
        "_attributes",
        "_ended_by",
        "_plan",
        "_swept_copy",
        "blocks",
        "clock_offset",
        "config",
        "current_otel_span",
        "end_time",
        "fields",
        "first_item_time",
        "has_streamed",
        "last_activity",
        "on",
        "on_abandon",
        "otel",
        "outcome",
        "placement",
        "resumes",
        "stage",
        "start_time",
        "state",
        "type",
    )

    # Only a traced span has these.
    _attributes: Attributes
    _ended_by: EndedBy | None
    _swept_copy: Self
    config: Config
    """The configuration that it started under."""
    last_activity: int
    has_streamed: bool
    on_abandon: Callable[[Any], None] | None
    clock_offset: int
    """What turns the monotonic clock into Unix time. Only a root reads the wall clock, and its whole tree shares this.

    So a step of the wall clock changes no duration, and moves no child out of its parent.
    """
    blocks: dict[int, tuple[Context, Context]]
    """For each `with` that is running: the context inside it and the one to go back to, by the former's identity."""

    def __init__(self, span_type: TypeRules, fields: dict[str, Any], parent: BaseSpan | None = None) -> None:
        self.type = span_type
        self.fields = fields
        self.state: dict[Any, Any] = {}
        self.stage = NEW
        self.outcome: Outcome | None = None
        self.on = False
        """Whether it is being written: it has started, tracing is on, and so is its type."""
        self.otel: trace.Span = INVALID_SPAN
        self.current_otel_span: trace.Span = INVALID_SPAN
        """What other libraries see as current inside it. If its type is off, that is the span around it."""
        self.placement: Placement[Any] = _NOWHERE if parent is None else Placement(parent)
        self.start_time = self.end_time = 0
        """Unix nanoseconds. They cover the whole work, across a sweep or a pause."""
        self.first_item_time: int | None = None
        self.resumes: str | None = None
        """For a continuation, the id of the span that it continues."""
        self._plan: Plan | None = None  # stays None if nobody would receive the span

    @property
    def is_traced(self) -> bool:
        return self._plan is not None

    def now(self) -> int:
        """The time in Unix nanoseconds, on the clock of its tree, which never steps."""
        return _clock.wall() if self._plan is None else _clock.monotonic() + self.clock_offset

    @property
    def heritage(self) -> Heritage:
        return NO_HERITAGE if self._plan is None else self._attributes.heritage

    @property
    def labels(self) -> Mapping[str, str]:
        return NOTHING if self._plan is None else self._attributes.labels

    def add_labels(self, labels: Mapping[str, str]) -> None:
        if self._plan is not None and labels:
            self._attributes.add_labels(labels)

    def begin(self, tracing: Tracing, context: Any, at: int | None = None, first_start: int | None = None) -> None:
        """Start in this context. `first_start` is when the work began, if it has been paused since."""
        self.stage, self.blocks, self.has_streamed = STARTING, {}, False
        self._ended_by = self.on_abandon = None
        try:
            plan = tracing.plans.get(self.type) or tracing.make_plan(self.type)
            self.config, self.on = plan.config, plan.on
            given = self.placement.parent
            current, otel = current_spans(context)
            if given is not None or current is None or current.outcome:
                given, context = self._prepare_to_place(tracing, plan, given, context)
                current, otel = (given, given.current_otel_span) if given else current_spans(context)
            choose = partial(self._ask_for_parent, plan, "resolve_parent") if plan.plugins_choose_parents else None
            placement = self.placement = place(self.type, plan.on, given, current, otel, choose)

            above = placement.parent or placement.invoker
            now = self.last_activity = _clock.monotonic()
            self.clock_offset = above.clock_offset if above else _clock.wall() - now
            at = at or now + self.clock_offset
            self.start_time = first_start or at

            self._fill_in(plan, above, context)
            self._plan = plan
            if plan.before_start:
                self._call_plugins(plan.before_start)
            if plan.on:
                self._write_start(plan, context, at)
            else:
                self.current_otel_span = otel or INVALID_SPAN
            if plan.ttl < _sweeper.shortest_ttl:
                _sweeper.watch(plan.ttl)
            _sweeper.open_spans[self] = plan.ttl
            if plan.after_start:
                self._call_plugins(plan.after_start)
            if self.stage is STARTING:
                self.stage = OPEN
        except BaseException as error:
            self._give_up_start(error)

    def close(
        self,
        outcome: Outcome,
        error: BaseException | str | None = None,
        at: int | None = None,
        ended_by: EndedBy = CALLER,
        in_finalizer: bool = False,
    ) -> None:
        """End the span once. Inside the garbage collector or a finalizer, queue the rest: a plugin may hold a lock."""
        if self._plan is None:
            self.stage, self.outcome = ENDED, self.outcome or outcome
            return
        if _sweeper.open_spans.pop(self, None) is None:
            with _sweeper.lock:  # a sweep may be under way
                if self.stage is not SWEPT:
                    return
                self.stage = ENDING
            ended_by = CALLER_AFTER_SWEEP
        self.stage, self.outcome, self._ended_by = ENDING, outcome, ended_by
        now = _clock.monotonic()
        end_time = at or now + self.clock_offset
        self.end_time = end_time if end_time > self.start_time else self.start_time
        self.on_abandon = None
        _sweeper.pass_activity_on(self, now)

        if in_finalizer or _deferred.is_collecting():
            _sweeper.defer(partial(self._finish, error))
            return
        # A scope's totals need all that has ended beneath it, and a tree is whole once its root has been written.
        if _deferred.queue and (self.type.scope or self.placement.parent is None):
            _deferred.finish_queued()
        self._finish(error)

    def abort(self) -> None:
        self.close("aborted")

    def sweep(self) -> None:
        """Write it as abandoned. That is a guess, so it is a copy that ends, and the span itself stays usable."""
        with _sweeper.lock:
            if _sweeper.open_spans.pop(self, None) is None:
                return
            copied: Self = cast(Self, object.__new__(type(self)))
            for slot in BaseSpan.__slots__:
                setattr(copied, slot, getattr(self, slot, None))
            self.stage, self._swept_copy = SWEPT, copied
            copied._end_as_swept()

    def _prepare_to_place(self, tracing: Tracing, plan: Plan, given: Any, context: Any) -> tuple[Any, Any]:
        """The parent and the context to go by, for a span that was given a parent or has no open span around it."""
        if given is not None:
            if given.is_traced:
                return given, context
            if given.stage is NEW:
                report_misuse(f"the parent given to a {self.type.name} span has not started")
        tracing.refresh()
        current, otel = current_spans(context)
        if otel is None and (remote := tracing.remote_parent()):
            context = Context({**context, **remote})
        if current is None and self.type.name != TURN and not self.resumes:
            return self._ask_for_parent(plan, "orphan_parent"), context
        return None, context

    def _ask_for_parent(self, plan: Plan, hook: str, *args: object) -> Any:
        answers = plan.hooks.ask(hook, self, *args).values()
        return next((answer for answer in answers if isinstance(answer, BaseSpan) and answer.on), None)

    def _fill_in(self, plan: Plan, above: BaseSpan | None, context: Any) -> None:
        placement = self.placement
        if above is None:
            heritage = context.get(HANDED_DOWN) or NO_HERITAGE
        else:
            heritage = above.heritage
            enclosing = placement.enclosing
            if enclosing is not above and enclosing is not None and enclosing.heritage is not heritage:
                heritage = Heritage(heritage.attributes, enclosing.heritage.notes)  # a span that is off has notes too

        attributes = self._attributes = Attributes(plan, heritage)
        if given := self.fields:
            self.fields = {}
            attributes.set_fields(given, self.fields)
        if plan.is_in_conversation and (session := attributes.heritage.attributes.get("session.id")):
            attributes.pending["gen_ai.conversation.id"] = session
        if placement.is_background:
            attributes.pending["turntrace.background"] = True
        if self.type.scope or placement.parent is None:
            scope = above if above is None or above.type.scope else above.placement.scope
            block = _labels.block_in(context)
            for labels in (plan.config.settings["labels"], scope and scope.labels, block and block.labels):
                if labels:
                    attributes.add_labels(labels)

    def _write_start(self, plan: Plan, context: Any, at: int) -> None:
        placement, attributes = self.placement, self._attributes
        otel_parent, invoker = placement.otel_parent, placement.invoker
        name = plan.name if plan.is_classic else _sdk.conventional_name(plan, attributes, self.fields)
        if self.resumes:
            self.otel = _sdk.start_continuation(name, plan, self.resumes, otel_parent, at)
        elif invoker or self.type.linked:
            target = invoker.otel if invoker else otel_parent
            links = None if target is None else _sdk.link_to(target, plan, attributes)
            self.otel = _sdk.start(name, plan, attributes, context, None, links, at)
            otel_parent = None
        else:
            self.otel = _sdk.start(name, plan, attributes, context, otel_parent, None, at)
        self.current_otel_span = self.otel

        if placement.parent is None:
            # A root keeps no other turn in memory, nor from being swept.
            self.placement = Placement(otel_parent=otel_parent)
            if invoker and not invoker.outcome:
                invoker.note_spawned(self.otel)

    def note_spawned(self, root: trace.Span) -> None:
        spawned = self._attributes.pending.setdefault(f"{self.config.namespace}.spawned.trace_ids", [])
        spawned.append(f"{root.get_span_context().trace_id:032x}")

    def _give_up_start(self, error: BaseException) -> None:
        """Tracing has failed, or the agent was interrupted just now. The caller will not end this span."""
        if self in _sweeper.open_spans:
            self.close("aborted")
        else:
            self.stage, self.on, self._plan = UNTRACED, False, None
        if not isinstance(error, Exception):
            raise error
        report_failure(f"starting a {self.type.name} span", error)

    def _end_as_swept(self) -> None:
        self.stage, self.outcome, self._ended_by = ENDING, "aborted", SWEEP
        self.fields, self._attributes = dict(self.fields), self._attributes.copy()
        self.end_time = self.now()
        namespace = self.config.namespace
        self._attributes.pending[f"{namespace}.span.ttl_expired"] = True
        self._attributes.pending[f"{namespace}.span.duration_ms"] = (self.end_time - self.start_time) // 1_000_000
        self._finish(None)

    def _finish(self, error: BaseException | str | None) -> None:
        plan = self._plan
        assert plan
        try:
            try:
                if self._ended_by is CALLER_AFTER_SWEEP and self.on:
                    self._continue_after_sweep(plan)
                if self.outcome == "failed" or (error is not None and self.outcome != "completed"):
                    self._attributes.pending.update(plan.config.gate.error(error))
                if plan.before_end:
                    self._call_plugins(plan.before_end)
            finally:  # the span is written even if the agent is interrupted in a plugin
                self.stage = ENDED
                if self.on:
                    if self.resumes:
                        swept: Self | None = self._swept_copy if self._ended_by is CALLER_AFTER_SWEEP else None
                        self._attributes.drop_what_was_counted(swept.written_attributes() if swept else {})
                    _sdk.end(self.otel, plan, self._attributes, self.outcome, self.end_time)
        except Exception as failure:
            report_failure(f"ending a {self.type.name} span", failure)

    def written_attributes(self) -> dict[str, Any]:
        return self._attributes.own()

    def _continue_after_sweep(self, plan: Plan) -> None:
        name = plan.name if plan.is_classic else _sdk.conventional_name(plan, self._attributes, self.fields)
        swept_at = self._swept_copy.end_time
        self.resumes = _sdk.span_id_of(self.otel)
        self.otel = _sdk.start_continuation(name, plan, self.resumes, self.otel, swept_at)
        self.end_time = max(self.end_time, swept_at)

    def _call_plugins(self, calls: Calls) -> None:
        for plugin, function in calls:
            try:
                function(self)
            except Exception as error:
                report_plugin_failure(plugin, error)
