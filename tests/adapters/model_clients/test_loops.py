"""A loop on a model client is a turn."""

import asyncio
import contextvars
import os
import threading

import anthropic
import openai
import pytest
import turntrace
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from opentelemetry import trace
from turntrace_adapterkit import _steps, loops
from turntrace_adapterkit.loops import ToolRef
from turntrace_llm import llm_request
from turntrace_tools import tool

from examples.scripted_model import Call, Reply
from tests.adapters.model_clients.apis import (
    Api,
    answering,
    as_shown,
    done,
    httpx,
    inside,
    outcome,
    run,
    seconds,
    shape,
)
from tests.analysis.written import census


class Conversation:
    """A loop as people write it by hand, in any of the three APIs."""

    def __init__(self, api, prompt="use a tool"):
        self.api, self.history, self.ids = api, [{"role": "user", "content": prompt}], []

    async def ask(self, stream=False):
        if stream:
            final = {"chat.completions": "completion", "responses": "response"}.get(self.api.name, "message")
            manager = self.api.resource.stream(**self.api.arguments(self.history, stream="helper"))
            answer = await inside(manager, lambda events: done(getattr(events, f"get_final_{final}")()))
        else:
            answer = await self.api.create(self.history)
        if self.api.name == "responses":
            self.history += answer.output
            self.ids = [item.call_id for item in answer.output if item.type == "function_call"]
        elif self.api.name == "messages":
            self.history.append({"role": "assistant", "content": answer.content})
            self.ids = [block.id for block in answer.content if block.type == "tool_use"]
        else:
            self.history.append(answer.choices[0].message)
            self.ids = [call.id for call in answer.choices[0].message.tool_calls or ()]
        return self

    def answer(self, **more):
        for call_id in self.ids:
            if self.api.name == "responses":
                self.history.append({"type": "function_call_output", "call_id": call_id, "output": "secret"})
            elif self.api.name == "messages":
                result = {"type": "tool_result", "tool_use_id": call_id, "content": "secret", **more}
                self.history.append({"role": "user", "content": [result]})
            else:
                self.history.append({"role": "tool", "tool_call_id": call_id, "content": "secret"})
        return self


@pytest.fixture
def chat(server):
    return Api(server, "chat.completions")


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_an_answer_and_the_request_with_its_results_are_one_turn(traces, api, stream):
    talk = await Conversation(api).ask(stream)
    (call_id,) = talk.ids
    traces.advance(3)
    await talk.answer().ask(stream)

    turn, bash = traces.one("interaction"), traces.one("tool")
    assert shape(traces) == [["model", "bash", "model"]]
    assert (seconds(bash), bash.attributes["gen_ai.tool.call.id"]) == (pytest.approx(3, abs=0.01), call_id)
    assert turn.attributes["turntrace.inferred"] is bash.attributes["turntrace.inferred"] is True
    assert (outcome(turn), turn.attributes["turntrace.usage.input_tokens"]) == ("completed", 200)
    assert not any("secret" in span.to_json() for span in traces.spans)


@run
async def test_old_results_in_the_history_do_not_join_the_next_turn_to_the_last(traces, api):
    talk = await Conversation(api).ask()
    await talk.answer().ask()
    talk.history.append({"role": "user", "content": "use a tool"})
    await talk.ask()
    await talk.answer().ask()

    assert shape(traces) == [["model", "bash", "model"]] * 2


@run
async def test_results_that_a_new_prompt_follows_are_not_the_same_turn(traces, api):
    talk = (await Conversation(api).ask()).answer()
    talk.history.append({"role": "user", "content": "hi"})
    await talk.ask()
    turntrace.shutdown()

    assert shape(traces) == [["model"], ["model"]]


@run
async def test_a_call_that_asks_for_no_tool_is_a_turn_of_its_own(traces, api):
    await api.create()

    assert traces.tree() == f"interaction\n  llm_request {api.model}"


@pytest.mark.parametrize("how", ["shutdown", "sweep", "too many"])
@run
async def test_an_answer_whose_tools_are_never_answered_ends_its_turn(traces, chat, how, monkeypatch):
    await Conversation(chat).ask()
    traces.advance(4000 if how == "sweep" else 5)
    if how == "too many":
        monkeypatch.setattr(_steps, "MAX_WAITING", 1)
        await Conversation(chat).ask()
    elif how == "shutdown":
        turntrace.shutdown()

    turn = traces.one("interaction")
    assert (outcome(turn), turn.end_time) == ("completed", traces.find("llm_request")[0].end_time)
    assert "turntrace.span.ttl_expired" not in turn.attributes
    assert not traces.find("tool")


