import json
import random
import signal
from datetime import UTC, datetime

import genai_prices
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from turntrace_llm import llm_request, price
from turntrace_llm.pricing import COUNTS, Cost, cost_of, field_attributes, parse_prices, provider_at

AT = datetime(2026, 12, 20, 12, tzinfo=UTC)
USAGE = {"input_tokens": 100_000, "output_tokens": 10_000}
MINE = parse_prices({"my-model": {"input_mtok": 0.5, "output_mtok": 2}})


def cost(model, provider=None, prices=None, **fields):
    return cost_of({"model": model, "provider": provider, **USAGE, **fields}, AT.timestamp(), prices)


def listed(seller, model, context=None, **counts):
    usage = genai_prices.Usage(**{**USAGE, **counts})
    found = genai_prices.calc_price(usage, model, provider_id=seller, genai_request_timestamp=AT, price_context=context)
    return Cost(pytest.approx(float(found.total_price)), False, "list")


def test_our_rates_give_the_price_that_the_library_gives():
    rng = random.Random(1)
    sellers = [each for each in genai_prices.data_snapshot.get_snapshot().providers if "decisions" not in each.id]
    models = [(seller.id, model) for seller in sellers for model in seller.models]
    varying = [pair for pair in models if any(word in repr(pair[1].prices) for word in ("Tier", "audio", "Cond"))]
    compared = 0
    for seller, model in rng.sample(models, 60) + rng.sample(varying, 90):
        at = datetime(2026, rng.randint(1, 12), 9, rng.randrange(24), rng.randrange(60), tzinfo=UTC)
        usage = {name: 50 // (1 + len(count.part_of)) ** 2 for name, count in COUNTS.items()}
        usage["input_tokens"] = rng.choice([900, 32_000, 128_001, 200_000, 200_001, 272_000, 10**6])
        try:
            theirs = genai_prices.Usage(**{COUNTS[name].alias or name: count for name, count in usage.items()})
            expected = genai_prices.calc_price(theirs, model.id, provider_id=seller, genai_request_timestamp=at)
        except LookupError, ValueError:
            continue
        call = {**usage, "model": model.id, "provider": seller, "host": "api.openai.com" * (seller == "openai")}
        assert cost_of(call, at.timestamp()).usd == pytest.approx(float(expected.total_price), abs=1e-10), call
        compared += 1

    assert compared > 100


@pytest.mark.parametrize(
    ("model", "provider", "host", "seller"),
    [
        ("grok-4.3", "x_ai", None, "x-ai"),
        ("grok-4.3", "openai", "api.x.ai", "x-ai"),
        ("phi-4", "azure.ai.openai", None, "azure"),
        ("phi-4", "azure.ai.inference", "mine.services.ai.azure.com", "azure"),
        ("gpt-oss-120b", "openai", "api.cerebras.ai", "cerebras"),
        ("deepseek-chat", "anthropic", "api.deepseek.com", "deepseek"),
        ("mistral-large", "mistral_ai", None, "mistral"),
        ("gemini-2.5-flash", "gcp.gen_ai", None, "google"),
        ("gpt-4o", "openai", "eu.api.openai.com", "openai"),
        ("claude-sonnet-4-5", "openai", "proxy.example.org", "anthropic"),
        ("gemini-2.5-flash", "my-gateway", None, "google"),
        ("gpt-4o", None, None, "openai"),
    ],
)
def test_the_price_is_that_of_whoever_was_called(model, provider, host, seller):
    assert cost(model, provider, host=host) == listed(seller, model)


@pytest.mark.parametrize(
    "call",
    [
        {"model": "gpt-oss-120b", "provider": "openai", "host": "localhost"},
        {"model": "gpt-oss-120b", "provider": "openai"},
        {"model": "gpt-oss-120b", "provider": "groq", "host": "api.groq.com.example.org"},
        {"model": "deepseek-chat", "provider": "deepseek", "host": "10.0.0.5"},
        {"model": "gemma-3", "provider": "gcp.gemini", "host": "localhost"},
        {"model": "gpt-4o", "response_model": "smol.gguf", "provider": "openai", "host": "localhost"},
        {"model": "gpt-4o", "response_model": "unlisted", "provider": "azure.ai.openai"},
        {"model": "gpt-4o", "service_tier": "scale"},
        {"model": "claude-sonnet-4-5", "speed": "fast"},
        {"model": "gpt-4o", "output_tokens": None},
        {"model": "gpt-4o", "input_tokens": -1},
        {"model": "gpt-4o", "cache_read_tokens": 10**6},
    ],
    ids=str,
)
def test_a_cost_that_cannot_be_known_is_unknown(call):
    assert cost(**call) is None


def test_a_tier_a_speed_and_audio_have_their_own_prices():
    standard = cost("gpt-5", service_tier="default").usd

    assert [cost("gpt-5", service_tier=tier).usd / standard for tier in ("priority", "flex", "batch")] == [2, 0.5, 0.5]
    assert cost("claude-opus-5", speed="fast") == listed("anthropic", "claude-opus-5", {"speed": "fast"})
    assert cost("gpt-audio", input_audio_tokens=100_000, output_audio_tokens=10_000).usd == 3.84


def test_a_prefix_that_the_answer_leaves_out_still_decides():
    asked = "global.anthropic.claude-sonnet-4-5-20250929-v1:0"

    assert cost(asked, "aws.bedrock", response_model="claude-sonnet-4-5-20250929") == listed("aws", asked)
    assert cost("gpt-4o-mini", "openai", response_model="gpt-4o") == listed("openai", "gpt-4o")


def test_the_app_wins_over_the_response_that_over_the_setting_and_that_over_the_list():
    prices = parse_prices({"gpt-*": {"input_mtok": 1, "output_mtok": 10}})

    assert cost("gpt-4o", prices=prices, cost_usd=7, reported_cost_usd=5) == (7, False, "app")
    assert cost("gpt-4o", prices=prices, reported_cost_usd=5) == (5, False, "response")
    assert cost("gpt-4o", prices=prices) == (0.2, False, "prices")
    assert cost("gpt-4o", prices=MINE) == listed("openai", "gpt-4o")


def test_a_recorded_list_price_gives_way_only_to_the_setting():
    assert cost("my-model", prices=MINE, cost_usd=9, cost_source="list") == (0.07, False, "prices")
    assert cost("gpt-4o", prices=MINE, cost_usd=9, cost_source="list") == (9, False, "list")


def test_each_billed_part_has_its_own_model_and_threshold():
    part = {"input_tokens": 150_000, "output_tokens": 0}
    parts = [{**part, "response_model": "claude-sonnet-4-5"}, part, part]

    found = cost("claude-haiku-4-5", input_tokens=450_000, billed_parts=json.dumps(parts))

    assert found == (0.75, False, "list")


def test_a_cost_with_a_part_missing_is_incomplete():
    parts = [USAGE, {**USAGE, "model": "unlisted"}]

    assert cost("gpt-4o", billed_parts=parts) == (0.35, True, "list")
    assert cost("my-model", prices=MINE, web_searches=2) == (0.07, True, "prices")
    assert cost("m", prices=parse_prices({"m": {"input_mtok": 1}})) == (0.1, True, "prices")


def test_a_price_that_the_setting_leaves_out_is_that_of_the_wider_kind():
    prices = parse_prices('{"m": {"input_mtok": 1, "output_mtok": 0, "cache_write_mtok": 2}}')

    found = cost("M", prices=prices, cache_read_tokens=10_000, cache_write_tokens=50_000, cache_write_1h_tokens=20_000)

    assert found.usd == 0.15


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("m=1", "expected JSON"),
        ({"m": 1}, "each model's prices"),
        ({"m": {"input": 1}}, "unknown price 'input'"),
        ({"m": {"input_mtok": -1}}, "0 or more"),
        ({"m": {"input_mtok": "cheap"}}, "0 or more"),
        ({"m": {"output_mtok": 1}}, "expected an input_mtok"),
    ],
)
def test_wrong_prices_are_refused_with_the_cause(value, words):
    with pytest.raises(ValueError, match=words):
        parse_prices(value)


