"""Calling the plugins' hooks, so that one plugin's failure reaches nobody else."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .._model._rules import TypeRules
from .._warnings import call_plugin

Calls = tuple[tuple[str, Callable[..., Any]], ...]
"""A hook's implementations in the order of calling, each with its plugin's name."""


def only_for[F: Callable[..., Any]](wants: Callable[[TypeRules], bool]) -> Callable[[F], F]:
    """A decorator for a span hook: call it only for the types that `wants` accepts. Other spans then pay nothing."""

    def mark(function: F) -> F:
        function.turntrace_wants = wants  # type: ignore[attr-defined]
        return function

    return mark


@dataclass(frozen=True)
class Hooks:
    calls: Mapping[str, Calls]

    def ask(self, hook: str, *args: object) -> dict[str, Any]:
        """Call every implementation, and return the answers that are not None, by plugin."""
        answers = {plugin: call_plugin(plugin, function, *args) for plugin, function in self.calls[hook]}
        return {plugin: answer for plugin, answer in answers.items() if answer is not None}

    def for_type(self, hook: str, rules: TypeRules) -> Calls:
        """The implementations of a span hook that want spans of this type."""
        return tuple(
            (plugin, function)
            for plugin, function in self.calls[hook]
            if call_plugin(plugin, getattr(function, "turntrace_wants", lambda _: True), rules)
        )

    def only(self, is_on: Callable[[str], bool]) -> Hooks:
        """The same hooks without the plugins that are off."""
        return Hooks({hook: tuple(call for call in calls if is_on(call[0])) for hook, calls in self.calls.items()})
