"""Where the adapter attaches to the client."""

from typing import Any

import openai
from turntrace_adapterkit import Adapter
from turntrace_adapterkit.apis import (
    Chat,
    Completions,
    Decisions,
    Embeddings,
    Images,
    Responses,
    Speech,
    Transcriptions,
    Videos,
)
from turntrace_adapterkit.clients import Client, ModelCall
from turntrace_adapterkit.patching import AnyPatch

from . import _background

_APIS: dict[str, type[ModelCall]] = {
    "/chat/completions": Chat,
    "/completions": Completions,
    "/decisions": Decisions,
    "/embeddings": Embeddings,
    "/responses": Responses,
    "/responses/compact": Responses,
    "/audio/speech": Speech,
    **dict.fromkeys(("/audio/transcriptions", "/audio/translations"), Transcriptions),
    **dict.fromkeys(("/images/generations", "/images/edits", "/images/variations"), Images),
    **dict.fromkeys(("/videos", "/videos/edits", "/videos/extensions"), Videos),
}
_AZURE = (openai.AzureOpenAI, openai.AsyncAzureOpenAI)


class _OpenAI(Client):
    name = "openai"
    apis = _APIS

    def provider(self, client: Any) -> str:
        return "azure.ai.openai" if isinstance(client, _AZURE) else "openai"

    def other_request(self, options: Any) -> ModelCall | None:
        return _background.take(options.url)

    def received(self, call: ModelCall) -> None:
        if isinstance(call, Responses) and call.pending_id:
            _background.keep(call, call.pending_id)
        else:
            call.end()


def patches(adapter: Adapter) -> list[AnyPatch]:
    return _OpenAI(adapter, openai.Stream, openai.AsyncStream).patches(openai.OpenAI, openai.AsyncOpenAI)
