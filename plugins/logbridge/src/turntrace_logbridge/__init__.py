"""Log records as spans, for back ends that take only traces. Switch it on with `enable=["logbridge"]`."""

from typing import Any

from turntrace import Config, hookimpl

__all__: list[str] = []

OPT_IN = True


@hookimpl(trylast=True)  # after whoever may supply the logger provider
def turntrace_provider(config: Config, signal: str, provider: Any) -> Any:
    if signal != "logs":
        return None
    from ._bridge import attach

    return attach(config, provider)
