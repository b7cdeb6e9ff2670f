"""The hooks. The SDK is imported only when there is something to build."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from turntrace import Config, Setting, hookimpl

from ._settings import SETTINGS, wants_recording

if TYPE_CHECKING:
    from ._providers import Providers

_providers: "Providers | None" = None


@hookimpl
def turntrace_settings() -> list[Setting]:
    return SETTINGS


@hookimpl(trylast=True)
def turntrace_provider(config: Config, signal: str, provider: Any) -> Any:
    global _providers
    if _providers is None:
        if provider is not None and not (signal == "traces" and wants_recording(config)):
            return None
        from ._endpoint import wants_otlp

        if signal != "traces" and not wants_otlp(signal):
            return None
        from ._providers import Providers

        _providers = Providers(config)
    _providers.follow(config)
    return _providers.supply(signal, provider)


@hookimpl
def turntrace_configure() -> None:
    from . import _exits

    _exits.watch()


@hookimpl
def turntrace_child_env(config: Config) -> dict[str, str] | None:
    """A subprocess records beside its parent, wherever it runs."""
    if not _providers:
        return None
    return {"TURNTRACE_RECORD_DIR" if wants_recording(config) else "TURNTRACE_PARENT_DIR": str(_providers.folder)}


@hookimpl(trylast=True)
def turntrace_flush() -> None:
    if _providers:
        _providers.flush()


@hookimpl(trylast=True)
def turntrace_shutdown() -> None:
    if _providers:
        _providers.flush(closing=True)


def lost_spans() -> int:
    """How many of this process's spans could be neither written nor delivered."""
    return _providers.output.losses.count if _providers else 0


def recording_folders() -> list[Path]:
    """The folders that this process was told to write to, in order."""
    return list(_providers.output.folders) if _providers else []
