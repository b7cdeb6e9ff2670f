import os

import genai_prices
import pytest
from turntrace import interaction
from turntrace_llm import llm_request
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
def test_the_last_total_counts_and_none_is_unknown(traces, reports, expected):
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


def test_prices_are_not_on_the_start_up_path(python):
    python("""
        import sys, turntrace, turntrace_llm
        turntrace.configure()
        turntrace.interaction().end()
        assert "genai_prices" not in sys.modules
    """)


SLOW_PRICES = """
import os, sys, threading, turntrace
from turntrace_llm import llm_request

loading, may_load, loads = threading.Event(), threading.Event(), []

class SlowDisk:
    def find_spec(self, name, *_):
        if name == "genai_prices.types":
            loads.append(name)
            loading.set()
            may_load.wait(20)

def cost(call):
    call.end(input_tokens=1000, output_tokens=0)
    return call.fields.get("cost_usd")

sys.meta_path.insert(0, SlowDisk())
turntrace.configure()
first = llm_request("gpt-4o").start()
assert loading.wait(20)
threading.Timer(0.2, may_load.set).start()
"""


def test_a_request_that_ends_before_the_prices_have_loaded_waits_for_them(python):
    python(SLOW_PRICES + "assert cost(first) == cost(llm_request('gpt-4o')) == 0.0025 and len(loads) == 1")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_that_is_forked_while_the_prices_load_has_them(python):
    python(
        SLOW_PRICES
        + """
if not os.fork():
    os._exit(cost(llm_request("gpt-4o")) != 0.0025)
assert os.wait()[1] == 0
"""
    )


@pytest.mark.parametrize("patch_at", range(3), ids=["before configure", "after configure", "while loading"])
def test_prices_load_under_gevent(python, patch_at):
    python(f"""
        import gevent, gevent.monkey, turntrace
        from turntrace_llm import llm_request

        steps = [turntrace.configure, llm_request("gpt-4o").start]
        steps.insert({patch_at}, gevent.monkey.patch_all)
        for step in steps:
            step()

        def cost():
            call = llm_request("gpt-4o")
            call.end(input_tokens=1000, output_tokens=0)
            return call.fields.get("cost_usd")

        jobs = gevent.joinall([gevent.spawn(cost) for _ in range(3)], timeout=60)
        assert [job.value for job in jobs] == [0.0025] * 3
    """)
