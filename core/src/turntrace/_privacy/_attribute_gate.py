"""What may be written of an attribute, by its key, its value and who set it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from . import _urls
from ._content import Redactors, capture
from ._credentials import without_credentials
from ._errors import ErrorGate
from ._keys import KeyRules, Rule, fits
from ._values import MAX_CACHED, MAX_CACHED_CHARS, WITHHELD, Gated, sanitize

Writer = Literal["application", "anyone", "library"]
"""Who set an attribute: the application with `set_attribute`, anyone while our span was current, or another library."""

_SAFE, _CONTENT = Rule.SAFE, Rule.CONTENT  # reading a module's name is several times quicker than an enum's member
_NUMBERS = (int, float)

libraries_keys: set[str] = set()
"""The keys that a library was seen to set on our spans. A span may outlive a configuration, so these do too."""


@dataclass(slots=True)
class Policy:
    """What the settings and the plugins allow, whoever writes."""

    capture_content: bool
    content_limit: int
    redactors: Redactors
    key_rules: KeyRules
    errors: ErrorGate
    application_keys: dict[str, Rule] = field(default_factory=dict)
    """The keys that the application has set, with their rules."""
    withheld_keys: set[str] = field(default_factory=set)
    """The keys whose text was withheld although they are not known to hold content."""


class AttributeGate:
    """The gate for the attributes of one writer."""

    def __init__(self, policy: Policy, writer: Writer) -> None:
        self._policy, self._writer = policy, writer
        # Every attribute of every span passes here, so each key is judged only once.
        self._rules = policy.application_keys if writer == "application" else {}

    def forget_rules(self) -> None:
        self._rules.clear()

    def all(self, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
        """The result is the same object if nothing had to change."""
        screened, has_changed = {}, False
        for given_key, given in attributes.items():
            key, value = self.one(given_key, given)
            if value is not None:
                screened[key] = value
            has_changed = has_changed or value is None or value is not given or key != given_key
        return screened if has_changed else attributes

    def one(self, key: str, value: Any) -> tuple[str, Any]:
        """The key and the value to write. A value of None means that nothing is written."""
        rule = self._rules.get(key)
        if rule is None:
            key = without_credentials(str(sanitize(key)))
            rule = self.rule_for(key)
        if rule is _SAFE and type(value) is str:
            return key, without_credentials(value)
        if rule is not _CONTENT and isinstance(value, _NUMBERS):
            return key, sanitize(value)
        if value is None or isinstance(value, Gated):
            return key, value
        return key, self._by_rule(key, value, rule)

    def rule_for(self, key: str) -> Rule:
        if (rule := self._rules.get(key)) is None:
            rule = self._policy.key_rules.rule_for(key)
            if rule in (Rule.WORD, Rule.MEASURE, Rule.UNKNOWN) and self._is_trusted_with(key):
                rule = _SAFE
            if len(self._rules) >= MAX_CACHED:
                self._rules.clear()
            if len(key) <= MAX_CACHED_CHARS:
                self._rules[key] = rule
        return rule

    def _is_trusted_with(self, key: str) -> bool:
        """Whether text is written under a key that is not known to be private."""
        policy = self._policy
        if policy.capture_content or self._writer == "application":
            return True
        if self._writer == "library":
            return False
        if key in policy.application_keys:
            return True
        is_a_librarys = key in libraries_keys or len(libraries_keys) >= MAX_CACHED  # past the limit, any may be
        return not (is_a_librarys or policy.key_rules.is_another_librarys(key))

    def _by_rule(self, key: str, value: Any, rule: Rule) -> Any:
        policy = self._policy
        if rule is _CONTENT or rule is Rule.STATEMENT:
            if not policy.capture_content:
                return WITHHELD
            if isinstance(value, _NUMBERS):
                return sanitize(value)
            return capture(key, value, policy.redactors, policy.content_limit, quote_text=False)
        if rule is Rule.URL:
            url = str(sanitize(value))
            return without_credentials(_urls.without_user(url) if policy.capture_content else _urls.origin(url))
        if rule is Rule.ERROR:
            error_text = policy.errors.own_text if self._writer == "application" else policy.errors.library_text
            return error_text(str(sanitize(value)))
        if rule is Rule.STACK_TRACE:
            return policy.errors.stack_trace(str(sanitize(value)))
        return self._ordinary_value(key, value, rule)

    def _ordinary_value(self, key: str, given: Any, rule: Rule) -> Any:
        policy, value = self._policy, sanitize(given)
        items = value if type(value) is tuple else (value,)
        if not items or type(items[0]) is bool:
            return value
        if type(items[0]) is not str:
            # An array of numbers may be an embedding or token ids, from which the text can be recovered.
            return value if policy.capture_content or type(value) is not tuple else WITHHELD
        if not policy.capture_content:
            is_structure = type(value) is str and isinstance(given, Mapping | list | tuple) and len(given) > 0
            if (is_structure and self._writer == "library") or not all(fits(rule, item) for item in items):
                if value != WITHHELD and len(policy.withheld_keys) < MAX_CACHED:
                    policy.withheld_keys.add(key)
                return WITHHELD
        return tuple(map(without_credentials, value)) if type(value) is tuple else without_credentials(value)
