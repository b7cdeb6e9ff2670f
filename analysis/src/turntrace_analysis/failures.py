"""Why a span failed: the facts that its producer wrote down, and one line that tells them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

WITHHELD = "…"  # what the privacy rules leave in place of a text, or of a part of one


class Failure(NamedTuple):
    """Each part is empty if it is not known."""

    type: str
    message: str
    http_status: str
    code: str
    """The provider's own code for the error."""
    reason: str
    """The standard text of an errno."""
    exit_code: str
    place: str
    """The file, line and function that raised it."""

    @classmethod
    def read(cls, attributes: Mapping[str, Any], status_message: str | None) -> Failure:
        def text(*keys: str) -> str:
            for key in keys:
                if type(value := attributes.get(key)) in (str, int) and value != WITHHELD:
                    return str(value)
            return ""

        error_type = text("error.type", "exception.type").removeprefix("_OTHER")
        messages = status_message, attributes.get("exception.message"), attributes.get("error")
        # Without an exception, these keys tell where the span was made.
        file = text("code.file.path").replace("\\", "/").rpartition("/")[2] if error_type else ""
        place = ":".join(filter(None, (file, text("code.line.number")))) if file else ""
        if place and (function := text("code.function.name")):
            place += f" in {function}"
        return cls(
            type=error_type,
            message=next((each for each in messages if isinstance(each, str) and each not in ("", error_type)), ""),
            http_status=text("http.response.status_code", "http.status_code", "status_code"),
            code=text("turntrace.error.code"),
            reason=text("turntrace.error.reason"),
            exit_code=text("process.exit.code"),
            place=place,
        )

    def __str__(self) -> str:
        """Such as `NotFoundError: order … was not found (HTTP 404) at orders.py:12 in fetch`."""
        message = self.message
        if message == WITHHELD:
            message = "" if self.reason else "[message withheld]"
        names_its_type = self.type in message or self.type == self.http_status
        parts = ["" if names_its_type else self.type, message or self.reason]
        facts = [
            self.reason if message and self.reason not in message else "",
            f"HTTP {self.http_status}" if self.http_status else "",
            self.code,
            f"exit code {self.exit_code}" if self.exit_code else "",
        ]
        said, details = ": ".join(filter(None, parts)), ", ".join(filter(None, facts))
        line = f"{said} ({details})" if said and details else said or details
        return f"{line} at {self.place}".lstrip() if self.place else line
