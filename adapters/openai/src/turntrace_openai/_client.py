"""Where the adapter attaches to the client."""

from typing import Any

import openai
from turntrace_adapterkit import Adapter
from turntrace_adapterkit.apis import Chat, Completions, Decisions, Embeddings, Responses
from turntrace_adapterkit.clients import Client, ModelCall
from turntrace_adapterkit.patching import AnyPatch

from . import _background


class _OpenAI(Client):
    name = "openai"
    apis = {  # noqa: RUF012
        "/chat/completions": Chat,
        "/completions": Completions,
        "/decisions": Decisions,
        "/embeddings": Embeddings,
        "/responses": Responses,
        "/responses/compact": Responses,
    }

    def provider(self, client: Any) -> str:
        return "azure.ai.openai" if isinstance(client, openai.AzureOpenAI | openai.AsyncAzureOpenAI) else "openai"

    def other_request(self, options: Any) -> ModelCall | None:
        return _background.take(options.url)

    def received(self, call: ModelCall) -> None:
        if isinstance(call, Responses) and call.pending_id:
            _background.keep(call, call.pending_id)
        else:
            call.end()


def patches(adapter: Adapter) -> list[AnyPatch]:
    return _OpenAI(adapter, openai.Stream, openai.AsyncStream).patches(openai.OpenAI, openai.AsyncOpenAI)
