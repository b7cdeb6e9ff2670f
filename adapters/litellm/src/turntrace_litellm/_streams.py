"""LiteLLM has many classes of stream. A proxy follows any of them, and still passes for it with `isinstance`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import wrapt
from turntrace_adapterkit.clients import Reading

Enter = Callable[[], AbstractContextManager[object]]


class _Stream(wrapt.BaseObjectProxy):  # type: ignore[type-arg]
    def __init__(self, stream: Any, reading: Reading, enter: Enter) -> None:
        super().__init__(stream)
        self._self_reading = reading
        self._self_enter = enter
        self._self_has_begun = False

    def _self_first_step(self) -> AbstractContextManager[object]:
        """Some routes send their request only when the first chunk is asked for, so that step runs inside the call."""
        self._self_has_begun = True
        return self._self_enter()

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__wrapped__, name)
        if name not in ("close", "aclose"):
            return found

        def close() -> Any:
            self._self_reading.close()
            return found()

        return close


class _Sync(_Stream):
    def __iter__(self) -> Any:
        iter(self.__wrapped__)
        return self

    def __next__(self) -> Any:
        if not self._self_has_begun:
            with self._self_first_step():
                return next(self)
        return self._self_reading.step(self.__wrapped__.__next__)

    def __enter__(self) -> Any:
        self.__wrapped__.__enter__()
        return self

    def __exit__(self, *details: Any) -> Any:
        self._self_reading.close()
        return self.__wrapped__.__exit__(*details)


class _Async(_Stream):
    def __aiter__(self) -> Any:
        aiter(self.__wrapped__)
        return self

    def __anext__(self) -> Any:
        if not self._self_has_begun:
            return self._self_first()
        return self._self_reading.step_async(self.__wrapped__.__anext__)

    async def _self_first(self) -> Any:
        with self._self_first_step():
            return await anext(self)

    async def __aenter__(self) -> Any:
        await self.__wrapped__.__aenter__()
        return self

    async def __aexit__(self, *details: Any) -> Any:
        self._self_reading.close()
        return await self.__wrapped__.__aexit__(*details)


class _Either(_Sync, _Async):
    pass


_PROXIES: dict[tuple[bool, bool], type[_Stream]] = {(True, False): _Sync, (False, True): _Async, (True, True): _Either}


def proxy_for(result: Any) -> type[_Stream] | None:
    """The proxy that can be iterated in the same ways as this result, or None if it is no stream."""
    return _PROXIES.get((hasattr(type(result), "__next__"), hasattr(type(result), "__anext__")))
