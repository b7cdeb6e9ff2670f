"""The configuration that is in force, with the parts of it that only the core uses."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from opentelemetry.trace import ProxyTracerProvider, get_tracer_provider

from .._context import Context
from .._model._rules import TypeRules
from .._warnings import call_plugin
from . import _sweeper
from ._config import Config
from ._hooks import Hooks
from ._plan import Plan

_MAX_PLANS = 1000  # a program may make a type for each call


@dataclass(slots=True, eq=False)
class Tracing:
    config: Config
    hooks: Hooks
    owner_of: Callable[[TypeRules], str | None]
    """The name of a type's plugin, or None if that plugin is disabled."""
    is_configured: bool = False
    """Without `configure()`, only the host's providers are used, and nothing is patched."""
    remote_parent: Callable[[], Context | None] = lambda: None
    """Returns the span that this process was started under."""
    on_refresh: Callable[[Tracing, bool], None] = lambda tracing, changed: None
    """Called before each new tree, with whether a provider has changed."""
    plans: dict[TypeRules, Plan] = field(default_factory=dict)

    def make_plan(self, rules: TypeRules) -> Plan:
        if len(self.plans) >= _MAX_PLANS:
            self.plans.clear()
        plan = self.plans[rules] = Plan(rules, self.config, self.hooks, self.owner_of(rules))
        return plan

    def refresh(self) -> None:
        """Catch up with what the host has set up since the last turn."""
        self.on_refresh(self, self.config.providers.refresh(self._choose_provider))

    def _choose_provider(self, signal: str, provider: Any) -> Any:
        if self.is_configured:
            for plugin, supply in self.hooks.calls["provider"]:
                provider = call_plugin(plugin, supply, self.config, signal, provider) or provider
        return provider


active: Tracing | None = None

set_up_for_host: Callable[[], Tracing] | None = None
"""Makes the configuration of a host that never calls `configure()`. That takes the plugins, so `_configure` sets it."""


def activate(tracing: Tracing | None) -> None:
    global active
    previous, active = active, tracing
    if previous:
        previous.config.in_force = False
    if tracing:
        tracing.config.in_force = True


def discover() -> Tracing | None:
    """The configuration for a new span, if anyone would receive the span."""
    if active is None:
        if type(get_tracer_provider()) is ProxyTracerProvider or set_up_for_host is None:
            return None
        found = set_up_for_host()
        with _sweeper.lock:
            if active is None:
                activate(found)
    assert active
    active.refresh()
    return active if active.config.providers.tracer else None