def test_the_setting_prices_a_request_and_its_attributes_give_the_same_cost_again(traces):
    traces.configure(prices={"my-model": {"input_mtok": 0.5, "output_mtok": 2}})
    llm_request("my-model", host="localhost").end(**USAGE)

    attributes, fields = traces.one("llm_request").attributes, field_attributes("turntrace")
    read = {fields[key]: value for key, value in attributes.items() if key in fields}

    assert attributes["turntrace.cost_usd"] == 0.07
    assert cost_of(read) == cost_of({**read, "cost_usd": None}, prices=MINE) == (0.07, False, "prices")


def test_an_embedding_needs_no_output_and_a_decision_has_its_own_list():
    assert cost("text-embedding-3-small", output_tokens=None, operation="embeddings").usd == 0.002
    assert cost("gpt-6-luna", operation="decisions") == listed("openai-decisions", "gpt-6-luna")
    assert price("gpt-4o", "openai", USAGE) == 0.35


@pytest.mark.parametrize(
    ("url", "provider"),
    [
        ("https://api.x.ai/v1/", "x_ai"),
        ("https://openrouter.ai/api/v1/", "openrouter"),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "gcp.gemini"),
        ("https://us-central1-aiplatform.googleapis.com/v1/", "gcp.vertex_ai"),
        ("https://bedrock-mantle.us-east-1.api.aws/v1/", "aws.bedrock"),
        ("https://router.huggingface.co/groq/v1/", "huggingface_groq"),
        ("https://my-server.elb.amazonaws.com/v1/", None),
        ("http://localhost:8080/v1/", None),
    ],
)
def test_a_provider_is_known_by_its_url(url, provider):
    assert provider_at(url) == provider


VALUES = st.none() | st.booleans() | st.integers(-1, 2**63) | st.floats() | st.text(max_size=8) | st.just([{}, 1])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.dictionaries(st.sampled_from(sorted(set(field_attributes("x").values()))), VALUES, max_size=4))
def test_no_value_of_a_field_makes_the_rule_fail(fields):
    found = cost_of({"model": "gpt-4o", **USAGE, **fields}, prices=MINE)

    assert found is None or found.usd >= 0


def test_the_agents_time_out_is_not_taken_for_a_missing_price(monkeypatch):
    def time_is_up(number, frame):
        raise TimeoutError

    monkeypatch.setattr(genai_prices, "calc_price", lambda *_, **__: signal.raise_signal(signal.SIGINT))
    before = signal.signal(signal.SIGINT, time_is_up)
    try:
        with pytest.raises(TimeoutError):
            cost("gpt-never-looked-up")
    finally:
        signal.signal(signal.SIGINT, before)
