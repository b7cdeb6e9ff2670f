"""Where the adapter attaches: LiteLLM's public functions, and the router's methods."""

import functools
import sys
from types import FunctionType, ModuleType
from typing import Any

import litellm
from turntrace_adapterkit import open_request
from turntrace_adapterkit.clients import Reading, common_patches, end_call, is_tracing, opened, sending
from turntrace_adapterkit.patching import AnyPatch, Function, OnImport, Patch

from ._adapter import adapter
from ._calls import Chat, Completions, Embeddings, Images, LiteLLMCall, Messages, Responses, Speech, Transcriptions
from ._streams import proxy_for

_RUNNING = "litellm.running"
# With one of these, a plain function returns the coroutine of its async twin.
_ASYNC_FLAGS = (
    "acompletion",
    "aembedding",
    "aimg_generation",
    "aresponses",
    "aspeech",
    "atext_completion",
    "atranscription",
)
_wrappers: dict[Function, Function] = {}


def _running_call() -> LiteLLMCall | None:
    """The call of LiteLLM's that this code runs in, if LiteLLM is calling itself."""
    around = open_request()
    return around.state.get(_RUNNING) if around else None


@adapter.guarded
def _begin(api: type[LiteLLMCall], body: dict[str, Any]) -> LiteLLMCall | None:
    if not is_tracing(adapter):
        return None
    if running := _running_call():
        running.redirect(body)
        return None
    if any(map(body.get, _ASYNC_FLAGS)):
        return None
    return opened(adapter, api(body), body)


class _inside(sending):
    """A block in which LiteLLM's calls to itself are part of this call."""

    def __enter__(self) -> None:
        self.call.span.state[_RUNNING] = self.call
        super().__enter__()

    def __exit__(self, kind: object, exception: BaseException | None, traceback: object) -> None:
        self.call.span.state.pop(_RUNNING, None)
        super().__exit__(kind, exception, traceback)


def _pass_on(result: Any) -> Any:
    if (running := _running_call()) and running.streamed:
        adapter.guarded(running.follow)(result)
    return result


def _receive(call: LiteLLMCall, result: Any) -> Any:
    proxy = proxy_for(result)
    call.streamed = proxy is not None
    if proxy:
        adapter.guarded(call.follow)(result)
        return proxy(result, Reading(adapter, call), functools.partial(_inside, adapter, call))
    try:
        call.note_response(result)
    except Exception as error:
        adapter.failed(error, "note_response")
    end_call(adapter, call)
    return result


def _traced(api: type[LiteLLMCall], positional: tuple[str, ...], is_async: bool, original: Function) -> Function:
    def traced(*args: Any, **kwargs: Any) -> Any:
        if (call := _begin(api, dict(zip(positional, args, strict=False), **kwargs))) is None:
            return _pass_on(original(*args, **kwargs))
        with _inside(adapter, call):
            result = original(*args, **kwargs)
        return _receive(call, result)

    async def traced_async(*args: Any, **kwargs: Any) -> Any:
        if (call := _begin(api, dict(zip(positional, args, strict=False), **kwargs))) is None:
            return _pass_on(await original(*args, **kwargs))
        with _inside(adapter, call):
            result = await original(*args, **kwargs)
        return _receive(call, result)

    _wrappers[original] = traced_async if is_async else traced
    return _wrappers[original]


def _note_cached(answer: Any) -> Any:
    if answer is not None and (running := _running_call()):
        running.is_in_cache = True
    return answer


def _get_cache(original: Function) -> Function:
    return lambda *args, **kwargs: _note_cached(original(*args, **kwargs))


def _async_get_cache(original: Function) -> Function:
    async def async_get_cache(*args: Any, **kwargs: Any) -> Any:
        return _note_cached(await original(*args, **kwargs))

    return async_get_cache


class _PublicPatch(Patch):
    def apply(self) -> None:
        original = getattr(self.owner, self.name)  # a router's methods may come from its metaclass
        wrapper = functools.wraps(original)(self.wrap(original))
        if isinstance(self.owner, ModuleType):
            wrapper.__module__ = self.owner.__name__  # where `pickle` looks for it, on its way to a process pool
        setattr(self.owner, self.name, wrapper)


def _both(owner: Any, name: str, api: type[LiteLLMCall], *positional: str) -> list[AnyPatch]:
    """The patches of a function and of its async twin."""
    return [
        _PublicPatch(owner, name, functools.partial(_traced, api, positional, False)),
        _PublicPatch(owner, f"a{name}", functools.partial(_traced, api, positional, True)),
    ]


def _reach_earlier_imports(module: ModuleType) -> list[AnyPatch]:
    """`from litellm import completion` usually comes before `configure()`, and keeps the function as it was then."""
    for name, other in list(sys.modules.items()):
        if type(other) is ModuleType and name.partition(".")[0] != module.__name__:
            for alias, value in list(vars(other).items()):
                if type(value) is FunctionType and value in _wrappers:
                    setattr(other, alias, _wrappers[value])
    return []


def _router(router: ModuleType) -> list[AnyPatch]:
    """Its retries and fallbacks are the attempts of one call."""
    return _both(router.Router, "completion", Chat, "self", "model", "messages")


def _messages(messages: ModuleType) -> list[AnyPatch]:
    return _both(messages, "create", Messages, "max_tokens", "messages", "model")


def _cache(caching: ModuleType) -> list[AnyPatch]:
    return [Patch(caching.Cache, "get_cache", _get_cache), Patch(caching.Cache, "async_get_cache", _async_get_cache)]


PATCHES: list[AnyPatch] = [
    *_both(litellm, "completion", Chat, "model", "messages"),
    *_both(litellm, "text_completion", Completions, "prompt", "model"),
    *_both(litellm, "responses", Responses, "input", "model"),
    *_both(litellm, "embedding", Embeddings, "model", "input"),
    *_both(litellm, "image_generation", Images, "prompt", "model"),
    *_both(litellm, "speech", Speech, "model"),
    *_both(litellm, "transcription", Transcriptions, "model"),
    OnImport("litellm.router", _router),
    OnImport("litellm.anthropic_interface.messages", _messages),
    OnImport("litellm.caching.caching", _cache),
    OnImport("litellm", _reach_earlier_imports),
    *common_patches(adapter),
]
