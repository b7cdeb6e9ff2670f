"""An `llm_request` for each call to a model through the openai client."""

from typing import Any

from turntrace import Config, hookimpl
from turntrace_adapterkit import Adapter

_ADAPTER = Adapter("openai", module="openai", distribution="openai", versions=">=1.66,<4")


def _patches() -> list[Any]:
    from ._client import patches

    return patches(_ADAPTER)


@hookimpl
def turntrace_configure(config: Config) -> None:
    _ADAPTER.configure(config, _patches)
