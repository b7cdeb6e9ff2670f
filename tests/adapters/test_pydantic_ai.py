"""pydantic-ai beyond the conformance scenarios. The model is the framework's own FunctionModel, on the fake clock."""

import asyncio
import json
import random
import subprocess
import sys
import threading
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest
import turntrace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    InstrumentationSettings,
    ModelHTTPError,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    ModelRetry,
    RequestUsage,
    RunContext,
    TextPart,
    Tool,
    ToolCallPart,
    ToolDenied,
    WrapperToolset,
    direct,
)
from pydantic_ai.capabilities import (
    AbstractCapability,
    HandleDeferredToolCalls,
    Hooks,
    Instrumentation,
    ProcessHistory,
)
from pydantic_ai.conversation import ConversationTypeAdapter
from pydantic_ai.exceptions import RunCancelled, SkipToolExecution
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.models.instrumented import InstrumentedModel
from pydantic_ai.toolsets import AbstractToolset

from examples.scripted_model import Call, ScriptedModel
from tests.adapters.test_conformance import Recording, assert_shape, reply


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")


def scripted(*steps, before=lambda: None):
    """Each step names the tools to call, such as "a b". Then the model says "done"."""

    def calls(messages):
        before()
        step = sum(message.kind == "response" for message in messages)
        return [(name, f"{name}{step}") for name in (steps[step].split() if step < len(steps) else ())]

    async def reply(messages, info):
        parts = [ToolCallPart(name, {}, call_id) for name, call_id in calls(messages)] or [TextPart("done")]
        return ModelResponse(parts, usage=RequestUsage(input_tokens=100, output_tokens=10))

    async def stream(messages, info):
        parts = {at: DeltaToolCall(name, "{}", tool_call_id=id) for at, (name, id) in enumerate(calls(messages))}
        for chunk in [parts] if parts else ["do", "ne"]:
            yield chunk

    return FunctionModel(reply, stream_function=stream, model_name="m")


def make(model, *tools, name="main", **options):
    return Agent(model, name=name, tools=tools, **{"output_type": [str, DeferredToolRequests], **options})


def work():
    return "worked"


async def deploy():
    return "deployed"


def guarded(name="deploy"):
    return Tool(deploy, name=name, requires_approval=True)


def seconds(spans):
    return sum(span.end_time - span.start_time for span in spans) / 1e9


def answers(messages, **results):
    history = ModelMessagesTypeAdapter.validate_json(messages)
    return {"message_history": history, "deferred_tool_results": DeferredToolResults(**results)}


# Each way to run an agent gives the output, and the messages as soon as the app can save them.
async def by_run(agent, *prompt, **options):
    result = await agent.run(*prompt, **options)
    return result.output, result.all_messages_json()


async def by_stream(agent, *prompt, **options):
    async with agent.run_stream(*prompt, **options) as result:
        return await result.get_output(), result.all_messages_json()


async def by_events(agent, *prompt, **options):
    async with agent.run_stream_events(*prompt, **options) as events:
        result = [event async for event in events][-1].result
    return result.output, result.all_messages_json()


async def by_iter(agent, *prompt, **options):
    async with agent.iter(*prompt, **options) as run:
        async for _ in run:
            pass
        return run.result.output, run.result.all_messages_json()


async def by_streamed_nodes(agent, *prompt, **options):
    async with agent.iter(*prompt, **options) as run:
        async for node in run:
            if Agent.is_model_request_node(node) or Agent.is_call_tools_node(node):
                async with node.stream(run.ctx) as events:
                    async for _ in events:
                        pass
        return run.result.output, run.result.all_messages_json()


def by_sync(agent, *prompt, **options):
    result = agent.run_sync(*prompt, **options)
    return result.output, result.all_messages_json()


def by_sync_stream(agent, *prompt, **options):
    with agent.run_stream_sync(*prompt, **options) as result:
        return result.get_output(), result.all_messages_json()


