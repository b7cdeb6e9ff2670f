"""What may be written of a failure."""

import sys
import traceback
from typing import Any

from .._warnings import reraise_interruption
from ._credentials import remove_credentials
from ._error_facts import facts, first_of_group, type_name
from ._error_words import authors_words, without_quotations
from ._values import WITHHELD, Gated

_MAX_ERROR_CHARS = 1024
_MAX_STACK_CHARS = 16384
_SHORTEST_MESSAGE = 4  # a shorter one would be found inside other words


class ErrorGate:
    """Each method returns what may be written under the setting `error_text`. None means that nothing is."""

    def __init__(self, error_text: str, capture_content: bool) -> None:
        self._writes_text = error_text != "none"
        self.keeps_detail = error_text == "full" or (self._writes_text and capture_content)

    def attributes(self, error: BaseException | str | None) -> dict[str, Any]:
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
                attributes["exception.message"] = self.own_text(str(error))
        except Exception as failure:  # an exception that cannot be printed still has a type
            reraise_interruption(failure)
        return {key: value for key, value in attributes.items() if value not in (None, "")}

    def own_text(self, text: str) -> str | None:
        """The application's own words about a failure."""
        if not self._writes_text:
            return None
        if not self.keeps_detail:
            text = without_quotations(_without_data_of(sys.exception(), text))
        return Gated(remove_credentials(text, _MAX_ERROR_CHARS))

    def library_text(self, text: str) -> str | None:
        """Another library's message. With no exception at hand, its words cannot be told from its data."""
        if not self._writes_text:
            return None
        if self.keeps_detail:
            return remove_credentials(text, _MAX_ERROR_CHARS)
        return WITHHELD if text else ""

    def stack_trace(self, text: str) -> str | None:
        return remove_credentials(text, _MAX_STACK_CHARS) if self.keeps_detail else None

    def _message(self, error: BaseException) -> str | None:
        if not self._writes_text:
            return None
        first = first_of_group(error)
        words = str(first) if self.keeps_detail else authors_words(first)
        if first is not error:
            words = f"{type_name(first)}: {words}" if words else type_name(first)
        return Gated(remove_credentials(words, _MAX_ERROR_CHARS)) if words else None


def _without_data_of(handled: BaseException | None, text: str) -> str:
    """Text from an `except` block often repeats the exception's message, which is not the application's own words."""
    if handled is None:
        return text
    try:
        message = str(handled)
    except Exception as failure:  # then the application could not repeat it either
        reraise_interruption(failure)
        return text
    return text.replace(message, authors_words(handled) or WITHHELD) if len(message) >= _SHORTEST_MESSAGE else text
