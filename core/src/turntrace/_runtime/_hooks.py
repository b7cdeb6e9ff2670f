"""Calling the plugins' hooks, so that one plugin's failure reaches nobody else."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs

from .._warnings import call_plugin

Calls = tuple[tuple[str, Callable[..., Any]], ...]
"""A hook's implementations in the order of calling, each with its plugin's name."""


@attrs.frozen
class Hooks:
    calls: Mapping[str, Calls]

    def ask(self, hook: str, *args: object) -> dict[str, Any]:
        """Call every implementation, and return the answers that are not None, by plugin."""
        answers = {plugin: call_plugin(plugin, function, *args) for plugin, function in self.calls[hook]}
        return {plugin: answer for plugin, answer in answers.items() if answer is not None}

    def only(self, is_on: Callable[[str], bool]) -> "Hooks":
        """The same hooks without the plugins that are off."""
        return Hooks({hook: tuple(call for call in calls if is_on(call[0])) for hook, calls in self.calls.items()})