WAYS = [by_run, by_stream, by_events, by_iter, by_streamed_nodes, by_sync, by_sync_stream]


def go(agent, *prompt, way=by_run, **options):
    outcome = way(agent, *prompt, **options)
    return asyncio.run(outcome) if asyncio.iscoroutine(outcome) else outcome


ONE_TOOL = """
    interaction main
      llm_request m
      tool work
        tool.execution
      llm_request m
"""


@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_run_gives_the_same_tree(traces, way):
    assert go(make(scripted("work"), work), "hi", way=way, conversation_id="c1")[0] == "done"
    traces.assert_tree(ONE_TOOL)
    assert {span.attributes["session.id"] for span in traces.spans} == {"c1"}
    assert all(span.attributes["gen_ai.usage.output_tokens"] for span in traces.find("llm_request"))
    assert turntrace.current() is None


@pytest.mark.parametrize("way", WAYS)
def test_a_pause_goes_through_the_saved_messages(traces, way):
    agent = make(scripted("deploy"), guarded())
    output, saved = go(agent, "hi", way=way)
    assert isinstance(output, DeferredToolRequests)
    traces.advance(7200)
    assert go(agent, way=way, **answers(saved, approvals={"deploy0": True}))[0] == "done"
    expected = """
        interaction main [paused]
          llm_request m
          tool deploy [paused]
            tool.blocked_on_user [paused]
          interaction main (continued)
            tool (continued)
              tool.blocked_on_user (continued) decision=proceed_once source=resume
              tool.execution
            llm_request m
    """
    traces.assert_tree(expected, "decision", "source")
    assert seconds(traces.find("tool.blocked_on_user")) == 7200


def test_a_pause_goes_through_a_conversation_that_a_hook_saves(traces):
    saved = []

    async def save(ctx, *, result):
        saved.append(ConversationTypeAdapter.dump_json(result.conversation))
        return result

    agent = make(scripted("deploy"), guarded(), capabilities=[Hooks(after_run=save)])
    go(agent, "hi")
    results = DeferredToolResults(approvals={"deploy0": True})
    go(agent, conversation=ConversationTypeAdapter.validate_json(saved[0]), deferred_tool_results=results)
    assert len({span.context.trace_id for span in traces.spans}) == 1


def test_several_approvals_and_repeated_pauses_each_get_their_decision(traces):
    agent = make(scripted("a work b", "a"), guarded("a"), guarded("b"), work)
    _, saved = go(agent, "hi")
    traces.advance(5)
    _, saved = go(agent, **answers(saved, approvals={"a0": ToolDenied("no"), "b0": True}))
    traces.advance(7)
    go(agent, **answers(saved, approvals={"a1": False}))
    waits = [span for span in traces.find("tool.blocked_on_user") if "decision" in span.attributes]
    found = [(wait.attributes["tool.name"], wait.attributes["decision"], seconds([wait])) for wait in waits]
    assert found == [("a", "cancel", 5), ("b", "proceed_once", 5), ("a", "cancel", 7)]
    assert traces.tree().count("[denied]") == 2
    assert len({span.context.trace_id for span in traces.spans}) == 1


def test_an_approval_raised_by_the_tool_is_no_error_at_any_level(traces):
    def ask(ctx: RunContext):
        with turntrace.SpanType("check")():
            if not ctx.tool_call_approved:
                raise ApprovalRequired

    go(make(scripted("ask"), ask), "hi")
    traces.assert_tree("""
        interaction main [paused]
          llm_request m
          tool ask [paused]
            tool.execution [paused]
              check [paused]
            tool.blocked_on_user [paused]
    """)


