import contextvars
import gc
import weakref

import turntrace
from opentelemetry.sdk.trace import TracerProvider
from turntrace import _warnings, interaction
from turntrace._model import _rules
from turntrace._propagation import _carrier
from turntrace._runtime import _deferred, _sweeper
from turntrace_llm import llm_request
from turntrace_subagent import subagent
from turntrace_tools import blocked_on_user, execution, tool

TTL = 1800


def test_only_the_idle_turn_is_swept(traces):
    idle = interaction(agent="idle").start()
    blocked_on_user(parent=tool("t", parent=idle).start()).start()
    with interaction(agent="busy"), tool("long"), execution():
        for _ in range(6):
            traces.advance(TTL / 2)
            llm_request("m").end()

    assert traces.tree("decision", "source").splitlines()[:6] == [
        "interaction idle [aborted]",
        "  tool t [aborted]",
        "    tool.blocked_on_user [aborted] decision=aborted source=system",
        "interaction busy",
        "  tool long",
        "    tool.execution",
    ]
    swept = traces.spans[0].attributes
    assert (swept["turntrace.span.ttl_expired"], swept["turntrace.span.duration_ms"]) == (True, TTL * 1000)


def test_a_slow_stream_keeps_its_turn_alive(traces):
    with interaction():
        for _ in llm_request("m").stream(range(6)):
            traces.advance(TTL * 0.9)

    assert traces.tree() == "interaction\n  llm_request m"


def test_a_sweep_never_takes_a_span_with_an_open_descendant(traces):
    patient = turntrace.SpanType("patient", ttl_seconds=TTL * 3)
    patient(parent=tool("t", parent=interaction().start()).start()).start()

    traces.advance(TTL * 2)
    assert traces.spans == []
    traces.advance(TTL)
    assert len(traces.spans) == 3


def test_a_background_subagent_has_the_long_ttl(traces):
    subagent("near").start(), subagent("far", kind="background").start()

    traces.advance(14399)
    assert traces.tree() == "subagent near [aborted]"
    traces.advance(1)
    far = traces.spans[1].attributes
    assert (far["turntrace.subagent.status"], far["turntrace.subagent.terminate_reason"]) == ("aborted", "ttl_swept")


def test_the_sweeper_runs_by_itself_and_lets_go(python):
    python("""
        import gc, time, weakref, turntrace
        from opentelemetry.sdk.trace import TracerProvider

        turntrace.configure(tracer_provider=TracerProvider())
        turntrace.interaction().end()
        turntrace.configure(tracer_provider=TracerProvider(), ttl_seconds=0.1)
        span = turntrace.interaction().start()
        otel, span = span.otel, weakref.ref(span)
        deadline = time.monotonic() + 20
        while span() and time.monotonic() < deadline:
            time.sleep(0.02)
        assert span() is None and otel.attributes["turntrace.span.ttl_expired"]
    """)


def test_an_approval_after_the_ttl_continues_the_same_tree(traces):
    with interaction(), tool("bash", call_id="c1"):
        with blocked_on_user() as wait:
            traces.advance(TTL)
            traces.advance(600)
            wait.set(decision="proceed_once", source="cli")
        with execution():
            pass

    traces.assert_tree(
        """
        interaction [aborted]
          tool bash [aborted]
            tool.blocked_on_user [aborted] decision=aborted
              tool.blocked_on_user (continued) decision=proceed_once
            tool.execution
            tool (continued)
          interaction (continued)
        """,
        "decision",
    )
    swept, continued = traces.find("tool.blocked_on_user")
    assert continued.attributes["turntrace.resumes"] == f"{swept.context.span_id:016x}"
    assert (continued.start_time, continued.end_time - swept.start_time) == (swept.end_time, (TTL + 600) * 10**9)
    assert "turntrace.span.ttl_expired" not in continued.attributes
    assert [key for key in traces.find("tool")[1].attributes if key.startswith("gen_ai")] == []


