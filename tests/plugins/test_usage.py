import random
from datetime import UTC, datetime

import genai_prices
import pytest
from turntrace import interaction
from turntrace_llm import llm_request, price
from turntrace_subagent import subagent


def totals(span):
    prefix = "turntrace.usage."
    return {key.removeprefix(prefix): value for key, value in span.attributes.items() if key.startswith(prefix)}


@pytest.mark.parametrize(
    ("reports", "expected"),
    [
        ([1, 2, 3], {"input_tokens": 9, "output_tokens": 3}),
        ([None, None, 3], {"input_tokens": 9, "output_tokens": 3}),
        ([None, None], {"incomplete": True}),
    ],
)
def test_b6_the_last_total_counts_and_none_is_unknown(traces, reports, expected):
    with interaction(), llm_request("m") as call:
        for total in call.stream(reports):
            call.set(input_tokens=total and 9, output_tokens=total)

    assert totals(traces.one("interaction")) == expected


def test_usage_rolls_up_through_scopes_but_not_across_traces(traces):
    usage = {"input_tokens": 10, "output_tokens": 4, "cache_read_tokens": 3, "cache_write_tokens": 2}
    usage |= {"reasoning_tokens": 1, "cost_usd": 0.25}
    with interaction():
        llm_request("m").end(**usage)
        with subagent("A"), subagent("B"):
            llm_request("m").end(**usage)
        with subagent("C", kind="fork"):
            llm_request("m").end(**usage)

    assert totals(traces.one("interaction")) == {name: 2 * count for name, count in usage.items()}
    assert [totals(span) for span in traces.find("subagent")] == [usage] * 3
    assert {s.name for s in traces.spans if "gen_ai.usage.input_tokens" in s.attributes} == {"turntrace.llm_request"}


def test_a_turn_that_ends_before_its_request_says_that_its_total_is_incomplete(traces):
    with interaction():
        agent = subagent("A").start()
        llm_request("m", parent=agent).end(input_tokens=1, output_tokens=1)
        llm_request("m", parent=agent).start()

    assert totals(traces.one("interaction")) == {"input_tokens": 1, "output_tokens": 1, "incomplete": True}


def test_time_to_first_chunk_is_there_only_if_one_came(traces):
    def slow():
        traces.advance(0.5)
        yield
        traces.advance(2)
        yield

    for source in (slow(), []):
        list(llm_request("m", attempt=2).stream(source))

    assert [span.attributes.get("gen_ai.response.time_to_first_chunk") for span in traces.spans] == [0.5, None]
    assert traces.spans[0].attributes["turntrace.attempt"] == 2


def test_a_known_model_is_priced_the_users_cost_wins_and_an_unknown_one_has_none(traces):
    usage = {"input_tokens": 1000, "output_tokens": 100}
    with interaction():
        llm_request("gpt-4o", provider="openai").end(**usage)
        llm_request("alias", provider="openai").end(**usage, response_model="gpt-4o")
        llm_request("gpt-4o", provider="openai").end(**usage, cost_usd=0)
        llm_request("homemade", provider="openai").end(**usage)

    cost = float(genai_prices.calc_price(genai_prices.Usage(**usage), "gpt-4o").total_price)
    assert [span.attributes.get("turntrace.cost_usd") for span in traces.spans[1:]] == [cost, cost, 0, None]
    assert totals(traces.spans[0]).items() >= {"cost_usd": 2 * cost, "cost_incomplete": True}.items()


def test_our_rates_give_the_price_that_the_library_gives():
    rng = random.Random(1)
    snapshot = genai_prices.data_snapshot.get_snapshot()
    models = [(provider.id, model) for provider in snapshot.providers for model in provider.models]
    varying = [pair for pair in models if isinstance(pair[1].prices, list) or "tiers" in str(pair[1].prices)]
    compared = 0
    for provider, model in rng.sample(models, 100) + rng.sample(varying, 100):
        at = datetime(2026, rng.randint(1, 12), 9, rng.randrange(24), rng.randrange(60), tzinfo=UTC)
        usage = {"input_tokens": rng.choice([900, 32_000, 128_001, 200_000, 200_001, 272_000, 10**6])}
        usage |= {"output_tokens": 70, "cache_read_tokens": 300, "cache_write_tokens": 200, "cache_write_1h_tokens": 50}
        theirs = genai_prices.Usage(**usage, output_reasoning_tokens=20)
        try:
            expected = genai_prices.calc_price(theirs, model.id, provider_id=provider, genai_request_timestamp=at)
        except LookupError:
            continue
        found = price(model.id, provider, usage | {"reasoning_tokens": 20}, at.timestamp())
        assert found == pytest.approx(float(expected.total_price), abs=1e-11), (provider, model.id)
        compared += 1

    assert compared > 150


def test_prices_are_not_on_the_start_up_path(python):
    python("""
        import sys, turntrace, turntrace_llm
        turntrace.configure()
        turntrace.interaction().end()
        assert "genai_prices" not in sys.modules
    """)
