import asyncio
import gc
import inspect
import time

import pytest
import turntrace
from opentelemetry import context
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider, sampling
from opentelemetry.trace import StatusCode
from turntrace import _hookspecs, _warnings, interaction
from turntrace_hooks import hook
from turntrace_llm import llm_request
from turntrace_subagent import subagent
from turntrace_tools import blocked_on_user, execution, tool


def chunks(call):
    for n in range(1, 4):
        call.set(input_tokens=10, output_tokens=n)
        yield n


async def async_chunks(call):
    for n in chunks(call):
        await asyncio.sleep(0)
        yield n


def assert_cancelled_with(traces, output_tokens, caplog):
    call = traces.one("llm_request")
    assert (call.attributes["turntrace.outcome"], call.status.status_code) == ("cancelled", StatusCode.UNSET)
    assert call.attributes.get("gen_ai.usage.output_tokens") == output_tokens
    assert traces.one("interaction").attributes.get("turntrace.usage.output_tokens") == output_tokens
    assert not caplog.records


@pytest.mark.parametrize("way", ["break", "close", "drop", "cycle", "never read"])
def test_a_stream_left_early_is_cancelled_with_its_usage(traces, caplog, way):
    with interaction():
        call = llm_request("m")
        if way == "break":
            for _ in call.stream(chunks(call)):
                break
        else:
            stream = call.stream(chunks(call))
            if way != "never read":
                next(stream)
            if way == "close":
                stream.close()
            if way == "cycle":
                (cycle := [stream]).append(cycle)
                del cycle
            del stream
            gc.collect()

    assert_cancelled_with(traces, None if way == "never read" else 1, caplog)


@pytest.mark.parametrize("way", ["break", "close", "close from another task", "never read"])
def test_an_async_stream_left_early_is_cancelled_with_its_usage(traces, caplog, way):
    async def main():
        with interaction():
            call = llm_request("m")
            stream = call.stream(async_chunks(call))
            if way != "never read":
                async for _ in stream:
                    break
            if way == "close":
                await stream.aclose()
            if way == "close from another task":
                await asyncio.create_task(stream.aclose())
            del stream

    asyncio.run(main())

    assert_cancelled_with(traces, None if way == "never read" else 1, caplog)


def test_a_block_in_a_generator_that_another_task_closes_disturbs_neither(traces, caplog):
    async def generator():
        with llm_request("m"):
            yield

    async def main():
        with interaction() as turn:
            source = generator()
            await asyncio.create_task(source.asend(None))
            await source.aclose()
            assert turntrace.current() is turn

    asyncio.run(main())

    assert_cancelled_with(traces, None, caplog)


def test_no_plugin_runs_in_the_garbage_collector_and_a_dropped_span_ends_by_itself(traces):
    collecting, seen = [], []

    class Watcher:
        @turntrace.hookimpl
        def turntrace_span_end(self):
            frames = [info.function for info in inspect.stack(0)]
            seen.append("in_collector" in frames or "__del__" in frames)

    def in_collector():
        gc.collect()

    def generator():
        with tool("in a generator"):
            yield

    traces.configure(plugins=[Watcher()])
    collecting += [collecting, tool("streamed").stream([1]), tool("outer").stream(generator())]
    next(collecting[-1])
    del collecting
    in_collector()
    deadline = time.monotonic() + 30
    while len(seen) < 3 and time.monotonic() < deadline:
        time.sleep(0.01)

    assert seen == [False] * 3


def test_the_readers_spans_are_not_the_streams_children_and_the_producers_are(traces):
    def produce():
        with execution():
            yield 1
            tool("producer's").start().end()
            yield 2

    with interaction():
        for _ in tool("stream").stream(produce()):
            tool("reader's").start().end()

    traces.assert_tree("""
        interaction
          tool stream
            tool.execution
              tool producer's
          tool reader's
          tool reader's
    """)


def test_a_stream_inside_its_own_block_leaves_the_end_to_the_block(traces):
    with llm_request("m") as call:
        assert list(call.stream([1, 2])) == [1, 2]
        call.set(output_tokens=2)

    assert traces.tree("gen_ai.usage.output_tokens") == "llm_request m gen_ai.usage.output_tokens=2"


def test_a_stream_that_fails_fails_its_span(traces):
    with pytest.raises(ZeroDivisionError):
        list(llm_request("m").stream(1 / n for n in (1, 0)))

    assert traces.tree("error.type") == "llm_request m [failed] error.type=ZeroDivisionError"


