"""The openai-agents adapter on the real framework: runs, requests, tools, hooks and subagents."""

import asyncio
import copy
import dataclasses
import json
import pickle
import re
import sys
import threading
from pathlib import Path

import agents
import pytest
import turntrace
from agents import (
    Agent,
    AgentHooks,
    ApplyPatchTool,
    AsyncComputer,
    Computer,
    ComputerTool,
    FunctionTool,
    GuardrailFunctionOutput,
    Model,
    ModelRetrySettings,
    ModelSettings,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Runner,
    ShellTool,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    TracingProcessor,
    Usage,
    function_tool,
    handoff,
)
from agents.mcp import MCPServerStdio
from agents.testing import ModelStep, assistant_message
from openai import AsyncOpenAI
from openai.types.responses import ResponseApplyPatchToolCall, ResponseComputerToolCall, ResponseCustomToolCall

from examples import scripted_model
from tests.adapters.openai_agents_kit import agent, call, each_way_to_run, scripted, shell_call, streamed, unusual, work

run = pytest.fixture(each_way_to_run, params=["sync", "async", "stream"], name="run")

ONE_TOOL = """
    interaction lead
      llm_request m
      tool work
        tool.execution
      llm_request m
"""


def test_a_run_is_a_turn_with_its_session_tokens_and_call_ids(traces, run):
    result = run(agent([call("work", "c1")], tools=[work]), "hi", session=SQLiteSession("s1"))
    assert result.final_output == "done"
    traces.assert_tree(ONE_TOOL)
    assert {span.attributes["session.id"] for span in traces.spans} == {"s1"}
    assert traces.one("tool").attributes["gen_ai.tool.call.id"] == "c1"
    assert traces.one("interaction").attributes["turntrace.usage.input_tokens"] == 200
    assert turntrace.current() is None


@pytest.mark.parametrize("how", ["globally", "for the run"])
def test_the_tree_is_whole_with_the_frameworks_tracing_off(traces, run, how):
    agents.set_tracing_disabled(how == "globally")
    try:
        run(agent([call("work")], tools=[work]), "hi", run_config=RunConfig(tracing_disabled=how != "globally"))
    finally:
        agents.set_tracing_disabled(False)
    traces.assert_tree(ONE_TOOL)


def test_the_frameworks_own_telemetry_and_requests_are_the_same_with_and_without_us(traces, run):
    class Listener(TracingProcessor):
        on_trace_start = on_span_start = shutdown = force_flush = lambda *_: None

        def on_trace_end(self, trace):
            heard.append(trace.export()["metadata"])

        def on_span_end(self, span):
            heard.append((span.export()["span_data"], span.error))

    @function_tool
    def broken():
        raise ValueError("no")

    runs = []
    for disable in ([], ["openai-agents"]):
        traces.configure(disable=disable)
        heard, lead = [], agent([call("work", "c1")], [call("broken", "c2")], tools=[work, broken])
        agents.set_trace_processors([Listener()])
        try:
            run(lead, "hi")
        finally:
            agents.set_trace_processors([])
        runs.append((heard, [request.input for request in lead.model.calls]))
    assert runs[0] == runs[1] and len(heard) > 5
    assert len(traces.find("interaction")) == 1


def test_tools_that_have_run_still_compare_print_copy_and_pickle_as_before(traces, run):
    seen = []

    async def invoke(context: RunContextWrapper, arguments: str):
        seen.append(type(context))
        return "worked"

    by_hand = FunctionTool("work", "", {"type": "object", "properties": {}}, invoke)
    shell, printed = ShellTool(executor=print), repr(by_hand)
    run(agent([call("work")], tools=[by_hand, shell]), "hi")
    traces.assert_tree(ONE_TOOL)
    assert seen == [RunContextWrapper]  # the framework chose that type from the annotation
    for same in (by_hand, copy.copy(by_hand), copy.deepcopy(by_hand), dataclasses.replace(by_hand)):
        assert same.on_invoke_tool == invoke and repr(same) == printed
    assert pickle.loads(pickle.dumps(shell)).executor is print
    assert agents.OpenAIResponsesModel.get_response is agents.OpenAIResponsesModel.get_response


def test_a_tool_called_directly_makes_no_span(traces):
    context = agents.tool_context.ToolContext(None, tool_name="work", tool_call_id="c", tool_arguments="{}")
    assert asyncio.run(agents.tool.invoke_function_tool(function_tool=work, context=context, arguments="{}"))
    assert traces.spans == []


