"""The plugin `run`. It follows each `configure()`, ours or the app's, and has hooks only inside a run."""

import os
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import turntrace
import turntrace_export
from turntrace import Config, Span, hookimpl

from . import channel

if TYPE_CHECKING or channel.in_a_run():
    from opentelemetry.sdk.trace import TracerProvider

    from . import labelling, other_tracers

    _labeller = labelling.LabelOtherSpans()
    _followed: WeakValueDictionary[int, TracerProvider] = WeakValueDictionary()  # not every provider can be hashed

    @hookimpl(trylast=True)
    def turntrace_provider(config: Config, signal: str, provider: Any) -> None:
        """Runs after the export plugin's, and so sees the provider that was built there."""
        if signal == "traces" and provider is not config.providers.of_the_host[signal]:
            other_tracers.fall_back_on(provider)

    @hookimpl
    def turntrace_configure(config: Config) -> None:
        _labeller.config = config
        other_tracers.record_with(_follow)
        for folder in turntrace_export.recording_folders():
            if str(folder) != os.environ.get("TURNTRACE_RECORD_DIR"):
                channel.write(channel.FOLDER, str(folder))

    @hookimpl
    def turntrace_span_start(span: Span) -> None:
        if (span.type.scope or span.parent is None) and (test := labelling.running_test()):
            span.set_attribute(labelling.TEST, test)

    @hookimpl(trylast=True)
    def turntrace_shutdown() -> None:
        if turntrace_export.lost_spans():
            channel.write(channel.LOST_SPANS)

    def _follow(provider: TracerProvider) -> None:
        if id(provider) in _followed:
            return
        _followed[id(provider)] = provider
        try:
            TracerProvider.add_span_processor(provider, _labeller)  # a subclass's own method may drop its exporter
            turntrace_export.record_spans_of(provider)
        except Exception as error:
            turntrace.report_failure("recording another provider's spans", error)