@run
async def test_inside_the_apps_own_turn_the_tools_are_inferred(traces, api):
    with turntrace.interaction():
        await (await Conversation(api).ask()).answer().ask()

    assert shape(traces) == [["model", "bash", "model"]]
    assert "turntrace.inferred" not in traces.one("interaction").attributes


@run
async def test_tools_are_inferred_between_requests_that_the_app_opens_itself(traces, chat):
    talk = Conversation(chat)
    with turntrace.interaction():
        for _ in range(2):
            with llm_request("mine"):
                traces.advance(1)
                await talk.answer().ask()
            traces.advance(3)

    assert shape(traces) == [["model", "model", "bash"]]
    assert seconds(traces.one("tool")) == 3


@pytest.mark.parametrize("in_turn", [False, True])
@pytest.mark.parametrize("known_by", ["id", "name"])
@run
async def test_a_real_tool_span_takes_the_place_of_the_inferred_one(traces, server, chat, in_turn, known_by):
    server.script["two tools"] = [Reply(calls=[Call("bash"), Call("grep")]), Reply("Done.")]

    async def loop():
        talk = await Conversation(chat, "two tools").ask()
        with tool("search", talk.ids[1]) if known_by == "id" else tool("grep"):
            traces.advance(1)
        await talk.answer().ask()

    await (turntrace.interaction().run(loop) if in_turn else loop())

    inferred = {
        span.attributes["gen_ai.tool.name"]: "turntrace.inferred" in span.attributes for span in traces.find("tool")
    }
    assert inferred == {"bash": True, "search" if known_by == "id" else "grep": False}
    assert [len(turn) for turn in shape(traces)] == [4]


@run
async def test_a_result_that_is_marked_as_an_error_fails_its_tool(traces, server):
    await (await Conversation(Api(server, "messages")).ask()).answer(is_error=True).ask()

    assert (outcome(traces.one("tool")), outcome(traces.one("interaction"))) == ("failed", "completed")


@run
async def test_results_that_are_sent_again_after_a_failure_stay_in_their_turn(traces, server, chat):
    server.script["retried"] = [Reply(calls=[Call("bash")]), Reply(failures=[400])]
    talk = (await Conversation(chat, "retried").ask()).answer()
    with pytest.raises(openai.BadRequestError):
        await talk.ask()
    server.script["retried"][1] = Reply("Done.")
    await talk.ask()

    assert shape(traces) == [["model", "bash", "model", "model"]]
    assert outcome(traces.one("interaction")) == "completed"


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_the_apps_own_retries_of_a_first_request_stay_in_its_turn(traces, server, api, stream):
    server.script["refused"] = [Reply(failures=[400])]
    for _ in range(2):
        with pytest.raises(api.library.BadRequestError):
            await Conversation(api, "refused").ask(stream)
        assert outcome(traces.find("interaction")[-1]) == "failed"  # written at once: no retry may come
        traces.advance(1)
    server.script["refused"] = server.script["use a tool"]
    await (await Conversation(api, "refused").ask(stream)).answer().ask(stream)

    (turn,) = as_shown(traces)
    assert census(turn) == {"interaction": 1, "llm_request": 4, "tool": 1}
    assert (turn["outcome"], turn["usage"]["input_tokens"]) == ("completed", 200)


@pytest.mark.parametrize("difference", ["prompt", "context", "span around", "time"])
def test_a_request_after_a_failure_that_may_be_someone_elses_is_another_turn(traces, chat, difference):
    def ask(prompt="not in the script"):
        with pytest.raises(openai.BadRequestError):
            chat.resource.create(**chat.arguments(prompt))

    ask()
    if difference == "prompt":
        ask("nor is this")
    elif difference == "context":
        contextvars.Context().run(ask)
    elif difference == "span around":
        traces.provider.get_tracer("app").start_as_current_span("handler")(ask)()
    else:
        traces.advance(4000)
        ask()

    assert len({span.context.trace_id for span in traces.find("llm_request")}) == 2


def test_a_paused_answer_that_is_resumed_by_hand_is_one_turn(traces, server):
    api = answering(server, "messages", lambda body: body.replace(b"end_turn", reasons.pop()))
    reasons, history = [b"end_turn", b"end_turn", b"pause_turn"], [{"role": "user", "content": "hi"}]
    paused = api.resource.create(**api.arguments(history))
    api.resource.create(**api.arguments([*history, {"role": "assistant", "content": paused.content}]))
    api.resource.create(**api.arguments(history))

    assert sorted(turn["usage"]["input_tokens"] for turn in as_shown(traces)) == [1000, 2000]


