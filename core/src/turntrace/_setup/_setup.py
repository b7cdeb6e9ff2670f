"""Reading the settings and plugins, and deciding what is on."""

from collections.abc import Callable, Iterable
from typing import Any
lazy from importlib.metadata import entry_points

from .._builtin import _events, _interaction
from .._model._rules import DECLARED, TypeRules
from .._privacy import Gate
from .._runtime._config import Config
from .._runtime._providers import Providers
from .._runtime._tracing import Tracing
from .._setting import Setting
from .._warnings import call_plugin, report_plugin_failure, warn_once
from . import _plugins
from ._settings import CORE_SETTINGS, is_inherited, layers, unknown

Decision = tuple[bool, str]
"""Whether something is on, and what decided that."""


def refuse(problem: str) -> None:
    raise ValueError(f"turntrace: {problem}") from None


def mention(problem: str) -> None:
    warn_once(problem, f"turntrace: {problem}")


class Setup:
    """What `configure()` would put in force, given the same arguments, and why. Making one changes nothing."""

    def __init__(
        self, on_problem: Callable[[str], None] = refuse, /, *, plugins: Iterable[object] = (), **arguments: Any
    ) -> None:
        self._on_problem = on_problem
        self._passed = list(plugins)
        self._installed = entry_points()
        self.plugins, self.failed_plugins = _plugins.load(self._installed, self._passed)
        every_hook = _plugins.hooks_of({"core": _interaction, "core-events": _events, **self.plugins})

        self._types: dict[str, TypeRules] = {}
        self.owners: dict[str, str] = {}
        """The plugin that lists each span type."""
        for plugin, span_types in every_hook.ask("span_types").items():
            call_plugin(plugin, self._add_types, plugin, span_types)

        self._declared = {setting.name: setting for setting in CORE_SETTINGS}
        for plugin, settings in every_hook.ask("settings").items():
            call_plugin(plugin, self._add_settings, settings)
        self._settings, self._sources = self._read_settings(arguments)
        self._switches = self._read_switches()
        for name, failure in self.failed_plugins.items():
            if name not in self._settings["disable"]:
                report_plugin_failure(name, failure)

        self._listed_on = {name: self.decide_type(name)[0] for name in self._types}  # adapters ask for each call
        self._hooks = every_hook.only(lambda name: self.decide_plugin(name)[0])
        gate = Gate(self._settings, self._hooks.calls["redact"])
        for plugin, rules in every_hook.ask("attribute_rules").items():  # disabling a plugin must not cause a leak
            call_plugin(plugin, gate.add_rules, rules)
        self.config = Config(
            settings=self._settings,
            sources=self._sources,
            namespace=self._settings["namespace"],
            types=self._types,
            is_on=self._is_on,
            gate=gate,
            providers=Providers(self._settings["tracer_provider"]),
        )

    def decide_plugin(self, name: str) -> Decision:
        if name in self.failed_plugins:
            return False, "failed to load"
        if name in self._switches and name not in self._types:  # a name that is both means the type
            return self._switches[name]
        plugin = self.plugins.get(name)
        if getattr(plugin, "OPT_IN", False) is True and plugin not in self._passed:
            return False, "off unless enabled"
        return True, "installed"

    def decide_type(self, span_type: TypeRules | str) -> Decision:
        rules = self._types.get(span_type) or DECLARED.get(span_type) if isinstance(span_type, str) else span_type
        if rules is None:
            return False, "not installed"
        whole = rules.name.rpartition(".")[0]
        if whole in self._types and not self.decide_type(whole)[0]:
            return False, f"{whole} is off"
        owner = self.owners.get(rules.name, "core")
        if not self.decide_plugin(owner)[0]:
            return False, f"plugin {owner} is off"
        if rules.name in self._switches:
            return self._switches[rules.name]
        if owner in self._switches and owner not in self._types:
            return self._switches[owner]
        phase = self._settings["phase"]
        return rules.phase <= phase, f"phase {phase} ({self._sources['phase']})"

    def tracing(self) -> Tracing:
        return Tracing(self.config, self._hooks, self._owner_if_on)

    def _is_on(self, span_type: TypeRules | str) -> bool:
        if isinstance(span_type, str) and span_type in self._listed_on:
            return self._listed_on[span_type]
        return self.decide_type(span_type)[0]

    def _owner_if_on(self, rules: TypeRules) -> str | None:
        if rules.name not in self.owners:
            return rules.name  # a type that no plugin lists answers for itself
        owner = self.owners[rules.name]
        return owner if self.decide_plugin(owner)[0] else None

    def _add_types(self, plugin: str, span_types: list[TypeRules]) -> None:
        for span_type in span_types:
            self._types.setdefault(span_type.name, span_type)
            self.owners.setdefault(span_type.name, plugin)

    def _add_settings(self, settings: list[Setting]) -> None:
        self._declared.update({setting.name: setting for setting in settings})

    def _read_settings(self, arguments: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
        """The values, and their sources from the weakest to the strongest."""
        values = {name: setting.default for name, setting in self._declared.items()}
        sources = dict.fromkeys(self._declared, "default")
        for given in layers(self._installed, arguments, self._on_problem):
            if given.name not in self._declared:
                self._report_unknown(unknown("setting", str(given.name), given.source, self._declared), given.source)
                continue
            try:
                values[given.name] = self._declared[given.name].parse(given.value)
            except (TypeError, ValueError) as error:
                self._on_problem(f"{given.name} = {given.value!r} in {given.source}: {error}")
            else:
                del sources[given.name]
                sources[given.name] = given.source
        return values, sources

    def _read_switches(self) -> dict[str, Decision]:
        """What `enable` and `disable` say of each name. The one from the stronger source wins."""
        known = {*self.plugins, *self.failed_plugins, *self._types, *DECLARED}
        switches: dict[str, Decision] = {}
        for setting, source in self._sources.items():
            if setting not in ("enable", "disable"):
                continue
            for name in self._settings[setting]:
                if name not in known:
                    self._report_unknown(unknown("span type or plugin", name, f"{setting} of {source}", known), source)
                if setting == "disable" and name in self._settings["enable"] and self._sources["enable"] == source:
                    self._on_problem(f"{name!r} is in both enable and disable of {source}; keep one")
                switches[name] = setting == "enable", f"{setting} ({source})"
        return switches

    def _report_unknown(self, problem: str, source: str) -> None:
        """The name may belong to a plugin that failed to load, or that only the parent process has."""
        if not is_inherited(source):
            report = mention if self.failed_plugins else self._on_problem
            report(f"{problem} (or its plugin is not installed)")