def test_a_cancelled_turn_ends_all_in_it_at_once(traces):
    async def inside(*spans):
        async with spans[0]:
            await (inside(*spans[1:]) if spans[1:] else asyncio.Event().wait())

    async def turn():
        with interaction():
            await asyncio.gather(inside(llm_request("m")), inside(tool("a"), blocked_on_user()))

    async def main():
        task = asyncio.create_task(turn())
        for _ in range(3):
            await asyncio.sleep(0)
        task.cancel("why")
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())

    traces.assert_tree("""
        interaction [cancelled]
          llm_request m [cancelled]
          tool a [cancelled]
            tool.blocked_on_user [cancelled]
    """)


@pytest.mark.filterwarnings("error")
def test_a_task_cancelled_before_its_first_step_ends_its_span(traces):
    async def main():
        agent = subagent("A", kind="background")
        task = asyncio.create_task(agent.run(asyncio.sleep, 9))
        task.cancel("why")
        with pytest.raises(asyncio.CancelledError, match="why"):
            await task
        assert agent.outcome == "cancelled"

    asyncio.run(main())

    assert traces.one("subagent").attributes["turntrace.subagent.status"] == "cancelled"


def test_a_returned_error_fails_a_tool_and_a_refusal_denies_it(traces):
    with interaction():
        with tool("returns an error") as call:
            call.end(error="no such file")
        with tool("told") as call:
            call.end("denied")
        with tool("refused by the person"):
            blocked_on_user().end(decision="cancel")
        with tool("refused by a hook"):
            hook("PreToolUse").end(blocking=True)
        with tool("has run"):
            execution().end()
            hook("PostToolUse").end(blocking=True)

    outcomes = [(span.attributes.get("turntrace.outcome"), span.status.status_code) for span in traces.find("tool")]
    assert outcomes == [("failed", StatusCode.ERROR), *[("denied", StatusCode.UNSET)] * 3, (None, StatusCode.OK)]
    assert traces.find("tool")[0].status.description == "no such file"
    assert traces.one("interaction").status.status_code == StatusCode.OK


def test_a_failing_hook_is_not_its_tools_failure(traces):
    with tool("bash"), pytest.raises(OSError), hook("PreToolUse"):
        raise OSError

    assert traces.tree() == "tool bash\n  hook PreToolUse [failed]"


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (ValueError(), "interaction [failed]\n  tool t [failed]"),
        (KeyboardInterrupt(), "interaction [aborted]\n  tool t [aborted]"),
        (SystemExit(1), "interaction [aborted]\n  tool t [aborted]"),
        (SystemExit(0), "interaction\n  tool t [aborted]"),
        (BaseExceptionGroup("", [asyncio.CancelledError()]), "interaction [cancelled]\n  tool t [cancelled]"),
    ],
)
def test_an_exception_decides_the_outcome_and_passes_unchanged(traces, error, expected):
    with pytest.raises(type(error)) as raised, interaction(), tool("t"):
        raise error

    assert raised.value is error
    assert traces.tree() == expected


def test_a_decorator_keeps_the_functions_kind_and_makes_a_span_for_each_call(traces):
    @tool("plain")
    def plain(n):
        return n + 1

    @tool("coroutine")
    async def coroutine(n):
        await asyncio.sleep(0)
        return plain(n)

    @tool("generator")
    def generator():
        try:
            yield (yield 1)
        except KeyError:
            return "caught"

    @tool("async generator")
    async def async_generator():
        try:
            yield await coroutine((yield 1))
        except KeyError:
            yield "caught"

    async def main():
        source = async_generator()
        assert [await anext(source), await source.asend(4), await source.athrow(KeyError())] == [1, 5, "caught"]
        await source.aclose()

    source = generator()
    assert [plain(1), next(source), source.send(7)] == [2, 1, 7]
    with pytest.raises(StopIteration, match="caught"):
        source.throw(KeyError())
    asyncio.run(main())

    assert inspect.iscoroutinefunction(coroutine)
    assert inspect.isgeneratorfunction(generator)
    assert inspect.isasyncgenfunction(async_generator)
    assert str(inspect.signature(plain)) == "(n)"
    traces.assert_tree("""
        tool plain
        tool generator
        tool async generator [cancelled]
          tool coroutine
            tool plain
    """)


def test_each_call_of_a_decorated_subagent_has_its_own_id(traces):
    work = subagent("A")(lambda: None)
    work(), work()

    assert len({span.attributes["gen_ai.agent.id"] for span in traces.spans}) == 2


def test_run_starts_now_and_never_touches_the_callers_context(traces):
    async def work(n, *, function):
        await asyncio.sleep(0)
        return n, function, turntrace.current()

    async def main():
        before, agent = context.get_current(), subagent("A")
        running = agent.run(work, 1, function=2)
        traces.advance(1)
        assert context.get_current() is before
        assert await running == (1, 2, agent)
        assert context.get_current() is before

    asyncio.run(main())

    assert traces.spans[0].end_time - traces.spans[0].start_time == 10**9


