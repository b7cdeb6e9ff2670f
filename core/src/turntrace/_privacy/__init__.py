"""What may be written, and in what shape."""

from ._gate import SETTINGS, Gate
from ._values import sanitize

__all__ = ["SETTINGS", "Gate", "sanitize"]