def test_usage_is_written_once_across_a_sweep(traces):
    with interaction():
        llm_request("m").end(input_tokens=100, output_tokens=1)
        with llm_request("m", input_tokens=10, output_tokens=2, cost_usd=1.0) as call:
            traces.advance(TTL)
            call.set(output_tokens=7, cost_usd=1.5)

    def total(key):
        return sum(span.attributes.get(key, 0) for span in traces.spans)

    assert total("gen_ai.usage.input_tokens") == total("turntrace.usage.input_tokens") == 110
    assert total("gen_ai.usage.output_tokens") == total("turntrace.usage.output_tokens") == 8
    assert total("turntrace.cost_usd") == total("turntrace.usage.cost_usd") == 1.5


def test_shutdown_aborts_what_is_open(traces):
    tool("t", parent=interaction().start()).start()
    turntrace.shutdown()

    assert traces.tree() == "interaction [aborted]\n  tool t [aborted]"


def test_every_table_goes_back_to_its_size(traces):
    def sizes():
        gc.collect()
        spans = sum(type(thing) is turntrace.Span for thing in gc.get_objects())
        return spans, *map(
            len, (_sweeper.open_spans, _deferred.queue, _carrier.carried, _rules.DECLARED, _warnings.reported)
        )

    traces.configure(tracer_provider=TracerProvider())
    before = sizes()
    for n in range(20_000):
        turn = interaction(session_id=f"s{n}").start()
        if n % 100 == 0:
            with tool("abandoned", parent=turn).activate():
                turntrace.carrier()
                llm_request("m").stream([1])
        else:
            turn.end(error="no" if n % 10 == 1 else None)
    del turn
    traces.advance(TTL)

    assert sizes() == before


def test_a_turn_that_starts_in_the_last_ones_context_does_not_keep_it_alive(traces):
    def turn():
        with interaction() as span, tool("t"):
            return weakref.ref(span), contextvars.copy_context()

    first, context = turn()
    _, context = context.run(turn)
    _, context = context.run(turn)
    gc.collect()

    assert first() is None


def test_a_stream_that_falls_silent_is_swept(traces):
    next(stream := llm_request("m").stream([1, 2]))
    traces.advance(TTL)

    assert traces.tree() == "llm_request m [aborted]"
    stream.close()


def test_what_happened_in_a_swept_span_still_counts_for_the_one_around_it(traces):
    with subagent("A", kind="background"), tool("t"):
        traces.advance(1000)
        llm_request("m").end()
        traces.advance(14399)

        assert traces.find("tool")
        assert not traces.find("subagent")


def test_a_sweep_leaves_nothing_of_its_guess_on_the_span(traces):
    with blocked_on_user() as wait:
        traces.advance(TTL)
        wait.end("denied")

    assert traces.spans[1].attributes["decision"] == "cancel"
    assert "source" not in traces.spans[1].attributes


def test_a_span_can_be_ended_by_its_owner_just_before_it_would_be_swept(traces):
    turn = interaction().start()
    answered_at = turn.now()
    turn.when_abandoned(lambda span: span.end(at=answered_at + 5))
    traces.advance(TTL)

    assert traces.tree() == "interaction"
    assert traces.spans[0].end_time == answered_at + 5


def test_every_open_span_can_be_swept_at_once_and_still_go_on(traces):
    with interaction() as turn, tool("t"):
        turn.config.sweep_open_spans()

    assert traces.tree() == "interaction [aborted]\n  tool t [aborted]\n    tool (continued)\n  interaction (continued)"


def test_a_background_subagent_keeps_the_long_ttl_across_a_pause(traces):
    turntrace.resume(subagent("A", kind="background").suspend())

    traces.advance(14399)
    assert traces.tree() == "subagent A [paused]"
    traces.advance(1)
    assert traces.tree() == "subagent A [paused]\n  subagent A (continued) [aborted]"


def test_work_that_goes_on_after_its_end_is_a_continuation_and_counts_once(traces):
    with interaction():
        first = tool("t").start()
        traces.advance(1)
        first.end()
        traces.advance(2)
        rest = tool("t").start_after(first)
        rest.end()

    before, after = traces.find("tool")
    assert after.attributes["turntrace.resumes"] == f"{before.context.span_id:016x}"
    assert (after.parent.span_id, after.start_time) == (before.context.span_id, before.end_time)
    assert (first.tally, rest.tally) == (True, False)
