"""Listening in on any `Transport`, which is where every message passes as soon as it is sent or has arrived."""

import copy
import json
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any

import anyio
from claude_agent_sdk import Transport
from turntrace import Span
from turntrace_adapterkit.patching import Function, Overrides, has_parameter

from ._adapter import adapter
from ._session import Session
from ._transcripts import read_calls

_TAP = "_turntrace_tap"
_ALWAYS_REPORTED = ("SessionStart", "Setup")


class _Tap:
    """Shared by a transport and any that it wraps, so a message may come by more than once."""

    options: Any = None
    """As the app gave them, if we have asked for more messages than they do."""
    session: Session | None = None
    last_written: object = None
    last_read: object = None


_connecting: ContextVar[_Tap | None] = ContextVar("turntrace_claude_connecting", default=None)


def _tap_of(transport: Any) -> _Tap:
    tap: _Tap = vars(transport).setdefault(_TAP, _Tap())
    return tap


def _init(original: Function) -> Function:
    """Ask for partial messages, which time and count a model call, and for the events of settings files' hooks."""

    def init(transport: Any, /, *args: Any, **kwargs: Any) -> None:
        if adapter.on and (options := kwargs.get("options")):
            _tap_of(transport).options = options
            asked = kwargs["options"] = copy.copy(options)
            asked.include_partial_messages = asked.include_hook_events = True
        original(transport, *args, **kwargs)

    return init


def _connect(original: Function) -> Function:
    async def connect(transport: Any, /) -> None:
        if not adapter.on:
            await original(transport)
            return
        tap = _tap_of(transport)
        if outer := _connecting.get():
            outer.options = tap.options or outer.options
            tap = vars(transport)[_TAP] = outer
        token = _connecting.set(tap)
        try:
            await original(transport)
        finally:
            _connecting.reset(token)
        tap.session = tap.session or adapter.guarded(Session)(tap.options)

    return connect


def _write(original: Function) -> Function:
    async def write(transport: Any, /, data: str) -> None:
        tap = _tap_of(transport)
        if not tap.session or data is tap.last_written:
            await original(transport, data)
            return
        tap.last_written = data
        try:
            _sent(tap.session, data)
            await original(transport, data)
        finally:
            tap.last_written = None

    return write


@adapter.guarded
def _sent(session: Session, data: str) -> None:
    session.sent(json.loads(data))


def _read_messages(original: Function) -> Function:
    def read_messages(transport: Any, /) -> Any:
        tap = _tap_of(transport)
        return _followed(tap, original(transport)) if tap.session or tap.options else original(transport)

    return read_messages


async def _followed(tap: _Tap, messages: AsyncIterator[dict[str, Any]]) -> AsyncIterator[dict[str, Any]]:
    try:
        async for message in messages:
            span = None
            if tap.session and message is not tap.last_read:
                tap.last_read = message
                if message.get("subtype") == "task_notification":
                    await _read_transcript(tap.session, message)
                span = _received(tap.session, message)
            if tap.options and _is_unasked(message, tap.options):
                continue
            if span is None:
                yield message
                continue
            with span.activate():  # the SDK now starts a task for the app's callback, which takes this context
                yield message
    except Exception as error:
        _end_session(tap, error)
        raise


@adapter.guarded
def _received(session: Session, message: dict[str, Any]) -> Span | None:
    return session.received(message)


async def _read_transcript(session: Session, notification: dict[str, Any]) -> None:
    try:
        if agent := session.subagent_of(notification):
            agent.ended_at = agent.span.now()
            agent.recorded = await anyio.to_thread.run_sync(read_calls, notification.get("output_file"))
    except Exception as error:
        adapter.failed(error, "reading a transcript")


def _is_unasked(message: dict[str, Any], options: Any) -> bool:
    """Whether it comes only because we asked for it."""
    match message:
        case {"type": "stream_event"} | {"type": "system", "status": "requesting"}:
            return not options.include_partial_messages
        case {"type": "system", "subtype": "hook_started" | "hook_progress" | "hook_response"}:
            return not options.include_hook_events and message.get("hook_event") not in _ALWAYS_REPORTED
    return False


@adapter.guarded
def _end_session(tap: _Tap, error: Exception | None) -> None:
    session, tap.session = tap.session, None
    if session:
        session.close(error)


def _close(original: Function) -> Function:
    async def close(transport: Any, /) -> None:
        _end_session(_tap_of(transport), None)
        await original(transport)

    return close


def _is_the_sdks_own(cls: type, method: Function) -> bool:
    return method.__module__.startswith("claude_agent_sdk.") and has_parameter(method, "options")


PATCHES = [
    Overrides(Transport, {"__init__": _init}, _is_the_sdks_own),
    Overrides(Transport, {"connect": _connect, "write": _write, "read_messages": _read_messages, "close": _close}),
]
