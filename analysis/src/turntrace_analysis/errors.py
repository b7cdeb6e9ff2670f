"""What this library raises, and how it warns."""

lazy import logging


class InputError(Exception):
    """Input that cannot be read or used. The message names the file and the cause, and is safe to print."""

    def __str__(self) -> str:
        return printable(super().__str__())


class NoTurn(InputError):
    """The input is a sound trace, but not an agent's."""


def log_warning(message: str) -> None:
    logging.getLogger("turntrace").warning(message)


def printable(message: str) -> str:
    """The message with its control characters spelled out, as it may quote a file."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in message)
