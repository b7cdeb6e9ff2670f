"""An `llm_request` for each call to Messages through the anthropic client."""

from turntrace import Config, hookimpl
from turntrace_adapterkit import Adapter


def _install() -> None:
    from ._client import install

    install(_ADAPTER)


_ADAPTER = Adapter("anthropic", module="anthropic", distribution="anthropic", versions=">=0.49,<3", install=_install)


@hookimpl
def turntrace_configure(config: Config) -> None:
    _ADAPTER.configure(config)
