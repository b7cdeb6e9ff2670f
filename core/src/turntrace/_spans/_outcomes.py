"""How work ended."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, get_args

if TYPE_CHECKING:
    from .._setup._config import Config

Outcome = Literal["completed", "failed", "cancelled", "aborted", "denied", "paused"]
OUTCOMES = get_args(Outcome)


def outcome_of(error: BaseException, is_turn: bool, config: Config) -> Outcome:
    for answer in config.hooks.ask("outcome", error).values():
        if answer in OUTCOMES:
            return answer  # type: ignore[no-any-return]
    if isinstance(error, BaseExceptionGroup):
        outcomes = {outcome_of(inner, is_turn, config) for inner in error.exceptions}
        return outcomes.pop() if len(outcomes) == 1 else "failed"
    if isinstance(error, SystemExit):
        return "completed" if is_turn and error.code in (0, None) else "aborted"
    if isinstance(error, KeyboardInterrupt):
        return "aborted"
    # By name, so that neither asyncio nor trio has to be imported.
    names = {kind.__name__ for kind in type(error).__mro__}
    return "cancelled" if names & {"CancelledError", "Cancelled", "GeneratorExit"} else "failed"