def embed():
    answer = {"data": [{"embedding": [1.0]}], "usage": {"prompt_tokens": 7}}
    transport = httpx.MockTransport(lambda request: httpx.Response(200, json=answer))
    client = openai.OpenAI(
        api_key="unused", base_url="http://127.0.0.1:9", http_client=httpx.Client(transport=transport)
    )
    client.embeddings.create(model="text-embedding-3-small", input="hi")


@run
async def test_an_embedding_between_an_answer_and_its_results_is_in_their_turn(traces, api):
    talk = await Conversation(api).ask()
    embed()
    await talk.answer().ask()
    embed()

    during, after = [span for span in traces.spans if span.attributes.get("gen_ai.operation.name") == "embeddings"]
    assert (during.parent.span_id, after.parent) == (traces.one("interaction").context.span_id, None)
    assert during.attributes["turntrace.inferred"] is True
    assert traces.one("interaction").attributes["turntrace.usage.input_tokens"] == 207


@pytest.mark.parametrize("why", ["forced", "context", "span around"])
@run
async def test_an_embedding_that_no_tool_can_be_said_to_have_made_stays_outside(traces, chat, why):
    forced = {"tool_choice": {"type": "function", "function": {"name": "bash"}}} if why == "forced" else {}
    await chat.create("use a tool", **forced)
    if why == "span around":
        traces.provider.get_tracer("app").start_as_current_span("handler")(embed)()
    else:
        embed() if forced else contextvars.Context().run(embed)

    assert len({span.context.trace_id for span in traces.find("llm_request")}) == 2


@pytest.mark.parametrize("step", [0, 1])
@run
async def test_a_turn_whose_last_call_fails_has_failed(traces, server, chat, step):
    server.script["fails"] = [Reply(calls=[Call("bash")])] * step + [Reply(failures=[400])]
    talk = Conversation(chat, "fails")
    with pytest.raises(openai.BadRequestError):
        await (await talk.ask()).answer().ask()
    turntrace.shutdown()

    assert outcome(traces.one("interaction")) == "failed"


def test_tools_that_run_before_the_stream_is_closed_are_not_the_models_time(traces, chat):
    history = [{"role": "user", "content": "use a tool"}]
    with chat.resource.create(**chat.arguments(history, stream=True)) as stream:
        calls = []
        for chunk in stream:
            calls += [call for call in chunk.choices[0].delta.tool_calls or () if call.id]
            if chunk.choices[0].finish_reason:
                break
        traces.advance(3)
    history += [{"role": "assistant"}, {"role": "tool", "tool_call_id": calls[0].id, "content": ""}]
    chat.resource.create(**chat.arguments(history))

    assert [round(seconds(span)) for span in traces.spans] == [3, 0, 3, 0]


def test_a_whole_answer_whose_stream_is_still_open_at_exit_has_completed(traces, chat):
    stream = chat.resource.create(**chat.arguments(stream=True))
    while not next(stream).choices[0].finish_reason:
        pass
    turntrace.shutdown()

    assert [outcome(span) for span in traces.spans] == ["completed"] * 2


@run
async def test_the_time_that_it_takes_to_end_a_request_is_not_the_tools(traces, chat):
    class Slow:
        @turntrace.hookimpl
        def turntrace_span_end(self, span):
            traces.now += 10**9 * (span.type.name == "llm_request")

    traces.configure(plugins=[Slow()])
    talk = await Conversation(chat).ask()
    traces.advance(3)
    await talk.answer().ask()

    assert seconds(traces.one("tool")) == 3


@run
async def test_many_loops_at_once_are_each_their_own_turn(traces, server):
    names = [f"tool{number}" for number in range(8)]
    server.script.update({name: [Reply(calls=[Call(name)])] * 2 + [Reply("Done.")] for name in names})

    async def loop(api, name):
        talk = await Conversation(api, name).ask()
        while talk.ids:
            await talk.answer().ask()

    blocking, concurrent = Api(server, "messages"), Api(server, "responses", is_async=True)
    threads = [threading.Thread(target=asyncio.run, args=[loop(blocking, name)]) for name in names[:4]]
    for thread in threads:
        thread.start()
    await asyncio.gather(*(loop(concurrent, name) for name in names[4:]))
    for thread in threads:
        thread.join()

    assert shape(traces) == [["model", name, "model", name, "model"] for name in names]