@pytest.mark.parametrize("way", WAYS)
def test_approvals_handled_inline_are_waits_without_a_pause(traces, way):
    async def ask(ctx, requests):
        traces.advance(9)
        return requests.build_results(approvals={"a0": True, "b0": False})

    go(make(scripted("a b"), guarded("a"), guarded("b"), capabilities=[HandleDeferredToolCalls(ask)]), "hi", way=way)
    expected = """
        interaction main
          llm_request m
          tool a
            tool.blocked_on_user decision=proceed_once source=handler
            tool.execution
          tool b [denied]
            tool.blocked_on_user decision=cancel source=handler
          llm_request m
    """
    traces.assert_tree(expected, "decision", "source")
    assert seconds(traces.find("tool.blocked_on_user")) == 2 * 9


def test_a_run_cancelled_while_it_waits_aborts_the_wait(traces):
    async def ask(ctx, requests):
        ctx.cancel()
        await asyncio.sleep(60)

    with pytest.raises(RunCancelled):
        go(make(scripted("deploy"), guarded(), capabilities=[HandleDeferredToolCalls(ask)]), "hi")
    expected = """
        interaction main [cancelled]
          llm_request m
          tool deploy [cancelled]
            tool.blocked_on_user [cancelled] decision=aborted
    """
    traces.assert_tree(expected, "decision")


@pytest.mark.parametrize(("kind", "type_name"), [("external", "tool.execution"), ("question", "tool.blocked_on_user")])
def test_a_deferred_call_is_tool_time_and_a_question_the_users(traces, kind, type_name):
    def later():
        raise CallDeferred(kind=kind)

    agent = make(scripted("later"), later)
    _, saved = go(agent, "hi")
    traces.advance(4)
    go(agent, **answers(saved, calls={"later0": "result"}))
    assert seconds(traces.find(type_name)) == 4
    assert "turntrace.outcome" not in traces.find("tool")[-1].attributes


def test_a_spoilt_or_missing_token_starts_a_new_turn(traces, caplog):
    agent = make(scripted("deploy"), guarded())
    _, saved = go(agent, "hi")
    for metadata in ({"turntrace": "tt1.spoilt"}, {"turntrace": 7}, None):
        arguments = answers(saved, approvals={"deploy0": True})
        arguments["message_history"][1].metadata = metadata
        assert go(agent, **arguments)[0] == "done"
    assert traces.tree().splitlines().count("interaction main") == 3
    assert "could not be read" in caplog.text


def delegating(traces, **options):
    helper = make(scripted("deploy"), guarded(), name="helper", **options)

    async def delegate():
        _, saved = await by_run(helper, "go")
        traces.advance(3)
        return (await by_run(helper, **answers(saved, approvals={"deploy0": True})))[0]

    return make(scripted("delegate"), delegate, **options)


def test_a_resumed_subagents_usage_reaches_the_turn(traces):
    go(delegating(traces), "hi")
    assert traces.one("interaction").attributes["turntrace.usage.input_tokens"] == 400


def test_a_subagents_pause_can_go_up_through_the_outer_run(traces):
    helper, kept = make(scripted("deploy"), guarded(), name="helper"), []

    async def delegate(ctx: RunContext):
        if ctx.tool_call_approved:
            return (await by_run(helper, **answers(kept[0], approvals={"deploy0": True})))[0]
        kept.append((await by_run(helper, "go"))[1])
        raise ApprovalRequired

    agent = make(scripted("delegate"), delegate)
    _, saved = go(agent, "hi")
    assert "failed" not in traces.tree()
    go(agent, **answers(saved, approvals={"delegate0": True}))
    assert len({span.context.trace_id for span in traces.spans}) == 1
    assert sum(span.attributes["turntrace.usage.input_tokens"] for span in traces.find("interaction")) == 400


SWITCHES = [{"phase": 1}, {"phase": 2}] + [
    {"disable": [name]}
    for name in ("llm_request", "tool", "tool.execution", "tool.blocked_on_user", "hook", "subagent")
]


