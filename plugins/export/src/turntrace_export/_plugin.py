"""The hooks. The SDK is imported only when there is something to build."""

from typing import Any

from turntrace import Config, Setting, hookimpl

from . import _exits, _running
from ._attribute_rules import RULES
from ._settings import SETTINGS, wants_recording
from ._variables import OtlpVariables
lazy from ._providers import Providers


@hookimpl
def turntrace_settings() -> list[Setting]:
    return SETTINGS


@hookimpl
def turntrace_attribute_rules() -> dict[str, list[str]]:
    return RULES


@hookimpl(trylast=True)
def turntrace_provider(config: Config, signal: str, provider: Any) -> Any:
    if _running.providers is None:
        if provider is not None and not (signal == "traces" and wants_recording(config)):
            return None
        if signal != "traces" and not OtlpVariables(signal).wants_otlp:
            return None
        _running.providers = Providers(config)
    _running.providers.follow(config)
    provider = _running.providers.supply(signal, provider)
    if config.in_force:  # the application has set a provider since `configure()`
        _exits.arm_unless_the_first_span_will()
    return provider


@hookimpl
def turntrace_configure(config: Config) -> None:
    _exits.watch(config)


@hookimpl
def turntrace_child_env(config: Config) -> dict[str, str] | None:
    """A subprocess records beside its parent, wherever it runs."""
    if not _running.providers:
        return None
    return {
        "TURNTRACE_RECORD_DIR" if wants_recording(config) else "TURNTRACE_PARENT_DIR": str(_running.providers.folder)
    }


@hookimpl(trylast=True)
def turntrace_flush() -> None:
    if _running.providers:
        _running.providers.flush()


@hookimpl(trylast=True)
def turntrace_shutdown() -> None:
    if _running.providers:
        _running.providers.flush(closing=True)
        _running.providers.output.config.gate.mention_withheld()
