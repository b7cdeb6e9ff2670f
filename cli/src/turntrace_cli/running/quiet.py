"""Keeps our messages out of a descendant's output, which an agent's shell tool may show to a model."""

import logging
import os

from . import channel

_first_process = 0


class _ToJournal(logging.Filter):
    """The command prints the journal's messages at the end."""

    def filter(self, record: logging.LogRecord) -> bool:
        if os.getpid() == _first_process:
            return True
        channel.write(channel.MESSAGE, record.getMessage())
        return False


def keep_descendants_quiet() -> None:
    global _first_process
    if str(os.getppid()) == os.environ.get(channel.SUPERVISOR):
        _first_process = os.getpid()
    logging.getLogger("turntrace").addFilter(_ToJournal())
