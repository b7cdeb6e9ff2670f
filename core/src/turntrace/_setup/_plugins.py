"""Finding plugins, and calling them so that one's failure reaches nobody else."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pluggy

from .. import _hookspecs
from .._warnings import guarded, warn_once

Calls = tuple[tuple[str, Callable[..., Any]], ...]


def load(passed: Iterable[object]) -> tuple[dict[str, object], dict[str, Exception]]:
    """The plugins by name, and the errors of those that failed to import."""
    import importlib_metadata

    plugins: dict[str, object] = {}
    failed: dict[str, Exception] = {}
    for entry in sorted(importlib_metadata.entry_points(group="turntrace"), key=lambda entry: entry.name):
        try:
            plugins[entry.name] = entry.load()
        except Exception as error:
            failed[entry.name] = error
    for plugin in passed:
        if all(plugin is not known for known in plugins.values()):
            name = getattr(plugin, "__name__", type(plugin).__name__)
            plugins[f"{name}-{len(plugins)}" if name in plugins else name] = plugin
    return plugins, failed


class Hooks:
    """Each hook's implementations in pluggy's order. Calling them ourselves is quicker, and isolates each."""

    def __init__(self, plugins: Mapping[str, object]) -> None:
        manager = pluggy.PluginManager("turntrace")
        manager.add_hookspecs(_hookspecs)
        for name, plugin in plugins.items():
            try:
                manager.register(plugin, name)
            except Exception as error:
                warn_once(f"plugin {name!r}", f"turntrace: plugin {name!r} does not fit the hooks: {error}")
                if manager.has_plugin(name):
                    manager.unregister(name=name)
        self.calls: dict[str, Calls] = {
            hook.removeprefix("turntrace_"): tuple(_calls(caller)) for hook, caller in vars(manager.hook).items()
        }
        self.keep(lambda plugin: True)

    def keep(self, is_on: Callable[[str], bool]) -> None:
        self.calls = {hook: tuple(call for call in calls if is_on(call[0])) for hook, calls in self.calls.items()}
        self.span_start = self.calls["span_start"]
        self.span_end = self.calls["span_end"]
        self.resolve_parent = self.calls["resolve_parent"]

    def ask(self, hook: str, *args: object) -> dict[str, Any]:
        """Call every implementation, and return the answers by plugin."""
        answers = {name: guarded(name, call, *args) for name, call in self.calls[hook]}
        return {name: answer for name, answer in answers.items() if answer is not None}


def _calls(caller: pluggy.HookCaller) -> Iterable[tuple[str, Callable[..., Any]]]:
    for impl in reversed(caller.get_hookimpls()):
        name = impl.plugin_name
        if caller.spec is None or impl.wrapper or impl.hookwrapper:
            problem = "is not a hook" if caller.spec is None else "cannot be a wrapper"
            warn_once((name, caller.name), f"turntrace: plugin {name!r}: {caller.name} {problem}")
        elif impl.argnames == caller.spec.argnames:
            yield name, impl.function
        else:
            yield name, _picking(impl.function, [caller.spec.argnames.index(arg) for arg in impl.argnames])


def _picking(function: Callable[..., Any], places: list[int]) -> Callable[..., Any]:
    return lambda *args: function(*[args[place] for place in places])
