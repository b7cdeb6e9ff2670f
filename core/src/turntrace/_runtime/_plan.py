"""What a span type comes to under one configuration, worked out once for all its spans."""

from collections.abc import Iterable

from .._model._fields import OPERATION, Field, fields_of
from .._model._rules import TypeRules
from ._config import Config
from ._hooks import Calls, Hooks


class Plan:
    def __init__(self, rules: TypeRules, config: Config, hooks: Hooks, plugin: str | None) -> None:
        """`plugin` names the type's owner, or is None if that plugin is disabled: none of its code runs then."""
        self.rules, self.config, self.hooks = rules, config, hooks
        self.on = config.is_on(rules)
        self.is_classic = config.settings["conventions"] == "classic"
        self.name = f"{config.namespace}.{rules.name}"
        self.hands_down = self._in_namespace(rules.hands_down)

        ttl = rules.ttl_seconds
        if isinstance(ttl, str):
            ttl = config.settings.get(ttl, config.settings["ttl_seconds"])
        self.ttl = float(ttl) * 1e9  # nanoseconds
        self.captures_content = config.gate.capture_content
        self.sdk_keeps_start_attributes: bool | None = None  # the first span that is recorded tells

        self.constants: dict[str, object] = {"turntrace.type": rules.name}
        if rules.operation:
            self.constants[OPERATION] = rules.operation
        if rules.scope and rules.operation != "invoke_agent":
            self.constants["turntrace.scope"] = True  # tells readers that late children are no fault
        if rules.scope and (off := tuple(name for name in config.types if not config.is_on(name))):
            self.constants["turntrace.types_off"] = off  # tells readers that their time is unknown, not zero
        self.is_in_conversation = rules.operation in ("chat", "invoke_agent")

        self.before_start: Calls = ((plugin, rules.prepare),) if plugin and rules.prepare else ()
        self.after_start = hooks.for_type("span_start", rules)
        conclude: Calls = ((plugin, rules.conclude),) if plugin and rules.conclude else ()
        self.before_end = (*conclude, *hooks.for_type("span_end", rules))
        self.plugins_choose_parents = bool(hooks.calls["resolve_parent"])

        self.keys: dict[str, tuple[str, ...]] = {}
        """The attribute keys of each field that holds no content."""
        self.content: dict[str, tuple[str, Field]] = {}
        """The attribute key and the declaration of each field that does."""
        self.once_keys = {OPERATION}
        self.additive_keys: set[str] = set()
        for name, field in fields_of(rules.fields).items():
            keys = self._in_namespace(field.keys if self.is_classic else field.genai) or (f"{self.name}.{name}",)
            if field.content:
                self.content[name] = keys[0], field
            else:
                self.keys[name] = keys
            if field.once:
                self.once_keys.update(keys)
            if field.additive:
                self.additive_keys.update(keys)
        self.content_keys = {key for key, _ in self.content.values()}

    def _in_namespace(self, keys: Iterable[str]) -> tuple[str, ...]:
        return tuple(self.config.namespace + key.removeprefix("NS") if key.startswith("NS.") else key for key in keys)
