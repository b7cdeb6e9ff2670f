"""The privacy gate: the one place that decides which text may leave the process."""

import enum
import traceback
from collections.abc import Iterable, Mapping
from typing import Any

from .._setting import Setting
from .._warnings import reraise_interruption, warn_once
from . import _urls
from ._content import Redactors, capture
from ._credentials import remove_credentials
from ._error_facts import facts, first_of_group, type_name
from ._error_words import authors_words, without_quotations
from ._keys import KeyRules, Rule, fits
from ._values import MAX_CHARS, WITHHELD, CutContent, Gated, sanitize

_MAX_ERROR_CHARS = 1024
_MAX_STACK_CHARS = 16384
_MAX_NAME_CHARS = 1024
_MAX_CACHED, _MAX_CACHED_CHARS = 10_000, 256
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


class _Writer(enum.Enum):
    """Who set an attribute."""

    APPLICATION = enum.auto()  # with `set_attribute` on a span of ours
    ANYONE_ON_OUR_SPAN = enum.auto()  # we, the application, or a library for which our span was the current one
    LIBRARY = enum.auto()


# Reading a module's name is several times quicker than reading an enum's member.
_APPLICATION, _ANYONE_ON_OUR_SPAN, _LIBRARY = _Writer.APPLICATION, _Writer.ANYONE_ON_OUR_SPAN, _Writer.LIBRARY
_SAFE = Rule.SAFE


