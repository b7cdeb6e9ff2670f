"""Log records as spans, for back ends that take only traces. Switch it on with `enable=["logbridge"]`."""

from typing import Any

from turntrace import Config, hookimpl

lazy from ._bridge import attach

__all__: list[str] = []

OPT_IN = True


@hookimpl(trylast=True)  # after whoever may supply the logger provider
def turntrace_provider(config: Config, signal: str, provider: Any) -> Any:
    return attach(config, provider) if signal == "logs" else None