@pytest.mark.parametrize("settings", SWITCHES, ids=str)
def test_with_any_phase_or_type_off_the_tree_is_connected(traces, settings):
    traces.configure(**settings)

    async def around(ctx, *, handler):
        return await handler()

    go(delegating(traces, capabilities=[Hooks(run=around)]), "hi")
    agent = make(scripted("deploy"), guarded())
    go(agent, **answers(go(agent, "hi")[1], approvals={"deploy0": True}))
    assert [row for row in traces.tree().splitlines() if row[0] != " "] == [
        "interaction main",
        "interaction main [paused]",
    ]
    assert not [span for name in settings.get("disable", ()) for span in traces.find(name)]


def test_the_adapter_can_be_switched_off_by_name(traces):
    traces.configure(disable=["pydantic-ai"])
    _, saved = go(make(scripted("deploy"), guarded()), "hi")
    assert traces.spans == []
    assert b"turntrace" not in saved


def test_a_retried_tool_is_a_failed_call_and_then_a_completed_one(traces):
    def flaky(ctx: RunContext):
        if not ctx.retry:
            raise ModelRetry("again")

    go(make(scripted("flaky", "flaky unknown"), flaky), "hi")
    expected = """
        interaction main
          llm_request m
          tool flaky [failed]
            tool.execution [failed]
          llm_request m
          tool flaky
            tool.execution
          tool unknown [failed]
          llm_request m
    """
    traces.assert_tree(expected)
    assert traces.find("tool")[0].attributes["error.type"] == "pydantic_ai.exceptions.ModelRetry"


def test_an_unhandled_error_reaches_the_app_and_fails_every_level(traces):
    error = KeyError("k")

    def broken():
        raise error

    with pytest.raises(KeyError) as raised:
        go(make(scripted("broken"), broken), "hi")
    assert raised.value is error
    assert [span.attributes.get("error.type") for span in traces.spans] == ["KeyError", None, "KeyError", "KeyError"]


def test_each_attempt_of_a_fallback_is_a_request(traces):
    def down(messages, info):
        raise ModelHTTPError(503, "down")

    go(make(FallbackModel(FunctionModel(down, model_name="down"), scripted())), "hi")
    traces.assert_tree("""
        interaction main
          llm_request down [failed]
          llm_request m
    """)


def test_a_model_that_calls_its_base_class_makes_one_request_and_unreported_usage_is_unknown(traces):
    class Quiet(FunctionModel):
        async def request(self, *args):
            response = await super().request(*args)
            response.usage = RequestUsage()
            return response

    go(make(Quiet(scripted().function)), "hi")
    assert "gen_ai.usage.input_tokens" not in traces.one("llm_request").attributes
    assert traces.one("interaction").attributes["turntrace.usage.incomplete"]


def test_a_stream_that_is_left_early_is_cancelled(traces):
    async def main():
        async with make(scripted()).run_stream("hi"):
            pass

    asyncio.run(main())
    traces.assert_tree("interaction main [cancelled]\n  llm_request m [cancelled]")


def test_runs_driven_in_turns_by_one_task_keep_their_own_steps(traces):
    async def main():
        async with AsyncExitStack() as stack:
            runs = [
                await stack.enter_async_context(make(scripted("work"), work, name=name).iter("hi")) for name in "ab"
            ]
            while runs[0].result is None:
                for run in runs:
                    await run.next(run.next_node)

    asyncio.run(main())
    traces.assert_tree(ONE_TOOL.replace("main", "a").rstrip() + ONE_TOOL.replace("main", "b"))


@pytest.mark.parametrize("way", WAYS)
def test_a_run_in_an_instructions_function_or_a_validator_is_a_subagent(traces, way):
    agent, helper = make(scripted()), make(scripted(), name="helper")

    @agent.instructions
    async def recall():
        return (await helper.run("go")).output

    @agent.output_validator
    async def judge(output):
        return (await helper.run("go")).output

    go(agent, "hi", way=way)
    assert [span.parent for span in traces.find("subagent")] == [traces.one("interaction").context] * 2


