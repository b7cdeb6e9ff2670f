"""The plugin `run`. Inside a run it follows each `configure()`, ours or the app's. Anywhere else it does nothing."""

import os
from typing import Any

import turntrace
import turntrace_export
from turntrace import Config, hookimpl

from . import channel


@hookimpl(trylast=True)
def turntrace_provider(config: Config, signal: str, provider: Any) -> None:
    """Runs after the export plugin's, and so sees the provider that was built there."""
    if channel.in_a_run() and signal == "traces" and provider is not config.providers.of_the_host[signal]:
        from . import other_tracers

        other_tracers.fall_back_on(provider)


@hookimpl
def turntrace_configure() -> None:
    if not channel.in_a_run():
        return
    from . import other_tracers

    other_tracers.record_with(_record)
    for folder in turntrace_export.recording_folders():
        if str(folder) != os.environ.get("TURNTRACE_RECORD_DIR"):
            channel.write(channel.FOLDER, str(folder))


def _record(provider: Any) -> None:
    try:
        turntrace_export.record_spans_of(provider)
    except Exception as error:
        turntrace.report_failure("recording another provider's spans", error)
