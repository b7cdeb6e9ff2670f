"""The plugin `run`. It follows each `configure()`, ours or the app's, and has hooks only inside a run."""

import os
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import turntrace
import turntrace_export
from turntrace import Config, Span, hookimpl

from . import channel

if TYPE_CHECKING or channel.in_a_run():
    from opentelemetry.sdk.trace import TracerProvider
    from turntrace_export import sdk_providers

    from . import labelling

    _labeller = labelling.LabelOtherSpans()
    _followed: WeakValueDictionary[int, TracerProvider] = WeakValueDictionary()  # not every provider can be hashed

    @hookimpl
    def turntrace_configure(config: Config) -> None:
        _labeller.config = config
        sdk_providers.listen(_follow)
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
        except Exception as error:
            turntrace.report_failure("labelling another provider's spans", error)
