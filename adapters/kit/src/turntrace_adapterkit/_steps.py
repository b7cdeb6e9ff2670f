"""One model call of a loop, and what can be inferred once the results of its tools come back."""

from collections import deque
from collections.abc import Sequence
from typing import Any

from turntrace import Span
from turntrace_tools import tool

from ._open_calls import OpenCalls, ToolRef
from ._other_tracers import CallSite
from .messages import get

MAX_WAITING = 4096
"""How many answers may wait for their tools' results. Beyond that, the oldest is taken as never answered."""
INFERRED = "turntrace.inferred"
REAL_TOOLS = "loops.real_tools"
_LATEST = "loops.latest"
_IS_STEP = "loops.is_step"
_MAX_REAL_TOOLS = 256


class Step:
    """Call `start` with the request's span, `answered` when the answer is whole, and `end` when that span has ended."""

    def __init__(self, holder: Span, waiting: OpenCalls[Step], site: CallSite | None = None) -> None:
        """Only the steps of an inferred turn have a `site`."""
        self.holder = holder
        """The inferred turn, or else the app's own turn or subagent."""
        self.parent = holder if site else None
        """What to give as the `parent` of the request, and of a tool that is known to be this answer's."""
        self.calls: Sequence[ToolRef] = ()
        """The calls whose results it waits for."""
        self.is_doubtful = False
        """Results that fit it fitted another step too, so nothing more is inferred about it."""
        self.is_forced = False
        """The request made the model call a tool. That is how apps ask for structured output, which no tool follows."""
        self.site = site
        self._waiting = waiting
        self._unfinished: int | None = None  # the hash of a conversation that got no whole answer
        self._side_request: Span | None = None
        self._request = holder  # until `start`
        self._resolved: Sequence[ToolRef] = ()  # the calls whose results its request carries
        self._answered_at = self._own_time = 0
        holder.state.setdefault(REAL_TOOLS, ())  # from now on they are noted
        if site:
            holder.state[_LATEST] = self

    def follow(self, previous: Step, results: Sequence[ToolRef], at: int | None) -> None:
        self._resolved = list(previous.calls)
        previous.infer_tools(results, at)

    def start(self, request: Span) -> Span:
        self._request = request.start()
        request.state[_IS_STEP] = True
        if self.site:
            self.site.mark_same_call(request)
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

    def left_unfinished(self, conversation: Sequence[Any]) -> None:
        """The call failed or the model paused, so the app may send this conversation again."""
        if self.site and conversation:
            self._unfinished = _hash_of(conversation)

    def is_repeated_by(self, conversation: Sequence[Any], site: CallSite) -> bool:
        """Whether a request tries this one again, or asks the model to go on from its pause."""
        if self._unfinished is None or self.calls or not self._is_recent_at(site):
            return False
        return self._unfinished == _hash_of(conversation)

    def is_running_tools_at(self, site: CallSite) -> bool:
        return self in self._waiting and not (self.is_doubtful or self.is_forced) and self._is_recent_at(site)

    def add_side_request(self, request: Span) -> None:
        """One of its tools has made a call that is no chat. The turn lasts at least until that has ended."""
        self._side_request = request

    def give_up(self) -> None:
        """If it is waiting for results, take it that they never come."""
        if self._waiting.remove(self):
            self._end_turn()

    def doubt(self) -> None:
        self.is_doubtful = True
        self._end_turn()

    def is_stale(self) -> bool:
        """Whether it is doubtful, and so old that its results can no longer be expected."""
        return self.is_doubtful and self._has_expired()

    def _is_recent_at(self, site: CallSite) -> bool:
        return self.site is not None and self.site.around == site.around and not self._has_expired()

    def _has_expired(self) -> bool:
        idle_seconds = (self._request.now() - (self._answered_at or self._request.end_time)) / 1e9
        config = self._request.config
        return not config.in_force or idle_seconds > config.settings["ttl_seconds"]

    def infer_tools(self, results: Sequence[ToolRef], until: int | None) -> None:
        """Write a span from the answer until the next request for each tool that has a result and no real span."""
        request = self._request
        if self.calls is self._resolved:
            return  # they were written before the attempt that failed
        real = [span for span in list(self.holder.state[REAL_TOOLS]) if span.start_time >= request.start_time]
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
        end = request.end_time or self._answered_at
        for span in filter(None, (*turn.state[REAL_TOOLS], self._side_request)):
            end = max(end, span.end_time or turn.now())
        turn.state.pop(_LATEST, None)
        turn.end(request.outcome or "completed", error, at=end)


def is_step(request: Span) -> bool:
    """Whether some layer has made this request a step already."""
    return _IS_STEP in request.state


def note_real_tool(holder: Span, span: Span) -> None:
    if INFERRED not in span.state:
        if not holder.state[REAL_TOOLS]:
            holder.state[REAL_TOOLS] = deque(maxlen=_MAX_REAL_TOOLS)
        holder.state[REAL_TOOLS].append(span)


def end_if_unanswered(turn: Span) -> None:
    if step := turn.state.get(_LATEST):
        step.give_up()


def _hash_of(conversation: Sequence[Any]) -> int:
    """Without what the model has said since it was last spoken to."""
    messages = list(conversation)
    while messages and get(messages[-1], "role") in ("assistant", "model"):
        messages.pop()
    return hash(repr(messages))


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