def test_a_turn_after_an_abandoned_stream_is_a_turn_of_its_own(traces):
    agent = make(scripted())

    async def words():
        async with agent.run_stream("hi") as result:
            async for word in result.stream_text(debounce_by=None):
                yield word

    async def main():
        first = words()
        await anext(first)
        await agent.run("never mind")
        await first.aclose()

    asyncio.run(main())
    assert len(traces.find("interaction")) == 2


def test_a_handoff_by_an_output_function_is_a_subagent_and_plain_output_no_tool(traces):
    @dataclass
    class Answer:
        text: str = ""

    expert = make(scripted("final_result"), name="expert", output_type=Answer)

    async def hand_off():
        return (await expert.run("go")).output.text

    go(make(scripted("final_result"), output_type=hand_off), "hi")
    traces.assert_tree("""
        interaction main
          llm_request m
          tool hand_off
            tool.execution
            subagent expert
              llm_request m
    """)


def test_a_run_that_a_tool_waits_for_in_a_task_or_thread_is_in_the_foreground(traces):
    helper = make(scripted(), name="helper")

    async def gather():
        await asyncio.gather(helper.run("a"), helper.run("b"))

    def join():
        thread = threading.Thread(target=go, args=(helper, "c"))
        thread.start()
        thread.join()

    go(make(scripted("gather", "join"), gather, join), "hi")
    assert [span.attributes["turntrace.subagent.invocation_kind"] for span in traces.find("subagent")] == [
        "foreground"
    ] * 3


def test_the_apps_own_spans_nest_in_the_execution_which_is_in_the_tools_thread(traces):
    threads = {}

    class Watcher:
        @turntrace.hookimpl
        def turntrace_span_start(self, span):
            threads[span.type.name] = threading.get_ident()

    traces.configure(plugins=[Watcher()])

    def search():
        with traces.provider.get_tracer("app").start_as_current_span("query"), turntrace.SpanType("retrieval")():
            pass

    go(make(scripted("search"), search), "hi")
    assert "    tool.execution\n      query\n        retrieval\n" in traces.tree()
    assert threads["tool.execution"] == threads["retrieval"] != threads["tool"]


def test_a_toolset_of_the_apps_is_an_execution_and_its_wrapper_a_hook(traces):
    inner = FunctionToolset([work])

    class Remote(AbstractToolset):
        id = None

        async def get_tools(self, ctx):
            return await inner.get_tools(ctx)

        async def call_tool(self, name, tool_args, ctx, tool):
            traces.advance(2)
            return await inner.call_tool(name, tool_args, ctx, tool)

    class Logged(WrapperToolset):
        async def call_tool(self, name, tool_args, ctx, tool):
            traces.advance(1)
            return await super().call_tool(name, tool_args, ctx, tool)

    go(make(scripted("work"), toolsets=[Logged(Remote())]), "hi")
    assert "  tool work\n    hook call_tool hook_name=Logged\n    tool.execution\n" in traces.tree("hook_name")
    assert (seconds([traces.one("hook")]), seconds([traces.one("tool.execution")])) == (3, 2)


def test_a_wrapping_hook_has_only_its_own_time(traces):
    class Slow(AbstractCapability):
        async def wrap_model_request(self, ctx, *, request_context, handler):
            traces.advance(1)
            response = await handler(request_context)
            traces.advance(2)
            return response

    class Slower(Slow):
        async def wrap_model_request(self, ctx, **arguments):
            return await super().wrap_model_request(ctx, **arguments)

    go(make(scripted(before=lambda: traces.advance(10)), capabilities=[Slow(), Slower()]), "hi")
    expected = """
        interaction main
          hook wrap_model_request hook_name=Slow
          hook wrap_model_request hook_name=Slower
          llm_request m
          hook wrap_model_request hook_name=Slower
          hook wrap_model_request hook_name=Slow
    """
    traces.assert_tree(expected, "hook_name")
    assert [seconds([span]) for span in traces.spans[1:]] == [1, 1, 10, 2, 2]