def test_the_apps_own_spans_nest_in_the_execution(traces, run):
    tracer = traces.provider.get_tracer("app")

    def body():
        with tracer.start_as_current_span("query"), turntrace.SpanType("retrieval")():
            return "found"

    async def coroutine():
        return body()

    class Callable:
        async def __call__(self):
            return body()

    tools = [function_tool(body), function_tool(coroutine), function_tool(Callable(), name_override="instance")]
    run(agent(*([call(tool.name)] for tool in tools), tools=tools), "hi")
    assert traces.tree().count("\n    tool.execution\n      query\n        retrieval") == 3


def test_a_tool_that_queues_for_a_slot_starts_when_it_gets_one(traces, run):
    @function_tool
    async def slow():
        traces.advance(5)

    config = RunConfig(tool_execution=agents.ToolExecutionConfig(max_function_tool_concurrency=1))
    run(agent([call("slow"), call("slow")], tools=[slow]), "hi", run_config=config)
    assert [span.end_time - span.start_time for span in traces.find("tool")] == [5e9, 5e9]


@pytest.mark.parametrize("kind", ["sync", "async"])
@pytest.mark.parametrize("fatal", [False, True])
def test_a_failing_tool_has_its_own_error(traces, run, kind, fatal):
    def broken():
        raise KeyError(" ".join(["a", "secret"]))

    async def broken_coroutine():
        broken()

    options = {"failure_error_function": None} if fatal else {}
    tool = function_tool(broken if kind == "sync" else broken_coroutine, name_override="broken", **options)
    lead = agent([call("broken")], tools=[tool])
    if fatal:
        with pytest.raises(agents.UserError):
            run(lead, "hi")
    else:
        run(lead, "hi")
    for name in ("tool", "tool.execution"):
        assert traces.one(name).attributes["error.type"] == "KeyError"
    assert traces.one("interaction").attributes.get("turntrace.outcome") == ("failed" if fatal else None)
    assert "a secret" not in str([dict(span.attributes) for span in traces.spans])


def test_bad_arguments_and_a_timeout_fail_the_tool(traces, run):
    @function_tool(timeout=0.01)
    async def slow():
        await asyncio.sleep(60)

    @function_tool
    def add(number: int):
        return number

    run(agent([call("add", number="x")], [call("slow")], tools=[add, slow]), "hi")
    traces.assert_tree(
        """
        interaction lead
          llm_request m
          tool add [failed] error.type=agents.exceptions.ModelBehaviorError
          llm_request m
          tool slow [failed] error.type=TimeoutError
            tool.execution [cancelled]
          llm_request m
        """,
        "error.type",
    )


def test_each_of_the_frameworks_retries_is_a_request(traces, run):
    retry = ModelRetrySettings(max_retries=2, backoff={"initial_delay": 0}, policy=lambda context: True)
    run(agent(OSError("down"), [call("work")], tools=[work], model_settings=ModelSettings(retry=retry)), "hi")
    traces.assert_tree(
        """
        interaction lead
          llm_request m [failed]
          llm_request m turntrace.attempt=2
          tool work
            tool.execution
          llm_request m
        """,
        "turntrace.attempt",
    )


def test_running_out_of_turns_fails_the_turn(traces, run):
    with pytest.raises(agents.MaxTurnsExceeded):
        run(agent([call("work")], [call("work")], tools=[work]), "hi", max_turns=1)
    assert traces.one("interaction").attributes["error.type"] == "agents.exceptions.MaxTurnsExceeded"


def test_usage_that_was_not_reported_is_unknown(traces, run):
    lead = agent()
    lead.model.set_default_usage(Usage())
    run(lead, "hi")
    assert "gen_ai.usage.input_tokens" not in traces.one("llm_request").attributes
    assert traces.one("interaction").attributes["turntrace.usage.incomplete"]


def test_a_model_that_delegates_makes_one_request(traces, run):
    class Router(Model):
        inner = scripted()

        async def get_response(self, *args, **kwargs):
            return await self.inner.get_response(*args, **kwargs)

        async def stream_response(self, *args, **kwargs):
            async for event in self.inner.stream_response(*args, **kwargs):
                yield event

    run(Agent(name="lead", model=Router()), "hi")
    traces.assert_tree("interaction lead\n  llm_request m gen_ai.usage.input_tokens=100", "gen_ai.usage.input_tokens")


