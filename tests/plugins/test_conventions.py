from opentelemetry.sdk.trace import TracerProvider, sampling
from opentelemetry.trace import SpanKind, StatusCode
from turntrace import interaction
from turntrace_hooks import hook
from turntrace_llm import llm_request
from turntrace_subagent import subagent
from turntrace_tools import blocked_on_user, execution, tool


def turn():
    with interaction("s", "p1", "main"), tool("bash", "c1"):
        blocked_on_user().end(decision="proceed_always", source="ide")
        hook("PreToolUse", "lint").end(blocking=False)
        execution().end()
        with subagent("Explore", "foreground", "a1", "small", True, "r1") as agent:
            llm_request("m", "p").end(input_tokens=3, output_tokens=2, cache_write_tokens=1, finish_reasons=["stop"])
            agent.set(terminate_reason="goal", result_summary_present=True)


def test_each_type_writes_exactly_its_attributes(traces):
    traces.configure(namespace="ns")
    turn()

    usage = {"ns.usage.input_tokens": 3, "ns.usage.output_tokens": 2, "ns.usage.cache_write_tokens": 1}
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": "s", **usage}
    inside = {"ns.subagent.id": "a1", "ns.subagent.name": "Explore"}
    expected = {
        "interaction": {**agent, "gen_ai.agent.name": "main", "ns.prompt_id": "p1"},
        "tool": {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "bash", "gen_ai.tool.call.id": "c1"},
        "tool.blocked_on_user": {"decision": "proceed_always", "source": "ide", "tool.name": "bash"},
        "hook": {"hook_event": "PreToolUse", "hook_name": "lint", "tool.name": "bash", "blocking": False},
        "tool.execution": {"tool.name": "bash"},
        "subagent": {
            **agent,
            **inside,
            "gen_ai.provider.name": "ns",
            "gen_ai.agent.id": "a1",
            "gen_ai.agent.name": "Explore",
            "gen_ai.request.model": "small",
            "ns.subagent.invocation_kind": "foreground",
            "ns.subagent.is_built_in": True,
            "ns.subagent.depth": 0,
            "ns.subagent.invoking_request_id": "r1",
            "ns.subagent.status": "completed",
            "ns.subagent.terminate_reason": "goal",
            "ns.subagent.result_summary_present": True,
        },
        "llm_request": {
            **inside,
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "p",
            "gen_ai.request.model": "m",
            "gen_ai.conversation.id": "s",
            "gen_ai.response.finish_reasons": ("stop",),
            "gen_ai.usage.input_tokens": 3,
            "gen_ai.usage.output_tokens": 2,
            "gen_ai.usage.cache_creation.input_tokens": 1,
        },
    }
    assert {span.name: dict(span.attributes) for span in traces.spans} == {
        f"ns.{name}": {"turntrace.type": name, "session.id": "s", **own} for name, own in expected.items()
    }
    assert {span.status.status_code for span in traces.spans} == {StatusCode.OK}
    assert [span.kind for span in traces.spans] == [SpanKind.INTERNAL] * 6 + [SpanKind.CLIENT]


def test_the_genai_conventions_rename_the_same_tree(traces):
    turn()
    classic = traces.tree()
    traces.configure(conventions="genai")
    turn()

    spans = traces.spans[7:]
    assert traces.tree() == f"{classic}\n{classic}"
    names = [span.name for span in spans if "gen_ai.operation.name" in span.attributes]
    assert names == ["invoke_agent main", "execute_tool bash", "invoke_agent Explore", "chat m"]
    assert {span.status.status_code for span in spans} == {StatusCode.UNSET}
    assert not {"gen_ai.agent.id", "gen_ai.provider.name"} & set(spans[5].attributes)
    assert spans[6].attributes["gen_ai.usage.cache_write.input_tokens"] == 1


def test_a_sampler_that_returns_no_attributes_costs_none(traces):
    sampler = sampling.StaticSampler(sampling.Decision.RECORD_AND_SAMPLE)
    sampler.should_sample = lambda *args: sampling.SamplingResult(sampling.Decision.RECORD_AND_SAMPLE)
    traces.configure(tracer_provider=TracerProvider(sampler=sampler))
    with interaction(), tool("bash") as call:
        pass

    assert dict(call.otel.attributes) == call.attributes


def test_a_sampler_sees_the_type_operation_provider_and_model(traces):
    seen = []

    class Watching(sampling.StaticSampler):
        def should_sample(self, context, trace_id, name, kind=None, attributes=None, *rest):
            seen.append(dict(attributes))
            return super().should_sample(context, trace_id, name, kind, attributes, *rest)

    traces.configure(tracer_provider=TracerProvider(sampler=Watching(sampling.Decision.DROP)))
    llm_request("m", "p").end()

    operation = {"turntrace.type": "llm_request", "gen_ai.operation.name": "chat"}
    assert seen == [{**operation, "gen_ai.provider.name": "p", "gen_ai.request.model": "m"}]
