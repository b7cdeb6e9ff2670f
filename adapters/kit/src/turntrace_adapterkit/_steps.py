"""One model call of a loop, and what can be inferred once the results of its tools come back."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

from turntrace import Span
from turntrace_tools import tool

from ._open_calls import OpenCalls, ToolRef
from ._other_tracers import mark_as_same_call

MAX_WAITING = 4096
"""How many answers may wait for their tools' results. Beyond that, the oldest is taken as never answered."""
INFERRED = "turntrace.inferred"
_REAL_TOOLS, _LATEST = "loops.real_tools", "loops.latest"
_IS_STEP = "loops.is_step"
_MAX_REAL_TOOLS = 256


class Step:
    """Call `start` with the request's span, `answered` when the answer is whole, and `end` when that span has ended."""

    def __init__(self, holder: Span, waiting: OpenCalls[Step], is_inferred: bool = False) -> None:
        self.holder = holder
        """The inferred turn, or else the app's own turn or subagent."""
        self.parent = holder if is_inferred else None
        """What to give as the `parent` of the request, and of a tool that is known to be this answer's."""
        self.calls: Sequence[ToolRef] = ()
        """The calls whose results it waits for."""
        self.is_doubtful = False
        """Results that fit it fitted another step too, so nothing more is inferred about it."""
        self._waiting = waiting
        self._request = holder  # until `start`
        self._resolved: Sequence[ToolRef] = ()  # the calls whose results its request carries
        self._answered_at = self._own_time = 0
        holder.state.setdefault(_REAL_TOOLS, ())  # from now on they are noted
        if is_inferred:
            holder.state[_LATEST] = self

    def follow(self, previous: Step, results: Sequence[ToolRef], at: int | None) -> None:
        self._resolved = list(previous.calls)
        previous.infer_tools(results, at)

    def start(self, request: Span) -> Span:
        self._request = request.start()
        request.state[_IS_STEP] = True
        if self.parent:
            mark_as_same_call(request)
        return request

    def answered(self, calls: Sequence[ToolRef]) -> None:
        """The answer is whole. Its stream may stay open while the app runs the tools that it asks for."""
        if calls and not self.calls:
            self.calls, self._answered_at = calls, self._request.now()
            self._waiting.add(self, calls)
            if len(self._waiting) > MAX_WAITING and (oldest := self._waiting.oldest()):
                oldest.give_up()

    def end(self, error: BaseException | str | None = None, since: int | None = None) -> None:
        """End an inferred turn too, unless a later request may go on with it.

        The time `since` the span was told to end is ours and not the tools'. It may hold the wait for the price list.
        """
        if since is not None:
            self._own_time = self._request.now() - since
        if (self._request.outcome or (error and "failed")) == "failed":  # another layer may have yet to end the span
            self.answered(self._resolved)  # the app may send the same results again
        if not self.calls:
            self._end_turn(error)

    def give_up(self) -> None:
        """If it is waiting for results, take it that they never come."""
        if self._waiting.remove(self):
            self._end_turn()

    def doubt(self) -> None:
        self.is_doubtful = True
        self._end_turn()

    def is_stale(self) -> bool:
        """Whether it is doubtful, and so old that its results can no longer be expected."""
        if not self.is_doubtful:
            return False
        idle_seconds = (self._request.now() - self._answered_at) / 1e9
        config = self._request.config
        return not config.in_force or idle_seconds > config.settings["ttl_seconds"]

    def infer_tools(self, results: Sequence[ToolRef], until: int | None) -> None:
        """Write a span from the answer until the next request for each tool that has a result and no real span."""
        request = self._request
        if self.calls is self._resolved:
            return  # they were written before the attempt that failed
        real = [span for span in list(self.holder.state[_REAL_TOOLS]) if span.start_time >= request.start_time]
        parent = request.parent if request.parent and not request.parent.outcome else self.holder
        for call in _without_real_spans(_with_results(self.calls, results), real):
            span = tool(call.name or "tool", call.id, parent=parent)
            span.state[INFERRED] = True
            span.start(at=(request.end_time or self._answered_at) + self._own_time).set_attribute(INFERRED, True)
            span.end(error="The tool's result is marked as an error" if call.failed else None, at=until)

    def _end_turn(self, error: BaseException | str | None = None) -> None:
        turn, request = self.parent, self._request
        if turn is None or turn.outcome:
            return
        # A turn that waited has not kept the exception, which holds the app's frames.
        error = (error or "Its last model call failed") if request.outcome == "failed" else None
        ends = [span.end_time or turn.now() for span in list(turn.state[_REAL_TOOLS])]
        turn.state.pop(_LATEST, None)
        turn.end(request.outcome or "completed", error, at=max([request.end_time or self._answered_at, *ends]))


def is_step(request: Span) -> bool:
    """Whether some layer has made this request a step already."""
    return _IS_STEP in request.state


def note_real_tool(span: Span) -> None:
    holder = span.scope or span.parent
    if holder and INFERRED not in span.state and _REAL_TOOLS in holder.state:
        if not holder.state[_REAL_TOOLS]:
            holder.state[_REAL_TOOLS] = deque(maxlen=_MAX_REAL_TOOLS)
        holder.state[_REAL_TOOLS].append(span)


def end_if_unanswered(turn: Span) -> None:
    if step := turn.state.get(_LATEST):
        step.give_up()


def _with_results(calls: Sequence[ToolRef], results: Sequence[ToolRef]) -> list[ToolRef]:
    """The calls that have a result, each marked as failed if its result is."""
    by_id = {result.id: result for result in results if result.id}
    if any(call.id in by_id for call in calls):
        return [call._replace(failed=by_id[call.id].failed) for call in calls if call.id in by_id]
    # They were matched by name, so there is a result for each.
    left = list(results[-len(calls) :])
    answered = []
    for call in calls:
        result = next((result for result in left if result.name == call.name), None)
        if result is not None:
            left.remove(result)
            answered.append(call._replace(failed=result.failed))
    return answered


def _without_real_spans(calls: list[ToolRef], real: list[Span]) -> list[ToolRef]:
    """Each real span stands for one call: that of its id, else one of its name, else any if it has no id."""
    spans = [ToolRef.of(span.fields.get("call_id"), span.fields.get("name")) for span in real]
    for is_same in (_same_id, _same_name, _unidentified):
        for span in list(spans):
            if call := next((call for call in calls if is_same(span, call)), None):
                calls.remove(call)
                spans.remove(span)
    return calls


def _same_id(span: ToolRef, call: ToolRef) -> bool:
    return span.id is not None and span.id == call.id


def _same_name(span: ToolRef, call: ToolRef) -> bool:
    return span.name == call.name


def _unidentified(span: ToolRef, call: ToolRef) -> bool:
    return span.id is None
