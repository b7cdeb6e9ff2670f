"""How a setting is declared."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any
lazy import difflib

VARIABLE_PREFIX = "TURNTRACE_"
INHERITED_VARIABLE = "INHERITED_TURNTRACE_SETTINGS"
"""Lists the variables that a parent process has passed on, which may be for plugins that only it has."""


@dataclass(frozen=True)
class Setting:
    """A setting. `parse` takes a Python value or a variable's text, and raises ValueError saying what it expected."""

    name: str
    default: Any
    parse: Callable[[Any], Any]

    @staticmethod
    def switch(value: Any) -> bool:
        return Setting.one_of("true", "on", "yes", "1", "false", "off", "no", "0")(value) in ("true", "on", "yes", "1")

    @staticmethod
    def positive(value: Any) -> float:
        try:
            if not isinstance(value, bool) and float(value) > 0:
                return float(value)
        except TypeError, ValueError, OverflowError:
            pass
        raise ValueError("expected a number above 0")

    @staticmethod
    def one_of(*choices: Any) -> Callable[[Any], Any]:
        def parse(value: Any) -> Any:
            by_text = {str(choice): choice for choice in choices}
            if (text := str(value).strip().lower()) not in by_text:
                raise ValueError(f"expected one of {', '.join(by_text)}{suggestion(text, by_text)}")
            return by_text[text]

        return parse


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1, cutoff=0.5)
    return f"; did you mean {close[0]!r}?" if close else ""
