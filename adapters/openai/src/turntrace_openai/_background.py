"""Responses that run in the background. One is a single call, from `create` to the `retrieve` that finds it done."""

import os

from turntrace_adapterkit.apis import Responses

_MAX_PENDING = 1024
_pending: dict[str, tuple[Responses, int]] = {}
"""By the response's id: its call, and when it was last heard of."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pending.clear)


def keep(call: Responses, response_id: str) -> None:
    _pending[response_id] = call, call.span.now()
    if call.owned:
        call.span.when_abandoned(lambda span: _give_up(response_id))
    for oldest in list(_pending)[:-_MAX_PENDING]:
        _give_up(oldest)


def take(path: str) -> Responses | None:
    """The call that a request for this path asks about or cancels. `keep` it again if it is still not done."""
    if not _pending:
        return None
    found = _pending.pop(path.partition("?")[0].removeprefix("/responses/").removesuffix("/cancel"), None)
    return found[0] if found and not found[0].span.outcome else None


def _give_up(response_id: str) -> None:
    """Its result is fetched elsewhere or never, so its usage stays unknown."""
    if found := _pending.pop(response_id, None):
        call, heard_at = found
        call.finished, call.last_event_at = True, heard_at
        call.end()
