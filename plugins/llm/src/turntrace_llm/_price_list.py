"""List prices, from the data that is bundled with genai-prices. Nothing here uses the network."""

import functools
import importlib
import os
import re
import threading
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import turntrace
lazy import genai_prices  # always by way of the package: threads that import its parts could wait for each other
lazy from genai_prices.types import ModelPrice, Provider

from ._counts import COUNTS, FEES
from ._tariffs import Rates, Tariff

# The GenAI conventions' names for providers, where genai-prices has another.
_CONVENTIONAL_NAMES = {
    "aws": "aws.bedrock",
    "azure": "azure.ai.openai",
    "google": "gcp.gemini",
    "mistral": "mistral_ai",
    "x-ai": "x_ai",
}
# Names that genai-prices does not know, or takes for another provider's.
_OTHER_NAMES = {"x_ai": "x-ai", "gcp.gen_ai": "google", "fireworks_ai": "fireworks"}
# A client names one of these only if it was made for it, so the name holds behind any host.
_PLATFORMS = re.compile(r"aws|bedrock|azure|az\.ai|vertex|huggingface|cloudflare|databricks")
# Whoever answers for one of these models has to buy the answer from its maker.
_CLOSED_MODELS = {
    "anthropic": re.compile(r"claude"),
    "openai": re.compile(r"gpt-(?!oss)|chatgpt|o\d|codex|computer-use|text-embedding-|ft:|davinci|babbage"),
    "google": re.compile(r"gemini"),
    "x-ai": re.compile(r"grok-(?![12]\b)"),
    "voyageai": re.compile(r"voyage-"),
}
_DATE = re.compile(r"[-@]\d{4}-?\d\d-?\d\d")
_STANDARD = {"", "auto", "default", "standard", "standard_only", "on_demand", "unspecified"}
_FORK_WAIT_SECONDS = 10


def import_dependencies() -> None:
    """Import, on this thread, the libraries that genai-prices shares with model clients.

    Some clients use a module as soon as it is in `sys.modules`, and fail if another thread is still importing it.
    """
    for name in ("httpx2", "pydantic"):
        with suppress(ImportError):
            importlib.import_module(name)


@functools.cache
def load_soon() -> None:
    """The data takes a tenth of a second to import: do that while the first model call is under way.

    Whoever needs it sooner imports it too, and so waits on Python's own import lock.
    """
    import_dependencies()
    loader = threading.Thread(target=_load, name="turntrace-prices")
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=functools.partial(_finish_loading, loader))
    try:
        loader.start()
    except RuntimeError as error:  # the interpreter is exiting
        turntrace.reraise_interruption(error)


def _load() -> None:
    try:
        _providers()
    except Exception as error:  # the first request to be priced meets the same error, and there it is reported
        turntrace.reraise_interruption(error)


def _finish_loading(loader: threading.Thread) -> None:
    """A forked child would wait for ever on the import locks that the loader holds."""
    if loader.is_alive():
        loader.join(_FORK_WAIT_SECONDS)


def _providers() -> list[Provider]:
    return genai_prices.data_snapshot.get_snapshot().providers


@functools.lru_cache(maxsize=256)
def provider_at(url: str) -> str | None:
    """The `gen_ai.provider.name` of whoever serves a base URL, or None if that is not known."""
    provider = _provider_id_at(url)
    if provider == "google" and "aiplatform" in url:
        return "gcp.vertex_ai"
    return provider and _CONVENTIONAL_NAMES.get(provider, provider)


def _provider_id_at(url: str) -> str | None:
    if re.match(r"https://[^/]*\bbedrock[^/]*\.(api\.aws|amazonaws\.com)(/|$)", url):
        return "aws"  # genai-prices knows only one of Bedrock's hosts
    url = re.sub(r"^https://\w+\.(?=api\.(openai\.com|x\.ai))", "https://", url)  # a region's own host
    for provider in _providers():
        # Most patterns are open at the end, but `api.openai.com.example.org` is not OpenAI.
        found = re.match(provider.api_pattern, url)
        if found and (found[0].endswith((".", "/")) or not url[found.end() :].startswith((".", "-"))):
            return provider.id
    return None