def test_hook_functions_are_named_and_shown_only_where_they_run(traces):
    hooks = Hooks()

    @hooks.on.before_tool_validate(tools=["work"])
    def check(ctx, *, call, tool_def, args):
        return args

    def trim(messages):
        return messages

    go(make(scripted("work deploy"), work, deploy, capabilities=[hooks, ProcessHistory(trim)]), "hi")
    expected = """
        interaction main
          hook process_history hook_name=trim
          llm_request m
          tool work
            hook before_tool_validate hook_name=check
            tool.execution
          tool deploy
            tool.execution
          hook process_history hook_name=trim
          llm_request m
    """
    traces.assert_tree(expected, "hook_name")


@pytest.mark.parametrize("refusal", [SkipToolExecution("no"), ModelRetry("no"), None], ids=repr)
def test_a_hook_that_stops_a_call_denies_it(traces, refusal):
    async def stop(ctx, **arguments):
        if refusal:
            raise refusal
        return "no"

    go(make(scripted("work"), work, capabilities=[Hooks(tool_execute=stop)]), "hi")
    assert "  tool work [denied]\n    hook wrap_tool_execute blocking=True\n  llm" in traces.tree("blocking")


def test_an_error_that_only_passes_through_a_hook_is_not_the_hooks(traces):
    class Passing(AbstractCapability):
        async def wrap_tool_execute(self, ctx, *, args, handler, **_):
            return await handler(args)

        async def on_tool_execute_error(self, ctx, *, error, **_):
            raise error

    def broken():
        raise KeyError

    with pytest.raises(KeyError):
        go(make(scripted("broken"), broken, capabilities=[Passing()]), "hi")
    assert [span.attributes.get("turntrace.outcome") for span in traces.find("hook")] == [None] * 3


def instrumented(traces, provider):
    return delegating(traces, capabilities=[Instrumentation(InstrumentationSettings(tracer_provider=provider))])


def test_with_the_frameworks_own_spans_in_the_same_provider_tokens_count_once(traces):
    go(instrumented(traces, traces.provider), "hi")
    theirs = [span for span in traces.spans if span.instrumentation_scope.name == "pydantic-ai"]
    assert sum(span.attributes.get("gen_ai.usage.input_tokens", 0) for span in traces.spans) == 400
    assert [span.attributes["gen_ai.aggregated_usage.input_tokens"] for span in theirs if span.name == "chat m"] == [
        100
    ] * 4
    their_ids = {span.context.span_id for span in theirs}
    assert not [span for span in traces.spans[1:] if span not in theirs and span.parent.span_id in their_ids]


def test_the_frameworks_own_spans_in_another_provider_are_as_they_were(traces):
    def theirs():
        provider, exporter = TracerProvider(resource=traces.provider.resource), InMemorySpanExporter()
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        go(instrumented(traces, provider), "hi")
        spans = exporter.get_finished_spans()
        names = {span.context.span_id: span.name for span in spans}
        return [(span.name, span.parent and names[span.parent.span_id], sorted(span.attributes)) for span in spans]

    beside_ours = theirs()
    assert [row for row in traces.tree().splitlines() if row[0] != " "] == ["interaction main"]
    traces.configure(disable=["pydantic-ai"])
    assert beside_ours == theirs()


def test_content_is_captured_only_on_request(traces):
    agent = make(scripted("work"), work, instructions="be brief")
    go(agent, "my secret")
    written = json.dumps([dict(span.attributes) for span in traces.spans])
    assert not [word for word in ("my secret", "be brief", "worked", "done") if word in written]
    traces.configure(capture_content=True)
    go(agent, "my secret")
    turn, request = traces.find("interaction")[1].attributes, traces.find("llm_request")[3].attributes
    for attributes in (turn, request):
        assert json.loads(attributes["gen_ai.input.messages"])[0]["parts"] == [{"type": "text", "content": "my secret"}]
        assert "done" in attributes["gen_ai.output.messages"]
    assert "be brief" in request["gen_ai.system_instructions"]
    assert json.loads(request["gen_ai.tool.definitions"])[0]["name"] == "work"
    assert "worked" in traces.find("tool")[1].attributes["gen_ai.tool.call.result"]


