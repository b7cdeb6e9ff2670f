"""Finding the plugins, and their implementations of the hooks."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any
lazy from importlib.metadata import EntryPoints

import pluggy

from .. import _hookspecs
from .._runtime._hooks import Hooks
from .._warnings import reraise_interruption, warn_once


def load(installed: EntryPoints, passed: Iterable[object]) -> tuple[dict[str, object], dict[str, Exception]]:
    """The plugins by name, and the errors of those that failed to import."""
    plugins: dict[str, object] = {}
    failed: dict[str, Exception] = {}
    for entry in sorted(installed.select(group="turntrace"), key=lambda entry: (entry.name, entry.value)):
        # Two packages may choose one name, and the second must not hide the first.
        name = f"{entry.name}-{entry.module}" if entry.name in plugins or entry.name in failed else entry.name
        try:
            plugin = entry.load()
        except Exception as error:
            reraise_interruption(error)
            failed[name] = error
        else:
            if all(plugin is not known for known in plugins.values()):
                plugins[name] = plugin
    for plugin in passed:
        if all(plugin is not known for known in plugins.values()):
            name = getattr(plugin, "__name__", type(plugin).__name__)
            plugins[f"{name}-{len(plugins)}" if name in plugins else name] = plugin
    return plugins, failed


def hooks_of(plugins: Mapping[str, object]) -> Hooks:
    """pluggy checks and orders the implementations. Calling them ourselves is quicker, and isolates each."""
    manager = pluggy.PluginManager("turntrace")
    manager.add_hookspecs(_hookspecs)
    for name, plugin in plugins.items():
        try:
            for attribute in dir(plugin):
                if attribute.startswith("turntrace_"):
                    getattr(plugin, attribute)  # pluggy would pass over a hook that is still a lazy import
            manager.register(plugin, name)
        except Exception as error:
            reraise_interruption(error)
            warn_once(f"plugin {name!r}", f"turntrace: plugin {name!r} does not fit the hooks: {error}")
            if manager.has_plugin(name):
                manager.unregister(name=name)
    callers = vars(manager.hook).items()
    return Hooks({hook.removeprefix("turntrace_"): tuple(_implementations(caller)) for hook, caller in callers})


def _implementations(caller: pluggy.HookCaller) -> Iterator[tuple[str, Callable[..., Any]]]:
    for impl in reversed(caller.get_hookimpls()):
        name = impl.plugin_name
        if caller.spec is None or impl.wrapper or impl.hookwrapper:
            problem = "is not a hook" if caller.spec is None else "cannot be a wrapper"
            warn_once((name, caller.name), f"turntrace: plugin {name!r}: {caller.name} {problem}")
        elif impl.argnames == caller.spec.argnames:
            yield name, impl.function
        else:
            yield name, _with_only(impl.function, [caller.spec.argnames.index(arg) for arg in impl.argnames])


def _with_only(function: Callable[..., Any], indexes: list[int]) -> Callable[..., Any]:
    """Takes all of a hook's arguments, and passes on those that the function names."""
    return functools.wraps(function)(lambda *args: function(*[args[index] for index in indexes]))