@pytest.mark.parametrize("disable", [[], ["openai"]])
@pytest.mark.parametrize("api", [agents.OpenAIResponsesModel, agents.OpenAIChatCompletionsModel])
def test_a_call_is_counted_once_with_or_without_the_clients_adapter(traces, run, api, disable):
    traces.configure(disable=disable)
    reply = scripted_model.Reply("done", cache_read_tokens=40, reasoning_tokens=3)
    with scripted_model.ScriptedModel({"hi": [reply]}) as server:
        model = api("gpt-4o", AsyncOpenAI(base_url=server.url, api_key="unused"))
        run(Agent(name="lead", model=model, model_settings=ModelSettings(include_usage=True)), "hi")
    traces.assert_tree("interaction lead\n  llm_request gpt-4o")
    found = traces.one("llm_request").attributes
    names = ("input_tokens", "output_tokens", "cache_read.input_tokens", "reasoning.output_tokens")
    assert [found[f"gen_ai.usage.{name}"] for name in names] == [100, 10, 40, 3]
    assert found["gen_ai.provider.name"] == "openai"


@pytest.mark.parametrize("where", ["request", "tool"])
@pytest.mark.parametrize("mode", ["async", "stream"])
def test_cancelling_a_run_cancels_every_level(traces, mode, where):
    start = streamed if mode == "stream" else Runner.run

    async def main():
        begun = asyncio.Event()

        async def hang(*_):
            begun.set()
            await asyncio.sleep(60)

        @function_tool
        async def stuck():
            await hang()

        helper = agent(ModelStep.respond(hang) if where == "request" else [call("stuck")], name="helper", tools=[stuck])
        task = asyncio.create_task(start(agent([call("ask", input="x")], tools=[helper.as_tool("ask", "")]), "hi"))
        await begun.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    outcomes = [span.attributes.get("turntrace.outcome") for span in traces.spans]
    inner = ["cancelled"] if where == "request" else [None, "cancelled", "cancelled"]
    assert outcomes == ["cancelled", None, "cancelled", "cancelled", "cancelled", *inner]


def test_the_reader_of_a_stream_is_outside_the_turn(traces):
    async def main():
        async for _ in Runner.run_streamed(agent([call("work")], tools=[work]), "hi").stream_events():
            assert turntrace.current() is None

    asyncio.run(main())
    traces.assert_tree(ONE_TOOL)


@pytest.mark.parametrize("cancel", [False, True])
def test_a_stream_that_nobody_reads_ends_with_its_run(traces, cancel):
    async def main():
        result = Runner.run_streamed(agent(), "hi")
        if cancel:
            result.cancel()
        await asyncio.wait([result.run_loop_task])

    asyncio.run(main())
    traces.assert_tree("interaction lead [cancelled]" if cancel else "interaction lead\n  llm_request m")


def test_hooks_and_guardrails_stand_where_they_ran(traces, run):
    class Logging:
        async def on_tool_end(self, *args):
            pass

    class Base(Logging, RunHooks):
        async def on_tool_start(self, *args):
            traces.advance(1)

    class Audit(Base):
        async def on_tool_start(self, *args):
            await super().on_tool_start(*args)

    class Greeter(AgentHooks):
        async def on_start(self, *args):
            pass

    @agents.input_guardrail(run_in_parallel=False)
    async def on_topic(context, lead, prompt):
        await Runner.run(agent(name="judge"), "is it?")
        return GuardrailFunctionOutput(None, False)

    @agents.output_guardrail
    def polite(context, lead, output):
        return GuardrailFunctionOutput(None, False)

    def allow(data):
        return ToolGuardrailFunctionOutput.allow()

    guarded = dataclasses.replace(
        work,
        tool_input_guardrails=[agents.tool_input_guardrail(allow)],
        tool_output_guardrails=[agents.tool_output_guardrail(allow)],
    )
    options = {"input_guardrails": [on_topic], "output_guardrails": [polite], "hooks": Greeter()}
    run(agent([call("work")], tools=[guarded], **options), "hi", hooks=Audit())
    traces.assert_tree(
        """
        interaction lead
          hook input_guardrail hook_name=on_topic
            subagent judge
              llm_request m
          hook on_start hook_name=Greeter
          llm_request m
          tool work
            hook tool_input_guardrail hook_name=allow
            hook on_tool_start hook_name=Audit
            tool.execution
            hook tool_output_guardrail hook_name=allow
            hook on_tool_end hook_name=Audit
          llm_request m
          hook output_guardrail hook_name=polite
        """,
        "hook_name",
    )
    assert traces.one("tool.execution").start_time - traces.one("tool").start_time == 1e9


