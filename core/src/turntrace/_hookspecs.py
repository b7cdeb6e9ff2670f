"""The hooks that a plugin may implement. Each implementation names only the arguments it needs."""

from collections.abc import Iterable, Mapping
from typing import Any

import pluggy

from ._runtime._config import Config
from ._setting import Setting
from ._spans._span import Span
from ._spans._span_type import SpanType

hookspec = pluggy.HookspecMarker("turntrace")
hookimpl = pluggy.HookimplMarker("turntrace")


@hookspec
def turntrace_span_types() -> list[SpanType] | None:
    """Return the plugin's span types."""


@hookspec
def turntrace_settings() -> list[Setting] | None:
    """Return the plugin's settings."""


@hookspec
def turntrace_provider(config: Config, signal: str, provider: Any) -> Any:
    """Return a provider for "traces", "metrics" or "logs", or None to keep `provider`, the choice so far.

    Called by `configure()`, and again at the start of a turn if the global provider has changed.
    """


@hookspec
def turntrace_configure(config: Config) -> None:
    """`configure()` has put `config` in force."""


@hookspec
def turntrace_resolve_parent(span: Span, enclosing: list[Span]) -> Span | None:
    """Return a parent for `span`, or None for its type's rule. `enclosing` runs from the nearest to the scope."""


@hookspec
def turntrace_orphan_parent(span: Span) -> Span | None:
    """Return a parent for a span that is no turn, was given no parent, and has no turntrace span around it."""


@hookspec
def turntrace_span_start(span: Span) -> None:
    """A span has started. If its type is off, `span.on` is false and nothing is written."""


@hookspec
def turntrace_span_end(span: Span) -> None:
    """A span is ending. Its fields, attributes and outcome can still be set."""


@hookspec
def turntrace_outcome(error: BaseException) -> str | None:
    """Return the outcome that an exception stands for if it is control flow, such as a framework's pause."""


@hookspec
def turntrace_attribute_rules() -> Mapping[str, Iterable[str]] | None:
    """Say which of other libraries' attribute keys hold content, and which are safe to write."""


@hookspec
def turntrace_redact(key: str, value: Any) -> Any:
    """Return what to write in place of captured content, or None to keep it. `value` is a JSON copy of your own."""


@hookspec
def turntrace_child_env(config: Config) -> Mapping[str, str] | None:
    """Return variables to add to `child_env()`."""


@hookspec
def turntrace_flush() -> None:
    """Return once all that has ended is on disk or delivered."""


@hookspec
def turntrace_shutdown() -> None:
    """Flush, within a few seconds, and release files and threads. Spans may still follow."""
