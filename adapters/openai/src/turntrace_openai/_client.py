"""Where the adapter attaches to the client, and whom the client is talking to."""

import functools
from typing import Any

import openai
from turntrace_adapterkit import Adapter
from turntrace_adapterkit.clients import Client

from ._apis import Chat, Responses

# Others serve this API too, at prices of their own.
_PROVIDERS = {
    "azure.com": "azure.ai.openai",
    "amazonaws.com": "aws.bedrock",
    "api.aws": "aws.bedrock",
    "anthropic.com": "anthropic",
    "deepseek.com": "deepseek",
    "generativelanguage.googleapis.com": "gcp.gemini",
    "groq.com": "groq",
    "mistral.ai": "mistral_ai",
    "openrouter.ai": "openrouter",
    "perplexity.ai": "perplexity",
    "x.ai": "x_ai",
}


class _OpenAI(Client):
    name = "openai"
    apis = {"/chat/completions": Chat, "/responses": Responses, "/responses/compact": Responses}  # noqa: RUF012

    def provider(self, client: Any) -> str:
        if isinstance(client, openai.AzureOpenAI | openai.AsyncAzureOpenAI):
            return "azure.ai.openai"
        return _provider_at(client.base_url.host)


@functools.lru_cache(maxsize=64)
def _provider_at(host: str) -> str:
    return next((name for domain, name in _PROVIDERS.items() if f".{host}".endswith(f".{domain}")), "openai")


def install(adapter: Adapter) -> None:
    _OpenAI(adapter).install(openai.OpenAI, openai.AsyncOpenAI, openai.Stream, openai.AsyncStream)