@pytest.mark.parametrize("parallel", [False, True])
def test_a_tripped_guardrail_denies_the_turn(traces, run, parallel):
    guard = agents.input_guardrail(run_in_parallel=parallel)(lambda *_: GuardrailFunctionOutput(None, True))
    with pytest.raises(agents.InputGuardrailTripwireTriggered):
        run(agent(input_guardrails=[guard]), "hi")
    assert traces.one("interaction").attributes["turntrace.outcome"] == "denied"
    assert traces.one("hook").attributes["blocking"] is True


def test_a_guardrail_that_raises_fails_the_turn(traces, run):
    with pytest.raises(ZeroDivisionError):
        run(agent(input_guardrails=[agents.input_guardrail(lambda *_: 1 / 0)]), "hi")
    for name in ("interaction", "hook"):
        assert traces.one(name).attributes["error.type"] == "ZeroDivisionError"


def test_a_tool_that_its_guardrail_rejects_is_denied(traces, run):
    guard = agents.tool_input_guardrail(lambda data: ToolGuardrailFunctionOutput.reject_content("no"))
    run(agent([call("work")], tools=[dataclasses.replace(work, tool_input_guardrails=[guard])]), "hi")
    traces.assert_tree("""
        interaction lead
          llm_request m
          tool work [denied]
            hook tool_input_guardrail
          llm_request m
    """)


def test_a_handoff_is_a_tool_call_in_the_same_turn(traces, run):
    billing = agent([call("work")], name="billing", tools=[work])
    transfer = handoff(billing, on_handoff=lambda context: traces.advance(1))
    assert run(agent([call("transfer_to_billing")], handoffs=[transfer]), "hi").last_agent is billing
    traces.assert_tree(
        """
        interaction lead
          llm_request m
          tool transfer_to_billing turntrace.handoff.agent=billing
            tool.execution
          llm_request m
          tool work
            tool.execution
          llm_request m
        """,
        "turntrace.handoff.agent",
    )


def test_shell_patch_and_custom_tools_are_traced(traces, run):
    class Editor:
        def delete_file(self, operation):
            return {"status": "failed"}

    async def ask(context, item):
        traces.advance(3)
        return {"approve": item.call_id != "no"}

    patch = ResponseApplyPatchToolCall(
        id="p", call_id="p", type="apply_patch_call", status="completed", operation={"type": "delete_file", "path": "a"}
    )
    custom = ResponseCustomToolCall(type="custom_tool_call", name="sql", call_id="q", input="select 1")
    tools = [
        ShellTool(executor=lambda request: "a b", needs_approval=True, on_approval=ask),
        ApplyPatchTool(Editor(), needs_approval=True, on_approval=ask),
        agents.CustomTool("sql", "", lambda context, text: "1"),
    ]
    run(agent(shell_call("yes"), shell_call("no"), [patch], unusual(custom), tools=tools), "hi")
    traces.assert_tree(
        """
        interaction lead
          llm_request m
          tool shell
            tool.blocked_on_user decision=proceed_once
            tool.execution
          llm_request m
          tool shell [denied]
            tool.blocked_on_user decision=cancel
          llm_request m
          tool apply_patch [failed]
            tool.blocked_on_user decision=proceed_once
            tool.execution [failed]
          llm_request m
          tool sql
            tool.execution
          llm_request m
        """,
        "decision",
    )
    assert [wait.end_time - wait.start_time for wait in traces.find("tool.blocked_on_user")] == [3e9] * 3


def delegating_tool(how):
    def helper():
        return agent([call("work")], name="helper", tools=[work])

    async def awaited(input: str):
        return (await Runner.run(helper(), input)).final_output

    async def gathered(input: str):
        return (await asyncio.gather(streamed(helper(), input)))[0].final_output

    def in_thread(input: str):
        return asyncio.run(Runner.run(helper(), input)).final_output

    if how.startswith("as_tool"):
        return helper().as_tool("ask", "", on_stream=(lambda event: None) if how == "as_tool_streamed" else None)
    return function_tool({"awaited": awaited, "gathered": gathered, "in_thread": in_thread}[how], name_override="ask")


