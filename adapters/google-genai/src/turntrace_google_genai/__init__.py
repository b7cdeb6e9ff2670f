"""An `llm_request` for each call through google-genai, and a `tool` for each function that it calls by itself."""

from typing import Any

from turntrace import Config, hookimpl

from ._adapter import adapter


def _patches() -> list[Any]:
    from ._client import PATCHES

    return PATCHES


@hookimpl
def turntrace_configure(config: Config) -> None:
    adapter.configure(config, _patches)
