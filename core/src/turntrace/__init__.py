"""One true OpenTelemetry tree per agent turn."""

from ._carrier import attach, carrier, child_env
from ._config import Config
from ._hookspecs import hookimpl
from ._interaction import MessageFields, interaction
from ._parents import current
from ._pause import resume
from ._plan import Field
from ._runtime import configure, flush, shutdown
from ._settings import Setting
from ._span import Span
from ._types import SpanType

__all__ = [
    "Config",
    "Field",
    "MessageFields",
    "Setting",
    "Span",
    "SpanType",
    "attach",
    "carrier",
    "child_env",
    "configure",
    "current",
    "flush",
    "hookimpl",
    "interaction",
    "resume",
    "shutdown",
]