@pytest.mark.parametrize("how", ["as_tool", "as_tool_streamed", "awaited", "gathered", "in_thread"])
def test_a_run_inside_a_tool_is_a_subagent(traces, run, how):
    run(agent([call("ask", input="x")], tools=[delegating_tool(how)]), "hi")
    traces.assert_tree(
        """
        interaction lead turntrace.usage.input_tokens=400
          llm_request m
          tool ask
            tool.execution
            subagent helper turntrace.usage.input_tokens=200
              llm_request m
              tool work
                tool.execution
              llm_request m
          llm_request m
        """,
        "turntrace.usage.input_tokens",
    )


@pytest.mark.parametrize("how", ["task", "streaming_task", "thread"])
def test_a_run_that_a_tool_hands_off_is_in_the_background(traces, how):
    begun, turn_over, started = threading.Event(), threading.Event(), []

    @function_tool
    def linger():
        begun.set()
        assert turn_over.wait(30)

    async def once_begun(request):  # a bare thread keeps its parent only while the turn is open
        assert await asyncio.to_thread(begun.wait, 30)
        return ModelStep(output=[assistant_message("done")])

    helper = agent([call("linger")], name="helper", tools=[linger])

    async def in_task():
        started.append(asyncio.create_task((Runner.run if how == "task" else streamed)(helper, "x")))

    def in_thread():
        started.append(threading.Thread(target=asyncio.run, args=(Runner.run(helper, "x"),)))
        started[0].start()

    async def main():
        launch = function_tool(in_thread if how == "thread" else in_task, name_override="launch")
        await Runner.run(agent([call("launch")], ModelStep.respond(once_begun), tools=[launch]), "hi")
        turn_over.set()
        started[0].join() if how == "thread" else await started[0]

    asyncio.run(main())
    turn, background = traces.one("interaction"), traces.one("subagent")
    assert background.attributes["turntrace.subagent.invocation_kind"] == "background"
    assert (background.parent or background.links[0].context).span_id == traces.find("tool")[0].context.span_id
    assert background.attributes["turntrace.usage.input_tokens"] == 200
    if how != "thread":  # a new thread may begin before its tool has returned
        assert (background.parent, turn.attributes["turntrace.usage.input_tokens"]) == (None, 200)


def test_concurrent_turns_that_share_tools_and_call_ids_stay_apart(traces):
    async def main():
        await asyncio.gather(
            *(
                Runner.run(agent([call("work", "same")], tools=[work]), "hi", run_config=RunConfig(group_id=f"s{n}"))
                for n in range(20)
            )
        )

    asyncio.run(main())
    for turn in traces.find("interaction"):
        own = [span for span in traces.spans if span.context.trace_id == turn.context.trace_id]
        assert [span.attributes["session.id"] for span in own] == [turn.attributes["session.id"]] * 5
    assert len(traces.spans) == 100


def test_content_is_written_only_when_asked_for(traces, run):
    def turn():
        run(agent([call("work", "c1")], tools=[work], instructions="be brief"), "a secret")

    turn()
    assert not any(word in str([dict(s.attributes) for s in traces.spans]) for word in ("secret", "worked", "brief"))
    traces.configure(capture_content=True)
    turn()
    request, tool = traces.find("llm_request")[-1].attributes, traces.find("tool")[-1].attributes
    assert [message["role"] for message in json.loads(request["gen_ai.input.messages"])] == [
        "user",
        "assistant",
        "tool",
    ]
    assert json.loads(request["gen_ai.system_instructions"]) == [{"type": "text", "content": "be brief"}]
    assert json.loads(request["gen_ai.tool.definitions"])[0]["name"] == "work"
    assert (tool["gen_ai.tool.call.arguments"], tool["gen_ai.tool.call.result"]) == ("{}", '"worked"')
    whole = traces.find("interaction")[-1].attributes
    assert "a secret" in whole["gen_ai.input.messages"] and "done" in whole["gen_ai.output.messages"]


def test_a_result_that_a_guardrail_withholds_is_not_captured(traces, run):
    traces.configure(capture_content=True)
    guard = agents.tool_output_guardrail(lambda data: ToolGuardrailFunctionOutput.reject_content("withheld"))
    run(agent([call("work")], tools=[dataclasses.replace(work, tool_output_guardrails=[guard])]), "hi")
    assert "worked" not in str([dict(span.attributes) for span in traces.spans])


