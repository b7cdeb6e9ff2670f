"""One true OpenTelemetry tree per agent turn."""

from ._builtin._interaction import MessageFields, interaction
from ._configure import configure
from ._hookspecs import hookimpl
from ._model._fields import Field
from ._model._outcomes import treat_as
from ._native_threads import Wakeup, native_threads, start_native_thread
from ._propagation._carrier import attach, carrier, child_env
from ._propagation._label import label
from ._propagation._resume import resume
from ._runtime._config import Config
from ._runtime._flushing import flush, shutdown
from ._runtime._hooks import only_for
from ._runtime._stand_ins import stand_in
from ._setting import Setting
from ._setup._setup import Setup
from ._spans._span import Span, current
from ._spans._span_type import SpanType
from ._warnings import report_failure, reraise_interruption, warn_once

__all__ = [
    "Config",
    "Field",
    "MessageFields",
    "Setting",
    "Setup",
    "Span",
    "SpanType",
    "Wakeup",
    "attach",
    "carrier",
    "child_env",
    "configure",
    "current",
    "flush",
    "hookimpl",
    "interaction",
    "label",
    "native_threads",
    "only_for",
    "report_failure",
    "reraise_interruption",
    "resume",
    "shutdown",
    "stand_in",
    "start_native_thread",
    "treat_as",
    "warn_once",
]
