"""How work ended, and which outcome an exception stands for."""

from collections.abc import Callable, Iterable
from typing import Literal, get_args

Outcome = Literal["completed", "failed", "cancelled", "aborted", "denied", "paused"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

# By name, so that asyncio, trio and greenlet need not be imported.
_CANCELLATIONS = {"CancelledError", "Cancelled", "GeneratorExit", "GreenletExit"}

control_flow: dict[type[BaseException], Outcome] = {}


def treat_as(exception_type: type[BaseException], outcome: Outcome) -> None:
    """Declare an exception and its subclasses to be control flow: a span that one leaves ends with this outcome."""
    if not (isinstance(exception_type, type) and issubclass(exception_type, BaseException)):
        raise TypeError(f"turntrace: treat_as() takes an exception class, not {exception_type!r}")
    if outcome not in OUTCOMES:
        raise ValueError(f"turntrace: an outcome is one of {', '.join(OUTCOMES)}, not {outcome!r}")
    control_flow[exception_type] = outcome


def declared_outcome(error: object) -> Outcome | None:
    """What `treat_as` said of the nearest class of this error."""
    for kind in type(error).__mro__:
        if kind in control_flow:
            return control_flow[kind]
    return None


def outcome_of(
    error: BaseException, is_turn: bool, ask_plugins: Callable[[BaseException], Iterable[object]]
) -> Outcome:
    """The outcome of a block that raises this exception."""
    if declared := declared_outcome(error):
        return declared
    for answer in ask_plugins(error):
        if answer in OUTCOMES:
            return answer
    if isinstance(error, BaseExceptionGroup):
        outcomes = {outcome_of(inner, is_turn, ask_plugins) for inner in error.exceptions}
        return outcomes.pop() if len(outcomes) == 1 else "failed"
    if isinstance(error, SystemExit):
        return "completed" if is_turn and error.code in (0, None) else "aborted"
    if isinstance(error, KeyboardInterrupt):
        return "aborted"
    if any(kind.__name__ in _CANCELLATIONS for kind in type(error).__mro__):
        return "cancelled"
    return "failed"