def test_with_content_off_no_step_reads_the_history(traces):
    class History(list):
        def __iter__(self):
            reads.append(self)
            return super().__iter__()

    class Quiet(Model):
        stream_response = None

        async def get_response(self, system_instructions, input):
            return agents.ModelResponse([assistant_message("done")], Usage(input_tokens=1), None)

    for capture in (False, True):
        traces.configure(capture_content=capture)
        reads = []
        asyncio.run(Quiet().get_response(None, History([{"role": "user", "content": "hi"}] * 500)))
        assert bool(reads) is capture


def test_the_adapter_does_not_import_the_framework(python):
    python("""
        import sys, turntrace
        turntrace.configure()
        assert "turntrace_openai_agents" in sys.modules
        assert not {"agents", "openai", "turntrace_openai_agents._runner"} & set(sys.modules)
    """)


def test_a_reference_to_the_runner_from_before_configure_is_traced(python):
    done = python(f"""
        import asyncio, functools, sys, turntrace, turntrace_analysis
        sys.path.insert(0, {str(Path(__file__).parents[2])!r})
        from tests.adapters.openai_agents_kit import Runner, agent, call, work
        run, run_sync, run_streamed = Runner.run, Runner.run_sync, Runner.run_streamed
        turntrace.configure()

        async def main():
            await run(agent([call("work")], tools=[work]), "hi")
            async for _ in run_streamed(agent([call("work")], tools=[work]), "hi").stream_events():
                pass

        run_sync(agent([call("work")], tools=[work]), "hi")
        asyncio.run(main())
        turntrace.flush()
        print(*(len(turn.root.children) for turn in turntrace_analysis.load()))
    """)
    assert done.stdout == "3 3 3\n"


@pytest.mark.parametrize("base", [Computer, AsyncComputer])
def test_a_computers_actions_are_tool_calls_and_its_safety_check_is_a_wait(traces, run, base):
    def act(self, *args):
        return "aW1hZ2U="

    async def aact(self, *args):
        return act(self)

    computer = type("Screen", (base,), dict.fromkeys(base.__abstractmethods__, act if base is Computer else aact))()
    click = ResponseComputerToolCall(
        id="c",
        call_id="c",
        type="computer_call",
        status="completed",
        action={"type": "click", "x": 1, "y": 2, "button": "left"},
        pending_safety_checks=[{"id": "s"}],
    )
    run(agent(unusual(click), tools=[ComputerTool(computer, on_safety_check=lambda check: True)]), "hi")
    expected = """
        interaction lead
          llm_request m
          tool computer.safety_check
            tool.blocked_on_user decision=proceed_once
          tool computer.click
            tool.execution
          tool computer.screenshot
            tool.execution
          llm_request m
    """
    traces.assert_tree(expected, "decision")


def test_the_example_runs_offline_and_is_traced(python):
    example = Path(__file__).parents[2] / "examples" / "with_openai_agents.py"
    done = python(f"""
        import subprocess, sys
        sys.exit(subprocess.call([sys.executable, "-m", "turntrace_cli", "run", {str(example)!r}]))
    """)
    for row in ("interaction", "subagent", "hook", "tool.blocked_on_user", "tool.execution"):
        assert row in done.stderr


def test_the_manual_names_the_guardrail_events():
    from turntrace_openai_agents import _hooks

    page = (Path(__file__).parents[2] / "docs" / "adapters" / "openai-agents.md").read_text(encoding="utf-8")
    assert set(re.findall(r"`(\w+_guardrail)`", page)) == set(_hooks._GUARDRAILS.values())  # noqa: SLF001


def test_an_mcp_tool_is_traced_and_fails_if_it_returns_an_error(traces, tmp_path):
    server = tmp_path / "server.py"
    server.write_text(
        "from mcp.server import MCPServer\n"
        "server = MCPServer('s')\n"
        "server.tool('work')(lambda: 'worked')\n"
        "server.tool('broken')(lambda: 1 / 0)\n"
        "server.run()\n"
    )

    async def main():
        command = {"command": sys.executable, "args": [str(server)]}
        async with MCPServerStdio(command, client_session_timeout_seconds=60) as mcp:
            await Runner.run(agent([call("work")], [call("broken")], mcp_servers=[mcp]), "hi")

    asyncio.run(main())
    traces.assert_tree("""
        interaction lead
          llm_request m
          tool work
            tool.execution
          llm_request m
          tool broken [failed]
            tool.execution [failed]
          llm_request m
    """)
