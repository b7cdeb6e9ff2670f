"""What an attribute's key says about its value. Plugins declare the keys of the libraries that they know."""

import enum
import functools
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase


class Rule(enum.Enum):
    """How a key's text is treated while content is off. Numbers and booleans pass under all but the first."""

    CONTENT = "content"  # withheld, whatever its type
    STATEMENT = "statement"  # a database statement or one of its parameters: withheld
    URL = "url"  # cut to its scheme, host and port
    ERROR = "error"  # an error's message
    STACK_TRACE = "stack_trace"
    SAFE = "safe"  # written
    WORD = "word"  # written if it is short and has no spaces
    MEASURE = "measure"  # written if it spells a number or a boolean
    UNKNOWN = "unknown"  # withheld, and named in a message


OWN_RULES = {
    "content": (
        "gen_ai.input.messages",
        "gen_ai.output.messages",
        "gen_ai.system_instructions",
        "gen_ai.tool.definitions",
        "gen_ai.tool.call.arguments",
        "gen_ai.tool.call.result",
        "log.body",
    ),
    "error": ("exception.message",),
    "stack_trace": ("exception.stacktrace",),
}

# fmt: off
_WORD_ENDINGS = frozenset({
    "id", "ids", "uuid", "type", "version", "kind", "status", "outcome", "decision", "phase", "mode", "level", "role",
    "model", "provider", "tier", "protocol", "transport", "method", "format", "timestamp",
})
_MEASURE_ENDINGS = frozenset({
    "ms", "ns", "seconds", "duration", "count", "tokens", "bytes", "chars", "length", "size", "usd", "cost", "attempt",
    "attempts", "retries", "seq", "sequence", "index", "success", "enabled",
})
# fmt: on
_MEASURE_BEGINNINGS = frozenset({"num", "is", "has"})


class KeyRules:
    """Keys and glob patterns by rule, and the patterns of other libraries' own namespaces."""

    def __init__(self, allowed: Iterable[str]) -> None:
        self._allowed = tuple(allowed)
        self._exact: dict[str, Rule] = {}
        self._patterns: dict[Rule, set[str]] = {rule: set() for rule in Rule}
        self._namespaces: set[str] = set()
        self.add(OWN_RULES)

    def add(self, rules: Mapping[str, Iterable[str]]) -> None:
        for name, keys in rules.items():
            if isinstance(keys, str):
                raise TypeError(f"the rule {name!r} takes a list of keys")
            if name == "namespace":
                self._namespaces.update(keys)
                continue
            rule = Rule(name)
            for key in keys:
                if "*" in key:
                    self._patterns[rule].add(key)
                elif self._exact.get(key) is not Rule.CONTENT:
                    self._exact[key] = rule

    def is_another_librarys(self, key: str) -> bool:
        return _matches(key, self._namespaces)

    def rule_for(self, key: str) -> Rule:
        declared = self._declared(key)
        if declared is Rule.CONTENT:
            return declared
        if declared in (Rule.STATEMENT, Rule.URL, Rule.ERROR, Rule.STACK_TRACE):
            # A pattern such as `http.*` is not meant to bring back the tokens in URLs. The key's own name is.
            return Rule.SAFE if key in self._allowed else declared
        if _matches(key, self._allowed):
            return Rule.SAFE
        return declared or _rule_by_spelling(key)

    def _declared(self, key: str) -> Rule | None:
        if key in self._exact:
            return self._exact[key]
        # What lies beneath a content key is content. A single word is too common for that: `prompt.id` is no prompt.
        above = key.rpartition(".")[0]
        while "." in above:
            if self._exact.get(above) is Rule.CONTENT:
                return Rule.CONTENT
            above = above.rpartition(".")[0]
        return next((rule for rule, patterns in self._patterns.items() if _matches(key, patterns)), None)


def _matches(key: str, patterns: Iterable[str]) -> bool:
    # Compiling every pattern would hold up the first span, so each is first tried by its longest literal part.
    return any(_longest_literal(pattern) in key and fnmatchcase(key, pattern) for pattern in patterns)


@functools.cache
def _longest_literal(pattern: str) -> str:
    return max(re.split(r"\[.*\]|[*?]", pattern), key=len)


def _rule_by_spelling(key: str) -> Rule:
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+", key.rpartition(".")[2])]
    if not words:
        return Rule.UNKNOWN
    if words[-1] in _WORD_ENDINGS:
        return Rule.WORD
    if words[-1] in _MEASURE_ENDINGS or words[0] in _MEASURE_BEGINNINGS:
        return Rule.MEASURE
    return Rule.UNKNOWN


def fits(rule: Rule, text: str) -> bool:
    """Whether a rule lets this text be written."""
    if rule is Rule.SAFE or not text:
        return True
    if rule is Rule.WORD:
        # Only ASCII, because whole sentences of Chinese or Thai have no spaces.
        return len(text) <= 64 and text.isascii() and text.isprintable() and " " not in text and "://" not in text
    return rule is Rule.MEASURE and bool(re.fullmatch(r"-?\d{1,12}(\.\d+)?(e-?\d+)?|[Tt]rue|[Ff]alse", text))