def test_a_step_costs_the_same_after_a_long_history(traces):
    """Counts the lines run in turntrace's packages and in the framework's message converter."""
    exchange = ModelMessagesTypeAdapter.validate_json(go(make(scripted()), "hi")[1])

    def lines_run(replies):
        count = 0

        def on_line(frame, event, argument):
            nonlocal count
            is_ours = frame.f_globals.get("__name__", "").startswith(("turntrace", "pydantic_ai.models.instrumented"))
            count += is_ours
            return on_line if is_ours else None

        sys.settrace(on_line)
        try:
            go(make(scripted(*[""] * replies, "deploy"), deploy), "hi", message_history=exchange * replies)
        finally:
            sys.settrace(None)
        return count

    lines_run(1)
    assert 0 < lines_run(500) <= lines_run(1) * 1.05


@pytest.mark.parametrize("seed", range(5))
def test_concurrent_runs_with_the_same_call_ids_never_share_a_span(traces, seed):
    chance = random.Random(seed)

    def build(name, depth):
        async def step():
            for _ in range(chance.randrange(4)):
                await asyncio.sleep(0)
            with turntrace.SpanType("mark")(agent=name):
                pass
            if depth and chance.random() < 0.5:
                await chance.choice([by_run, by_stream, by_iter])(build(f"{name}.{chance.random()}", depth - 1), "go")

        return make(scripted("a b"), Tool(step, name="a"), Tool(step, name="b"), name=name)

    async def main():
        await asyncio.gather(*(by_run(build(name, 2), "hi") for name in "xyz"))

    asyncio.run(main())
    by_id = {span.context.span_id: span for span in traces.spans}
    for mark in traces.find("mark"):
        owner = by_id[by_id[by_id[mark.parent.span_id].parent.span_id].parent.span_id]
        assert owner.attributes["gen_ai.agent.name"] == mark.attributes["turntrace.mark.agent"]
    assert len(traces.find("mark")) == 2 * len(traces.find("interaction") + traces.find("subagent"))


def test_the_app_sees_the_same_names_capabilities_and_model(traces):
    def seen():
        found = []

        def look(ctx: RunContext):
            found.extend([ctx.agent.name, len(ctx.capabilities), type(ctx.model)])

        async def main():
            my_agent = make(scripted("look"), look, name=None)
            async with my_agent.iter("hi") as run:
                async for _ in run:
                    pass

        asyncio.run(main())
        return found

    traced = seen()
    assert traces.one("interaction").attributes["gen_ai.agent.name"] == "my_agent"
    traces.configure(disable=["pydantic-ai"])
    assert traced == seen()


SERVICE = """
import time, turntrace
from pydantic_ai import Agent
from pydantic_ai.capabilities import AbstractCapability, Hooks
from pydantic_ai.models.openai import OpenAIChatModel

class Audit(AbstractCapability):
    async def before_run(self, ctx): ...

def guard(ctx, *, args, **_):
    time.sleep(0.01)
    return args

helper = Agent(OpenAIChatModel("gpt-4o"), name="helper")
agent = Agent(helper.model, name="main", capabilities=[Audit(), Hooks(id="guards", before_tool_execute=guard)])
Agent.instrument_all()

@agent.tool_plain
async def delegate():
    return (await helper.run("help")).output

turntrace.configure()
agent.run_sync("hi")
"""