def test_a_second_end_does_nothing(traces):
    with tool("t") as call:
        call.end("denied")
        call.end(error="late")

    assert traces.tree() == "tool t [denied]"


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: tool("t").start().set(colour="red"),
        lambda: tool("t").start().end("finished"),
        lambda: tool("t", parent=interaction()).start(),
        lambda: [span := tool("t"), span.end(), span.__enter__(), span.__exit__(None, None, None)],
    ],
)
def test_a_misuse_is_raised_under_test_and_otherwise_logged_once(traces, caplog, misuse):
    with pytest.raises(TypeError, match="turntrace"):
        misuse()

    _warnings.strict = False
    misuse(), misuse()
    assert len(caplog.records) == 1


def test_the_spans_own_attributes_survive_the_sdks_limit(traces):
    with interaction(session_id="s") as turn:
        llm_request("m").end(input_tokens=1, output_tokens=1)
        for n in range(500):
            turn.set_attribute(f"extra.{n}", n)
        turn.set_attribute("turntrace.type", "forged")

    attributes = traces.one("interaction").attributes
    assert len(attributes) == 128
    assert {"session.id", "gen_ai.operation.name", "turntrace.usage.input_tokens"} <= set(attributes)


def agent_that_returns_and_raises():
    with interaction() as turn, tool("t", arguments={}) as call, call.activate():
        turn.set_attribute("key", 1)
        assert list(llm_request("m").stream("ab")) == ["a", "b"]
        assert asyncio.run(subagent("A", kind="fork").run(asyncio.sleep, 0, 7)) == 7
        with turntrace.attach(turntrace.carrier()), pytest.raises(KeyError), hook("Pre"):
            raise KeyError
        turntrace.child_env()
        token = turn.suspend()
    turntrace.resume(token).end()
    turntrace.flush()


def test_a_plugin_that_raises_in_every_hook_is_reported_once_and_changes_nothing(traces, caplog):
    def fail():
        raise RuntimeError("the prompt")

    hooks = [name for name in vars(_hookspecs) if "turntrace_" in name]
    broken = type("Broken", (), {name: staticmethod(turntrace.hookimpl(fail)) for name in hooks})()
    agent_that_returns_and_raises()
    healthy = traces.tree()
    traces.configure(plugins=[broken], capture_content=True)
    agent_that_returns_and_raises()

    assert traces.tree() == f"{healthy}\n{healthy}"
    assert len(caplog.records) == 1
    assert "Broken" in caplog.text
    assert "the prompt" not in caplog.text


def test_a_turn_that_is_sampled_out_runs_as_ever(traces, caplog):
    traces.configure(tracer_provider=TracerProvider(sampler=sampling.ALWAYS_OFF))
    agent_that_returns_and_raises()

    assert not caplog.records


@pytest.mark.parametrize("method", ["on_start", "on_end"])
def test_a_hosts_processor_that_raises_changes_nothing(traces, method):
    traces.provider.add_span_processor(type("Broken", (SpanProcessor,), {method: lambda *a, **k: 1 / 0})())
    _warnings.strict = False

    agent_that_returns_and_raises()


def test_with_no_provider_nothing_is_logged_started_or_imported(python):
    done = python("""
        import sys, threading
        import asyncio, turntrace
        from turntrace_llm import llm_request
        from turntrace_subagent import subagent
        from turntrace_tools import tool

        with turntrace.interaction() as turn, tool("t") as call, call.activate():
            call.set(no_such_field=1)
            assert list(llm_request("m").stream("ab")) == ["a", "b"]
            assert asyncio.run(subagent("A").run(asyncio.sleep, 0, 7)) == 7
            assert turntrace.carrier() == {}
            turntrace.resume(turn.suspend()).end()
        turntrace.flush()
        print(threading.active_count(), [name for name in sys.modules if name.startswith("opentelemetry.sdk")])
    """)

    assert (done.stdout, done.stderr) == ("1 []\n", "")


def test_without_configure_spans_go_to_the_provider_that_the_host_sets_at_any_time(python, tmp_path):
    done = python("""
        import turntrace
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider, export
        from turntrace_llm import llm_request

        llm_request("before").end()
        trace.set_tracer_provider(provider := TracerProvider())
        exporter = export.ConsoleSpanExporter(formatter=lambda span: f"{dict(span.attributes)}\\n")
        provider.add_span_processor(export.BatchSpanProcessor(exporter))
        turn = turntrace.interaction().start()
        llm_request("after", parent=turn).end(input_tokens=3)
    """)

    request, turn = map(eval, done.stdout.splitlines())
    assert request["gen_ai.request.model"] == "after"
    assert (turn["turntrace.usage.input_tokens"], turn["turntrace.outcome"]) == (3, "aborted")
    assert not (tmp_path / ".turntrace").exists()
