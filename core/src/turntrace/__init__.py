"""One true OpenTelemetry tree per agent turn."""

import importlib
from typing import TYPE_CHECKING

from ._hookspecs import hookimpl
from ._interaction import MessageFields, interaction
from ._parents import current
from ._plan import Field
from ._runtime import configure, flush, shutdown
from ._span import Span
from ._types import SpanType

# These load on first use: a program that is not being traced should pay little for importing us.
_LATER = {
    "Config": "._config",
    "Setting": "._settings",
    "attach": "._carrier",
    "carrier": "._carrier",
    "child_env": "._carrier",
    "resume": "._pause",
}
if TYPE_CHECKING:
    from ._carrier import attach, carrier, child_env
    from ._config import Config
    from ._pause import resume
    from ._settings import Setting
else:

    def __getattr__(name):
        if name not in _LATER:
            raise AttributeError(f"module 'turntrace' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_LATER[name], __name__), name)
        return globals()[name]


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
