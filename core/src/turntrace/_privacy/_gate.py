"""The privacy gate: the one place that decides which text may leave the process."""

from collections.abc import Iterable, Mapping
from typing import Any

from .._setting import Setting
from .._warnings import warn_once
from . import _urls
from ._attribute_gate import AttributeGate, Policy, libraries_keys
from ._content import Redactors, capture
from ._credentials import without_credentials
from ._errors import ErrorGate
from ._keys import KeyRules, Rule
from ._values import MAX_CACHED, WITHHELD, CutContent, Gated, sanitize

_MAX_NAME_CHARS = 1024
_MAX_MENTIONED = 20


def _patterns(value: Any) -> tuple[str, ...]:
    patterns = value.replace(",", " ").split() if isinstance(value, str) else value
    if not isinstance(patterns, list | tuple | set | frozenset) or not all(isinstance(each, str) for each in patterns):
        raise ValueError("expected a list of attribute keys or glob patterns")
    return tuple(patterns)


SETTINGS = [
    Setting("capture_content", False, Setting.switch),
    Setting("content_max_chars", 65536, Setting.positive),
    Setting("error_text", "scrubbed", Setting.one_of("scrubbed", "full", "none")),
    Setting("allow_attributes", (), _patterns),
]


class Gate:
    """Each method returns what may be written under the settings. None means that nothing is."""

    WITHHELD = WITHHELD
    sanitize = staticmethod(sanitize)

    def __init__(self, settings: Mapping[str, Any], redactors: Redactors) -> None:
        self.capture_content: bool = settings["capture_content"]
        self.errors = ErrorGate(settings["error_text"], self.capture_content)
        content_limit = int(min(settings["content_max_chars"], 2**31))
        key_rules = KeyRules(settings["allow_attributes"])
        policy = self._policy = Policy(self.capture_content, content_limit, redactors, key_rules, self.errors)
        self.of_the_application = AttributeGate(policy, "application")
        """For what is set with `set_attribute`. All is written but what is known to be private."""
        self.on_our_spans = AttributeGate(policy, "anyone")
        """For all that one of our spans has, including what other libraries added while it was current."""
        self.of_libraries = AttributeGate(policy, "library")
        """Text is written only under keys that are known to hold no content."""

    def add_rules(self, rules: Mapping[str, Iterable[str]]) -> None:
        """Take in the answer of a `turntrace_attribute_rules` hook."""
        self._policy.key_rules.add(rules)
        for gate in self.of_the_application, self.on_our_spans, self.of_libraries:
            gate.forget_rules()

    def distrust(self, keys: Iterable[object]) -> None:
        """A library has set these keys on one of our spans. From now on they are judged as a library's there too."""
        for key in keys:
            if isinstance(key, str) and key not in libraries_keys and len(libraries_keys) < MAX_CACHED:
                libraries_keys.add(key)
                self.on_our_spans.forget_rules()

    def content(self, key: str, value: Any) -> str | None:
        """A prompt, arguments or a result, as JSON."""
        if not self.capture_content:
            return None
        return capture(key, value, self._policy.redactors, self._policy.content_limit, quote_text=True)

    def content_notes(self, attributes: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
        """The attributes that tell a reader which captured values were cut, and which other keys hold content."""
        captured = [key for key, value in attributes.items() if isinstance(value, Gated)]
        notes = {
            "turntrace.content.cut": [key for key in captured if type(attributes[key]) is CutContent],
            "turntrace.content.keys": [key for key in captured if self.on_our_spans.rule_for(key) is Rule.SAFE],
        }
        return {name: tuple(keys) for name, keys in notes.items() if keys}

    def error(self, error: BaseException | str | None) -> dict[str, Any]:
        """The attributes of a failure."""
        return self.errors.attributes(error)

    def name(self, name: object) -> str:
        """The name of a span, an event or a scope."""
        text = str(sanitize(name))[: _MAX_NAME_CHARS * 2]
        if "/" in text and not self.capture_content:
            text = _urls.without_paths(text)
        return without_credentials(text)[:_MAX_NAME_CHARS]

    def attributes(self, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
        """Another library's attributes."""
        return self.of_libraries.all(attributes)

    def is_private(self, key: str) -> bool:
        """Whether a key is known to hold content, a statement or a URL."""
        return self.of_libraries.rule_for(key) in (Rule.CONTENT, Rule.STATEMENT, Rule.URL)

    def mention_withheld(self) -> None:
        """Say, once in a process, which unknown keys had their text withheld."""
        if keys := sorted(self._policy.withheld_keys):
            names = ", ".join(repr(key[:80]) for key in keys[:_MAX_MENTIONED])
            more = f" and {len(keys) - _MAX_MENTIONED} more" if len(keys) > _MAX_MENTIONED else ""
            warn_once(
                "withheld",
                f"turntrace: the text of {names}{more} was withheld, as it may be content. To write a key's text, "
                "add the key to the setting allow_attributes (TURNTRACE_ALLOW_ATTRIBUTES)",
            )
