"""Wrapping an async generator in another."""

import sys
from collections.abc import AsyncGenerator, Awaitable
from typing import Any


def advance(source: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """The next item, or `source` itself at its end. The caller must close `source`.

    The event loop is kept from learning of it, or at shutdown both would close it at once, which is an error.
    """
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=_leave)
    try:
        return anext(source, source)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _leave(source: object) -> None:
    pass
