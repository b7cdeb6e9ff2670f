"""Where turntrace spans go when the host has no provider: a local recorder, or OTLP."""

from ._folder import RecordingFolder
from ._plugin import lost_spans, recording_folders
from ._send import Sender

__all__ = ["RecordingFolder", "Sender", "lost_spans", "recording_folders"]