def test_agents_made_before_configure_with_every_kind_of_tracing_on(tmp_path):
    with ScriptedModel({"hi": [reply(calls=[Call("delegate")]), reply("done")], "help": [reply("ok")]}) as model:
        recording = Recording(tmp_path, model)
        assert recording.python("-c", SERVICE).stderr == ""
    (turn,) = recording.turns
    expected = """
        interaction
          llm_request
          tool delegate
            tool.execution
            subagent helper
              llm_request
          llm_request
    """
    assert_shape(turn, expected)
    recording.assert_calls(turn, 3)
    assert turn["time_ms"]["model"] >= 150
    assert {span["hook_name"] for span in recording.spans_of(turn, "hook")} == {"Audit", "guards"}
    recording.turntrace("check")


def test_the_framework_is_imported_only_by_the_app(tmp_path):
    code = "import sys, turntrace; turntrace.configure(); print(*[m for m in sys.modules if 'pydantic_ai' in m])"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert sorted(loaded.split()) == ["turntrace_pydantic_ai", "turntrace_pydantic_ai._adapter"]


def test_the_manual_gives_the_decisions_that_are_written(traces):
    page = (Path(__file__).parents[2] / "docs" / "adapters" / "pydantic-ai.md").read_text(encoding="utf-8")
    agent = make(scripted("deploy"), guarded())
    saved = go(agent, "hi")[1]
    for approval in (True, False):
        go(agent, **answers(saved, approvals={"deploy0": approval}))
        (row,) = [row for row in page.splitlines() if row.startswith(f"| `{approval}`")]
        assert f"| `{traces.find('tool.blocked_on_user')[-1].attributes['decision']}` |" in row
    assert all(f"| `{span.attributes['turntrace.type']}`" in page for span in traces.spans)


def test_the_example_runs_offline_and_shows_one_turn(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "with_pydantic_ai.py"
    recording = Recording(tmp_path, SimpleNamespace(url="http://127.0.0.1"))  # the example has a server of its own
    assert recording.turntrace("run", example).stdout == "The release is out.\n"
    (turn,) = recording.turns
    assert all(turn["time_ms"][category] >= 95 for category in ("model", "user", "hook", "tool"))


@pytest.mark.parametrize("streamed", [False, True])
def test_an_instrumented_model_outside_an_agent_counts_once(traces, streamed):
    model = InstrumentedModel(scripted(), InstrumentationSettings(tracer_provider=traces.provider))
    prompt = [ModelRequest.user_text_prompt("hi")]

    async def main():
        with turntrace.interaction():
            if not streamed:
                return await direct.model_request(model, prompt)
            async with direct.model_request_stream(model, prompt) as stream:
                async for _ in stream:
                    pass
                return stream.get()

    response = asyncio.run(main())
    assert sum(span.attributes.get("gen_ai.usage.input_tokens", 0) for span in traces.spans) == (
        response.usage.input_tokens
    )
    assert traces.one("llm_request").parent == traces.one("interaction").context


@pytest.mark.parametrize("way", [by_run, by_stream, by_sync])
@pytest.mark.parametrize("place", ["event_stream_handler", "instructions", "capabilities"])
def test_a_run_in_any_function_that_the_framework_calls_is_a_subagent(traces, way, place):
    helper = make(scripted(), name="helper")

    async def ask_helper(ctx, events=None):
        await helper.run("go")

    given = {"capabilities": [Hooks(before_run=ask_helper)]}
    go(make(scripted()), "hi", way=way, **{place: given.get(place, ask_helper)})
    assert {span.parent.trace_id for span in traces.find("subagent")} == {traces.one("interaction").context.trace_id}


def test_a_run_in_the_block_of_a_streamed_node_or_in_a_task_from_there_is_a_turn_of_its_own(traces):
    agent = make(scripted())

    async def main():
        async with agent.iter("hi") as run:
            async for node in run:
                await asyncio.create_task(agent.run("aside"))
                if Agent.is_model_request_node(node):
                    async with node.stream(run.ctx) as events:
                        async for _ in events:
                            await agent.run("aside")

    asyncio.run(main())
    assert not traces.find("subagent")
