"""Telling the app's classes from the framework's.

We wrap their public methods, since pydantic-ai has no global extension point, and a capability added to each run would
be seen: it shows in `ctx.capabilities` and in the framework's telemetry, and durable runs refuse it.
"""

import inspect

from turntrace_adapterkit.patching import Function


def is_built_in(thing: type | Function) -> bool:
    return (thing.__module__ or "").startswith("pydantic_ai.")


def is_apps_own(cls: type, method: Function) -> bool:
    """Whether a class gets this method from the app's code, not the framework's."""
    return inspect.iscoroutinefunction(method) and not is_built_in(method)
