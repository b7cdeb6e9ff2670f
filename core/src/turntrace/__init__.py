"""One true OpenTelemetry tree per agent turn."""

import importlib
from typing import TYPE_CHECKING

from ._configure import configure
from ._hookspecs import hookimpl
from ._interaction import MessageFields, interaction
from ._setting import Setting
from ._spans._parents import current
from ._spans._plan import Field
from ._spans._runtime import flush, shutdown
from ._spans._span import Span
from ._spans._types import SpanType
from ._warnings import report_failure, reraise_interruption, warn_once

# These load on first use: a program that is not being traced should pay little for importing us.
_LATER = {
    "Config": "._setup._config",
    "attach": "._crossing._carrier",
    "carrier": "._crossing._carrier",
    "child_env": "._crossing._carrier",
    "resume": "._crossing._pause",
}
if TYPE_CHECKING:
    from ._crossing._carrier import attach, carrier, child_env
    from ._crossing._pause import resume
    from ._setup._config import Config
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
    "report_failure",
    "reraise_interruption",
    "resume",
    "shutdown",
    "warn_once",
]