class Gate:
    """Each method returns what may be written under the settings. None means that nothing is."""

    WITHHELD = WITHHELD
    sanitize = staticmethod(sanitize)

    def __init__(self, settings: Mapping[str, Any], redactors: Redactors) -> None:
        self.capture_content: bool = settings["capture_content"]
        self.writes_error_text: bool = settings["error_text"] != "none"
        self.keeps_detail: bool = settings["error_text"] == "full" or (self.writes_error_text and self.capture_content)
        self.withheld_keys: set[str] = set()
        """The keys whose text was withheld although they are not known to hold content."""
        self._content_limit = int(min(settings["content_max_chars"], 2**31))
        self._redactors = redactors
        self._key_rules = KeyRules(settings["allow_attributes"])
        # Every attribute of every span passes here, so each key and each short text is judged only once.
        self._app_rules: dict[str, Rule] = {}
        self._our_span_rules: dict[str, Rule] = {}
        self._library_rules: dict[str, Rule] = {}
        self._clean_texts: set[str] = set()

    def add_rules(self, rules: Mapping[str, Iterable[str]]) -> None:
        """Take in the answer of a `turntrace_attribute_rules` hook."""
        self._key_rules.add(rules)
        for cache in self._app_rules, self._our_span_rules, self._library_rules:
            cache.clear()

    # Content

    def content(self, key: str, value: Any) -> str | None:
        """A prompt, arguments or a result, as JSON."""
        if not self.capture_content:
            return None
        return capture(key, value, self._redactors, self._content_limit, quote_text=True)

    def content_notes(self, attributes: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
        """The attributes that tell a reader which captured values were cut, and which other keys hold content."""
        captured = [key for key, value in attributes.items() if isinstance(value, Gated)]
        notes = {
            "turntrace.content.cut": [key for key in captured if type(attributes[key]) is CutContent],
            "turntrace.content.keys": [key for key in captured if self._rule(key, _ANYONE_ON_OUR_SPAN) is _SAFE],
        }
        return {name: tuple(keys) for name, keys in notes.items() if keys}

    # Failures

    def error(self, error: BaseException | str | None) -> dict[str, Any]:
        """The attributes of a failure."""
        attributes: dict[str, Any] = {"error.type": type_name(error) if isinstance(error, BaseException) else "_OTHER"}
        try:
            if isinstance(error, BaseException):
                attributes.update(facts(first_of_group(error)))
                attributes["exception.message"] = self._message(error)
                if self.keeps_detail:
                    stack = "".join(traceback.format_exception(error, limit=-30))
                    attributes["exception.stacktrace"] = Gated(remove_credentials(stack, _MAX_STACK_CHARS))
            elif error is not None:
                attributes["exception.message"] = self.own_error_text(str(error))
        except Exception as failure:  # an exception that cannot be printed still has a type
            reraise_interruption(failure)
        return {key: value for key, value in attributes.items() if value not in (None, "")}

    def own_error_text(self, text: str) -> str | None:
        """The application's own words about a failure."""
        if not self.writes_error_text:
            return None
        return Gated(remove_credentials(text if self.keeps_detail else without_quotations(text), _MAX_ERROR_CHARS))

    def library_error_text(self, text: str) -> str | None:
        """Another library's message. With no exception at hand, its words cannot be told from its data."""
        if not self.writes_error_text:
            return None
        if self.keeps_detail:
            return remove_credentials(text, _MAX_ERROR_CHARS)
        return WITHHELD if text else ""

    def _message(self, error: BaseException) -> str | None:
        if not self.writes_error_text:
            return None
        first = first_of_group(error)
        words = str(first) if self.keeps_detail else authors_words(first)
        if first is not error:
            words = f"{type_name(first)}: {words}" if words else type_name(first)
        return Gated(remove_credentials(words, _MAX_ERROR_CHARS)) if words else None

    # Names and attributes

    def name(self, name: object) -> str:
        """The name of a span, an event or a scope."""
        if type(name) is str and name in self._clean_texts and "/" not in name:
            return name
        text = str(sanitize(name))[: _MAX_NAME_CHARS * 2]
        return self._text(text if self.capture_content else _urls.without_paths(text))[:_MAX_NAME_CHARS]

    def own_attributes(self, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
        """What the application or a plugin set with `set_attribute`. All is written but what is known to be private."""
        return self._screen(attributes, _APPLICATION, self._app_rules)

    def our_span_attributes(self, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
        """All attributes of one of our spans, including those that other libraries added while it was current."""
        return self._screen(attributes, _ANYONE_ON_OUR_SPAN, self._our_span_rules)

    def attributes(self, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
        """Another library's attributes. Text is written only under keys that are known to hold no content."""
        return self._screen(attributes, _LIBRARY, self._library_rules)

    def is_private(self, key: str) -> bool:
        """Whether a key is known to hold content, a statement or a URL."""
        return self._rule(key, _LIBRARY) in (Rule.CONTENT, Rule.STATEMENT, Rule.URL)

    def mention_withheld(self) -> None:
        """Say, once in a process, which unknown keys had their text withheld."""
        if keys := sorted(self.withheld_keys):
            names = ", ".join(repr(key[:80]) for key in keys[:_MAX_MENTIONED])
            more = f" and {len(keys) - _MAX_MENTIONED} more" if len(keys) > _MAX_MENTIONED else ""
            warn_once(
                "withheld",
                f"turntrace: the text of {names}{more} was withheld, as it may be content. To write a key's text, "
                "add the key to the setting allow_attributes (TURNTRACE_ALLOW_ATTRIBUTES)",
            )

    def _screen(self, attributes: Mapping[str, Any], writer: _Writer, rules: dict[str, Rule]) -> Mapping[str, Any]:
        """The result is the same object if nothing had to change."""
        screened = None
        clean_texts = self._clean_texts
        for key, value in attributes.items():
            rule = rules.get(key)
            if rule is _SAFE:  # nearly always, and then the value nearly always stays as it is
                if type(value) is str:
                    if value in clean_texts or self._text(value) is value:
                        continue
                elif type(value) is tuple:
                    if len(value) == 1 and type(value[0]) is str and value[0] in clean_texts:
                        continue
                elif sanitize(value) is value:
                    continue
            new_key = key if rule else self._text(str(sanitize(key)))
            new_value = self._value(new_key, value, rule or self._rule(new_key, writer), writer)
            if new_value is value and new_key is key and value is not None:
                continue
            if screened is None:
                screened = dict(attributes)
            if new_value is None or new_key != key:
                del screened[key]
            if new_value is not None:
                screened[new_key] = new_value
        return attributes if screened is None else screened

    def _rule(self, key: str, writer: _Writer) -> Rule:
        if writer is _LIBRARY:
            cache, is_trusted = self._library_rules, False
        elif writer is _APPLICATION:
            cache, is_trusted = self._app_rules, True
        else:
            cache = self._our_span_rules
            is_trusted = key in cache or key in self._app_rules or not self._key_rules.is_another_librarys(key)
        if (rule := cache.get(key)) is None:
            rule = self._key_rules.rule_for(key)
            if rule in (Rule.WORD, Rule.MEASURE, Rule.UNKNOWN) and (is_trusted or self.capture_content):
                rule = _SAFE
            if len(cache) >= _MAX_CACHED:
                cache.clear()
            if len(key) <= _MAX_CACHED_CHARS:
                cache[key] = rule
        return rule

    def _value(self, key: str, value: Any, rule: Rule, writer: _Writer) -> Any:
        if value is None or isinstance(value, Gated):
            return value
        is_number = isinstance(value, int | float)
        if rule is Rule.CONTENT and not self.capture_content:
            return WITHHELD
        if is_number:
            return sanitize(value)
        if rule is Rule.CONTENT or (rule is Rule.STATEMENT and self.capture_content):
            return capture(key, value, self._redactors, self._content_limit, quote_text=False)
        if rule is Rule.STATEMENT:
            return WITHHELD
        if rule is Rule.URL:
            url = str(sanitize(value))
            return self._text(_urls.without_user(url) if self.capture_content else _urls.origin(url))
        if rule is Rule.ERROR:
            error_text = self.own_error_text if writer is _APPLICATION else self.library_error_text
            return error_text(str(sanitize(value)))
        if rule is Rule.STACK_TRACE:
            return remove_credentials(str(sanitize(value)), _MAX_STACK_CHARS) if self.keeps_detail else None
        return self._ordinary_value(key, value, rule, writer)

    def _ordinary_value(self, key: str, given: Any, rule: Rule, writer: _Writer) -> Any:
        value = sanitize(given)
        items = value if type(value) is tuple else (value,)
        if not items or type(items[0]) is bool:
            return value
        if type(items[0]) is not str:
            # An array of numbers may be an embedding or token ids, from which the text can be recovered.
            return value if self.capture_content or type(value) is not tuple else WITHHELD
        if not self.capture_content:
            is_structure = type(value) is str and isinstance(given, Mapping | list | tuple) and len(given) > 0
            if (is_structure and writer is _LIBRARY) or not all(fits(rule, item) for item in items):
                if value != WITHHELD and len(self.withheld_keys) < _MAX_CACHED:
                    self.withheld_keys.add(key)
                return WITHHELD
        return tuple(map(self._text, value)) if type(value) is tuple else self._text(value)

    def _text(self, text: str) -> str:
        """Text that may be written, without credentials. It is the same object if it had none."""
        if text in self._clean_texts:
            return text
        if (cleaned := remove_credentials(text, MAX_CHARS)) != text:
            return cleaned
        if len(text) <= _MAX_CACHED_CHARS:
            if len(self._clean_texts) >= _MAX_CACHED:
                self._clean_texts.clear()
            self._clean_texts.add(text)
        return text
