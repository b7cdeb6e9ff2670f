"""Labels for the turns of a run: the test that is running, and all labels on other libraries' spans."""

import os
import sys

import turntrace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import Span, SpanProcessor

TEST = "turntrace.label.test"


def running_test() -> str | None:
    """pytest keeps the test's id in a variable, which threads and subprocesses see too."""
    test, _, phase = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")
    # A process that a fixture has started may go on to serve other tests than the one that needed it first.
    return test if test and (phase == "(call)" or "pytest" in sys.modules) else None


class LabelOtherSpans(SpanProcessor):
    """A framework's own span is often the root of a turn. Only the reader can tell which, so all get the labels."""

    config: turntrace.Config

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        try:
            if span.instrumentation_scope and span.instrumentation_scope.name == "turntrace":
                return
            if test := running_test():
                span.set_attribute(TEST, test)
            if labels := self.config.label_attributes():
                span.set_attributes(labels)
        except Exception as error:
            turntrace.report_failure("labelling another library's span", error)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return True  # the default, None, would stop the flush before it reached the app's own processors