def _seller(provider: str | None, host: str | None) -> str | None:
    """The provider that was really called, by its id in genai-prices."""
    if host and (found := _provider_id_at(f"https://{host.lower()}/")):
        return found
    name = (provider or "").lower()
    # Anyone may serve OpenAI's API, so that name alone says nothing.
    if not name or name.startswith("openai") or (host and not _PLATFORMS.search(name)):
        return None
    name = "azure" if name.startswith(("azure", "az.")) else _OTHER_NAMES.get(name, name)
    named = genai_prices.data_snapshot.find_provider_by_id(_providers(), name)
    return named.id if named else None


@functools.lru_cache(maxsize=1024)
def _offers(
    model: str | None, response_model: str | None, provider: str | None, host: str | None
) -> list[tuple[str, str]]:
    """The providers and models under which a call may be listed, the most exact first."""
    asked, served = (model or "").lower(), (response_model or model or "").lower()
    seller = _seller(provider, host)
    if f".{served}" in asked or f"/{served}" in asked:
        names = [asked, served]  # the answer leaves out a prefix, such as Bedrock's `global.`, that has its own price
    elif seller in (None, "azure") and _DATE.sub("", served) != asked:
        names = [served]  # here the name in a request is the user's choice, and may be that of any model
    else:
        names = [served, asked]
    if seller:
        return [(seller, name.removeprefix("models/")) for name in names if name]
    names = [name.rpartition("/")[2] for name in names]
    return [(maker, name) for name in names for maker, pattern in _CLOSED_MODELS.items() if pattern.match(name)]


@functools.lru_cache(maxsize=4096)
def list_tariff(
    model: str | None,
    response_model: str | None,
    provider: str | None,
    host: str | None,
    operation: str | None,
    service_tier: str | None,
    speed: str | None,
    at: int,
) -> Tariff | None:
    """The list prices for such a call at a Unix time, or None if they are not known."""
    tier, speed = (service_tier or "").lower(), (speed or "").lower()
    variant = {"processing" if tier == "batch" else "service_tier": tier, "speed": speed}
    variant = {key: value for key, value in variant.items() if value not in _STANDARD}
    for seller, name in _offers(model, response_model, provider, host):
        if (seller, operation) == ("openai", "decisions"):
            seller = "openai-decisions"
        look_up = functools.partial(genai_prices.calc_price, genai_prices.Usage(), name, provider_id=seller)
        try:
            then = datetime.fromtimestamp(at, UTC)
            standard = look_up(genai_request_timestamp=then).model_price
        except (LookupError, ValueError, OverflowError, OSError) as error:
            turntrace.reraise_interruption(error)
            continue
        if not variant:
            return _tariff_of(standard)
        # The library dates a tier from when it was first listed. It holds for earlier calls too, if their price does.
        for when in (then, datetime.now(UTC)):
            prices = functools.partial(look_up, genai_request_timestamp=when)
            # It answers with the standard prices for a tier or a speed that it does not list.
            listed = all(prices(price_context={key: value}).model_price != standard for key, value in variant.items())
            if listed and prices().model_price == standard:
                return _tariff_of(prices(price_context=variant).model_price)
        return None
    return None


_tariffs: dict[str, Tariff] = {}


def _tariff_of(prices: ModelPrice) -> Tariff:
    """Asking the library costs more than five spans. Between thresholds its price is linear, so ask it for rates."""
    key = repr(prices)
    if key not in _tariffs:
        tiered = [price for price in vars(prices).values() if isinstance(price, genai_prices.types.TieredPrices)]
        thresholds = sorted({tier.start for price in tiered for tier in price.tiers})
        unpriced = [name for name in FEES if getattr(prices, COUNTS[name].price) is None]
        _tariffs[key] = Tariff([_rates_of(prices, start + 1) for start in (0, *thresholds)], thresholds, unpriced)
    return _tariffs[key]


def _rates_of(prices: ModelPrice, input_tokens: int) -> Rates:
    def total(*one_more: str) -> Any:
        counts = {count.alias or name: int(name in one_more) for name, count in COUNTS.items()}
        counts["input_tokens"] += input_tokens
        return prices.calc_price(genai_prices.Usage(**counts))["total_price"]

    base = total()
    per_call = base - (total("input_tokens") - base) * input_tokens
    return Rates(lambda name: float(total(name, *COUNTS[name].part_of) - base), float(per_call))
