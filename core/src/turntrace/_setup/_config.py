"""One configuration: the settings, the plugins, and which of them are on."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from .. import _interaction
from .._privacy import Gate
from .._spans import _ending, _open, _runtime, _starting, _types
from .._warnings import guarded, report_failure, warn_once
from . import _plugins
from ._providers import Providers
from ._settings import CORE_SETTINGS, layers, unknown

if TYPE_CHECKING:
    from opentelemetry.context import Context

    from .._spans._span import Span
    from .._spans._types import SpanType

_OR_MISSING = " (or its plugin is not installed)"


def refuse(problem: str) -> None:
    raise ValueError(f"turntrace: {problem}") from None


def mention(problem: str) -> None:
    warn_once(problem, f"turntrace: {problem}")


class Config:
    """What `configure()` would put in force, given the same arguments. Making one changes nothing."""

    warn_once = staticmethod(warn_once)
    lifecycle_modules = (_starting.__name__, _ending.__name__, _runtime.__name__)
    """Beneath a frame of these, a span may be half started or half ended. A signal handler must let it finish."""

    def __init__(
        self, complain: Callable[[str], None] = refuse, /, *, plugins: Iterable[object] = (), **arguments: Any
    ) -> None:
        passed = list(plugins)
        self.plugins, self.failed_plugins = _plugins.load(passed)
        everyone = {"core": _interaction, **self.plugins}
        self._opt_in = {name for name, plugin in self.plugins.items() if getattr(plugin, "OPT_IN", False) is True}
        self._opt_in -= {name for name in self._opt_in if self.plugins[name] in passed}

        self.types: dict[str, SpanType] = {}
        self.owners: dict[str, str] = {}
        declared = {setting.name: setting for setting in CORE_SETTINGS}
        self.hooks = _plugins.Hooks(everyone)
        for plugin, span_types in self.hooks.ask("span_types").items():
            guarded(plugin, self._add_types, plugin, span_types)
        for plugin, settings in self.hooks.ask("settings").items():
            guarded(plugin, lambda settings: declared.update({s.name: s for s in settings}), settings)

        self.settings: dict[str, Any] = {name: setting.default for name, setting in declared.items()}
        self.sources = dict.fromkeys(declared, "default")
        # A name that we do not know may belong to a plugin that failed to load.
        doubt = mention if self.failed_plugins else complain
        for name, value, source in layers(arguments, complain):
            if name not in declared:
                doubt(unknown("setting", str(name), source, declared) + _OR_MISSING)
                continue
            try:
                parsed = declared[name].parse(value)
            except (TypeError, ValueError) as error:
                complain(f"{name} = {value!r} in {source}: {error}")
            else:
                del self.sources[name]  # keeps the sources in order of strength
                self.settings[name], self.sources[name] = parsed, source

        self._switches = self._read_switches(complain, doubt)
        for name, failure in self.failed_plugins.items():
            if name not in self.settings["disable"]:
                report_failure(f"plugin {name!r}", failure)
        self.hooks.keep(lambda name: self.decide_plugin(name)[0])

        self.namespace: str = self.settings["namespace"]
        self.gate = Gate(self.settings, self.hooks.calls["redact"])
        self.providers = Providers(self)
        self.clock: Callable[[], int] = time.time_ns
        self.strict = False
        self.remote_parent: Context | None = None

    @property
    def in_force(self) -> bool:
        return _runtime.config is self

    def is_on(self, span_type: SpanType | str) -> bool:
        return self.decide_type(span_type)[0]

    def decide_type(self, span_type: SpanType | str) -> tuple[bool, str]:
        """Whether a span type is on, and what decided that."""
        known = self.types.get(span_type) or _types.DECLARED.get(span_type) if isinstance(span_type, str) else span_type
        if known is None:
            return False, "not installed"
        whole = known.name.rpartition(".")[0]
        if whole in self.types and not self.is_on(whole):
            return False, f"{whole} is off"
        owner = self.owners.get(known.name, "core")
        if not self.decide_plugin(owner)[0]:
            return False, f"plugin {owner} is off"
        by_phase = known.phase <= self.settings["phase"], f"phase {self.settings['phase']} ({self.sources['phase']})"
        by_plugin = None if owner in self.types else self._switches.get(owner)
        return self._switches.get(known.name) or by_plugin or by_phase

    def decide_plugin(self, name: str) -> tuple[bool, str]:
        """Whether a plugin is on, and what decided that."""
        if name in self.failed_plugins:
            return False, "failed to load"
        if name in self._switches and name not in self.types:
            return self._switches[name]
        return (False, "off unless enabled") if name in self._opt_in else (True, "installed")

    def open_spans(self) -> list[Span]:
        """The spans that are being written and have not ended, in order of start."""
        return [span for span in list(_open.spans) if span.on]

    def misuse(self, message: str) -> None:
        if self.strict:
            raise TypeError(f"turntrace: {message}")
        mention(message)

    def _add_types(self, plugin: str, span_types: list[SpanType]) -> None:
        for span_type in span_types:
            self.types.setdefault(span_type.name, span_type)
            self.owners.setdefault(span_type.name, plugin)

    def _read_switches(
        self, complain: Callable[[str], None], doubt: Callable[[str], None]
    ) -> dict[str, tuple[bool, str]]:
        known = {*self.plugins, *self.failed_plugins, *self.types, *_types.DECLARED}
        switches: dict[str, tuple[bool, str]] = {}
        for setting, source in self.sources.items():
            for name in self.settings[setting] if setting in ("enable", "disable") else ():
                if name not in known:
                    doubt(unknown("span type or plugin", name, f"{setting} of {source}", known) + _OR_MISSING)
                if name in self.settings["enable"] and self.sources["enable"] == source and setting == "disable":
                    complain(f"{name!r} is in both enable and disable of {source}; keep one")
                switches[name] = setting == "enable", f"{setting} ({source})"
        return switches
