"""What may be written, and in what shape."""

from ._gate import SETTINGS, Gate
from ._values import mend as sanitize

__all__ = ["SETTINGS", "Gate", "sanitize"]
