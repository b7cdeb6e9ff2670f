"""Where turntrace spans go when the host has no provider: a local recorder, or OTLP.

Programs that only read recordings import `otlp` and `files` from here, so this module loads no part of the tracer.
"""

from pathlib import Path

from . import _running
from ._folder import RecordingFolder

__all__ = ["RecordingFolder", "lost_spans", "recording_folders"]


def lost_spans() -> int:
    """How many of this process's spans could be neither written nor delivered, or were rejected by the endpoint."""
    return _running.providers.output.losses.count if _running.providers else 0


def recording_folders() -> list[Path]:
    """The folders that this process was told to write to, in order."""
    return list(_running.providers.output.folders) if _running.providers else []
