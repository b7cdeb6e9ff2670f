"""An `llm_request` for each call to Chat Completions or Responses through the openai client."""

from turntrace import Config, hookimpl
from turntrace_adapterkit import Adapter


def _install() -> None:
    from ._client import install

    install(_ADAPTER)


_ADAPTER = Adapter("openai", module="openai", distribution="openai", versions=">=1.66,<4", install=_install)


@hookimpl
def turntrace_configure(config: Config) -> None:
    _ADAPTER.configure(config)
