"""One cause's part in a change of duration, and the reason for it."""

from typing import Any, NamedTuple

from turntrace_analysis.measures.causes import Cause, Spent

_MAIN_PART = 0.75  # of a change, for it to be put down to one reason alone


class CauseChange(NamedTuple):
    type: str
    name: str
    before: Spent
    """In a mean turn."""
    after: Spent

    @property
    def label(self) -> str:
        return str(Cause(self.type, self.name))

    @property
    def change_ms(self) -> float:
        return (self.after.own - self.before.own) / 1e6

    @property
    def each_ms(self) -> tuple[float, float]:
        """How long one call ran, before and after."""
        return self.before.running / self.before.spans / 1e6, self.after.running / self.after.spans / 1e6

    @property
    def reason(self) -> str:
        """A cause's time is its number of calls, times their length, times the share of that which was waited for."""
        before, after = self.before, self.after
        if not before.spans or not after.spans:
            return "new" if after.spans else "gone"
        each_before, each_after = self.each_ms
        awaited = (before.own + after.own) / (before.running + after.running or 1)
        by_count = (after.spans - before.spans) * (each_before + each_after) / 2 * awaited
        by_speed = (each_after - each_before) * (before.spans + after.spans) / 2 * awaited
        by_overlap = self.change_ms - by_count - by_speed
        parts = {
            "called more often" if by_count > 0 else "called less often": abs(by_count),
            "slower" if by_speed > 0 else "quicker": abs(by_speed),
            "overlaps less" if by_overlap > 0 else "overlaps more": abs(by_overlap),
        }
        first, second, _ = sorted(parts, key=parts.__getitem__, reverse=True)
        return first if parts[first] >= _MAIN_PART * sum(parts.values()) else f"{first} and {second}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "type": self.type,
            "name": self.name,
            "change_ms": round(self.change_ms, 9),
            "before_ms": round(self.before.own / 1e6, 9),
            "after_ms": round(self.after.own / 1e6, 9),
            "before_calls": round(self.before.spans, 9),
            "after_calls": round(self.after.spans, 9),
            "reason": self.reason,
        }