def call_model(user, results=(), calls=()):
    step = loops.begin(results)
    request = step.start(llm_request(user, parent=step.parent))
    step.answered(calls)
    request.end()
    step.end()


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from([None, "call_0", "call_1"]), st.sampled_from("xy"))))
def test_whatever_ids_and_names_repeat_no_turn_mixes_two_users(traces, moves):
    traces.configure(ttl_seconds=100)
    seen, waiting = len(traces.find("llm_request")), {}
    for user, call_id, name in moves:
        calls = [] if user in waiting and name == "y" else [ToolRef(call_id, name)]
        call_model(user, waiting.pop(user, ()), calls)
        if calls:
            waiting[user] = calls
    traces.advance(200)

    users = {}
    for span in traces.find("llm_request")[seen:]:
        users.setdefault(span.context.trace_id, set()).add(span.attributes["gen_ai.request.model"])
    assert all(len(each) == 1 for each in users.values())
    assert {outcome(turn) for turn in traces.find("interaction")} <= {"completed"}


def test_when_two_turns_match_nothing_is_inferred_and_later_turns_are_not_harmed(traces):
    same = [ToolRef("call_0", "bash")]
    for user in "ab":
        call_model(user, calls=same)
    for user in "ab":
        call_model(user, results=same)
    call_model("c", calls=same)
    call_model("c", results=same)

    assert shape(traces) == [["model"]] * 4 + [["model", "bash", "model"]]


@pytest.mark.parametrize(("asked", "answered"), [(None, None), (None, "made-up"), ("given", None)])
def test_without_ids_on_both_sides_names_decide(traces, asked, answered):
    call_model("a", calls=[ToolRef(asked and f"{asked}{name}", name) for name in "xy"])
    call_model("a", results=[ToolRef(answered and f"{answered}{name}", name) for name in "yx"])

    assert shape(traces) == [["model", "x", "y", "model"]]


def test_results_do_not_match_the_calls_of_another_of_the_apps_turns(traces):
    with turntrace.interaction():
        call_model("a", calls=[ToolRef("1", "bash")])
    with turntrace.interaction():
        call_model("b", results=[ToolRef("1", "bash")])

    assert shape(traces) == [["model"], ["model"]]


@run
async def test_another_librarys_span_around_a_call_is_marked_and_does_not_hold_the_turn(traces, chat):
    tracer, talk = traces.provider.get_tracer("other"), Conversation(chat)
    with tracer.start_as_current_span("handler") as handler:
        for _ in range(2):
            with tracer.start_as_current_span("chat", attributes={"gen_ai.operation.name": "chat"}) as other:
                await talk.answer().ask()
                assert trace.get_current_span() is other

    assert traces.one("interaction").parent.span_id == handler.context.span_id
    marks = [span.attributes["turntrace.same_call_as"] for span in traces.spans if span.name == "chat"]
    assert marks == [f"{span.context.span_id:016x}" for span in traces.find("llm_request")]


@pytest.mark.parametrize("stream", [False, True])
def test_anthropics_tool_runner_is_a_turn_with_its_tools(traces, server, stream):
    @anthropic.beta_tool
    def bash(command: str) -> str:
        """Run a command."""
        traces.advance(2)
        return "a b c"

    server.script[""] = [Reply("Done.")]  # the server keeps the thread, so the second request has only the results
    api = Api(server, "beta.messages", open_telemetry=False)
    api.resource.tool_runner(**api.arguments("use a tool"), tools=[bash], stream=stream).until_done()

    assert shape(traces) == [["model", "bash", "model"]]
    assert round(seconds(traces.one("tool"))) == 2


@run
async def test_loops_can_be_switched_off(traces, chat):
    traces.configure(disable=["loops"])
    await (await Conversation(chat).ask()).answer().ask()

    assert traces.tree() == "llm_request gpt-4o\nllm_request gpt-4o"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_does_not_go_on_with_its_parents_turn(python):
    python("""
        import os, turntrace
        from turntrace_adapterkit import loops
        from turntrace_llm import llm_request

        turntrace.configure()
        calls = [loops.ToolRef("call_0", "bash")]
        asking = loops.begin(())
        request = asking.start(llm_request("m", parent=asking.parent))
        asking.answered(calls)
        request.end()
        if not os.fork():
            os._exit(loops.begin(calls).parent is asking.parent)
        assert os.wait()[1] == 0 and loops.begin(calls).parent is asking.parent
    """)
