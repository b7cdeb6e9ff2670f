"""An `llm_request` for each call to Messages through the anthropic client."""

from typing import Any

from turntrace import Config, hookimpl
from turntrace_adapterkit import Adapter

_ADAPTER = Adapter("anthropic", module="anthropic", distribution="anthropic", versions=">=0.49,<3")


def _patches() -> list[Any]:
    from ._client import patches

    return patches(_ADAPTER)


@hookimpl
def turntrace_configure(config: Config) -> None:
    _ADAPTER.configure(config, _patches)
