import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import turntrace
from opentelemetry import context, trace
from turntrace import interaction
from turntrace_hooks import hook
from turntrace_llm import llm_request
from turntrace_subagent import subagent
from turntrace_tools import blocked_on_user, execution, tool


def use(name):
    tool(name).start().end()


def test_the_nested_blocks_of_a_turn_make_its_tree(traces):
    with interaction(session_id="s1"):
        with llm_request("m"):
            pass
        with tool("bash"):
            with blocked_on_user():
                pass
            with execution(), hook("PostToolUse"), llm_request("judge"):
                pass
        with tool("agent"), execution(), subagent("A"), hook("SubagentStart"):
            pass

    traces.assert_tree("""
        interaction
          llm_request m
          tool bash
            tool.blocked_on_user
            tool.execution
            hook PostToolUse
              llm_request judge
          tool agent
            tool.execution
            subagent A
              hook SubagentStart
    """)
    assert {span.attributes["session.id"] for span in traces.spans} == {"s1"}


def test_pool_jobs_stay_with_the_turn_that_submitted_them(traces):
    with ThreadPoolExecutor(2) as pool:
        for turn in "12":
            with interaction(agent=turn):
                for name in "abc":
                    pool.submit(use, name + turn).result()
        pool.submit(use, "nobody's").result()

    traces.assert_tree("""
        interaction 1
          tool a1
          tool b1
          tool c1
        interaction 2
          tool a2
          tool b2
          tool c2
        tool nobody's
    """)


def test_a_pool_thread_remembers_nothing_between_jobs(traces):
    seen = []
    with interaction(), ThreadPoolExecutor(1, initializer=lambda: seen.append(turntrace.current())) as pool:
        pool.submit(int).result()

    assert seen == [None]


def test_threads_can_be_declined(traces):
    traces.configure(threads=False)
    with interaction(), ThreadPoolExecutor(1) as pool:
        pool.submit(use, "a").result()

    assert traces.one("tool").parent is None


def test_a_bare_thread_keeps_its_parent_only_while_the_turn_is_open(traces):
    worked, turn_over = threading.Event(), threading.Event()

    def worker():
        use("during")
        worked.set()
        turn_over.wait()
        use("after")
        traces.provider.get_tracer("host").start_span("host after").end()

    with interaction():
        (thread := threading.Thread(target=worker)).start()
        worked.wait()
    turn_over.set()
    thread.join()

    traces.assert_tree("""
        interaction
          tool during
        tool after
        host after
    """)


def test_started_spans_are_siblings_and_never_current(traces):
    with interaction() as turn:
        a, b, c = (tool(name).start() for name in "abc")
        for span in (a, c, b):
            assert turntrace.current() is turn
            span.end()
        assert trace.get_current_span() is turn.otel

    assert traces.tree() == "interaction\n  tool a\n  tool b\n  tool c"


def test_callbacks_in_contexts_of_their_own_give_the_same_tree(traces, caplog):
    def callback(function, *args, **kwargs):
        return contextvars.Context().run(function, *args, **kwargs)

    turn = callback(interaction().start)
    call = callback(tool("bash", parent=turn).start)
    callback(callback(blocked_on_user(parent=call).start).end, decision="proceed_once")
    callback(callback(execution(parent=call).start).end)
    callback(call.end)
    callback(turn.end)

    traces.assert_tree(
        """
        interaction
          tool bash
            tool.blocked_on_user tool.name=bash decision=proceed_once
            tool.execution tool.name=bash
        """,
        "tool.name",
        "decision",
    )
    assert not caplog.records


def test_concurrent_turns_keep_their_sessions(traces):
    async def turn(session):
        async with interaction(session_id=session):
            for span in (llm_request(session), tool(session)):
                await asyncio.sleep(0)
                async with span:
                    await asyncio.sleep(0)

    async def main():
        await asyncio.gather(*(turn(f"s{n}") for n in range(50)))

    asyncio.run(main())

    assert len({(span.context.trace_id, span.attributes["session.id"]) for span in traces.spans}) == 50
    assert len({span.context.trace_id for span in traces.spans}) == 50
    assert all(span.attributes["gen_ai.tool.name"] == span.attributes["session.id"] for span in traces.find("tool"))


@pytest.mark.parametrize("in_threads", [False, True])
def test_concurrent_subagents_of_one_name_never_share_a_child(traces, in_threads):
    barrier = threading.Barrier(10)

    def work(n):
        with tool("read", call_id=n):
            barrier.wait()

    async def work_async(n):
        with tool("read", call_id=n):
            await asyncio.sleep(0)

    async def main():
        await asyncio.gather(*(subagent("A", agent_id=n).run(work_async, n) for n in "0123456789"))

    with interaction(), tool("agent"), ThreadPoolExecutor(10) as pool:
        if in_threads:
            list(pool.map(lambda n: subagent("A", agent_id=n).run(work, n), "0123456789"))
        else:
            asyncio.run(main())

    agents = {span.context.span_id: span.attributes["gen_ai.agent.id"] for span in traces.find("subagent")}
    reads = traces.find("tool")[1:]
    assert len(agents) == len(reads) == 10
    for read in reads:
        assert agents[read.parent.span_id] == read.attributes["gen_ai.tool.call.id"]
        assert agents[read.parent.span_id] == read.attributes["turntrace.subagent.id"]


def test_work_in_a_finished_tools_context_goes_to_the_turn(traces):
    with interaction():
        with tool("bash"), execution():
            callback = contextvars.copy_context()
        callback.run(lambda: llm_request("m").start().end())

    assert traces.one("llm_request").parent.span_id == traces.one("interaction").context.span_id


def test_late_work_stays_with_the_turn_that_caused_it_but_a_new_turn_does_not(traces):
    with interaction(session_id="old"), tool("bash"):
        late = contextvars.copy_context()
    late.run(use, "late")
    late.run(lambda: interaction().start().end())

    assert traces.tree("session.id").splitlines()[2:] == ["  tool late session.id=old", "interaction"]


@pytest.mark.parametrize("kind", ["fork", "background"])
def test_a_background_subagent_has_a_trace_of_its_own(traces, kind):
    async def main():
        steps = asyncio.Queue()

        async def work():
            while name := await steps.get():
                use(name)
                steps.task_done()

        with interaction(session_id="s", agent="1"), tool("agent"):
            task = asyncio.create_task(subagent("C", kind=kind).run(work))
        for turn in "23":
            with interaction(agent=turn):
                traces.advance(60)
                steps.put_nowait(f"during {turn}")
                await steps.join()
        steps.put_nowait(None)
        await task

    asyncio.run(main())

    traces.assert_tree("""
        interaction 1
          tool agent
        subagent C (linked)
          tool during 2
          tool during 3
        interaction 2
        interaction 3
    """)
    first, invoker, agent = traces.spans[:3]
    assert first.end_time == first.start_time
    assert len({span.context.trace_id for span in traces.spans}) == 4
    assert agent.links[0].context.span_id == invoker.context.span_id
    assert dict(agent.links[0].attributes) == {"turntrace.link.kind": "invoker"}
    assert agent.attributes["session.id"] == "s"
    assert agent.attributes["turntrace.invoker.trace_id"] == f"{invoker.context.trace_id:032x}"
    assert agent.attributes["turntrace.invoker.span_id"] == f"{invoker.context.span_id:016x}"
    assert invoker.attributes["turntrace.spawned.trace_ids"] == (f"{agent.context.trace_id:032x}",)


@pytest.mark.parametrize("ending", ["succeeds", "fails", "never ends", "leaves a generator open"])
def test_the_hosts_context_is_what_it_was(traces, ending):
    def generator():
        with tool("open"):
            yield

    with traces.provider.get_tracer("host").start_as_current_span("request") as request:
        before = context.get_current()
        if ending == "never ends":
            with interaction().activate():
                use("a")
        else:
            try:
                with interaction():
                    if ending == "fails":
                        raise KeyError
                    if ending == "leaves a generator open":
                        next(left := generator())
            except KeyError:
                pass
        if ending == "leaves a generator open":
            with interaction() as second:
                left.close()
                assert turntrace.current() is second
        assert context.get_current() is before

    assert {span.context.trace_id for span in traces.spans} == {request.context.trace_id}


def test_a_hosts_span_stands_between_ours_only_when_opened_directly_inside_the_parent(traces):
    host = traces.provider.get_tracer("host").start_as_current_span
    with interaction(), host("step"), tool("bash"), execution(), host("inner"):
        hook("Post").start().end()
        with llm_request("m"), host("POST"):
            use("not under a leaf")
        use("nested")

    traces.assert_tree("""
        interaction
          step
            tool bash
              tool.execution
                inner
                  llm_request m
                    POST
                  tool nested
                tool not under a leaf
              hook Post
    """)


def test_a_hosts_span_that_has_ended_is_skipped(traces):
    with interaction():
        with traces.provider.get_tracer("host").start_as_current_span("step"):
            late = contextvars.copy_context()
        late.run(use, "late")

    assert traces.tree() == "interaction\n  step\n  tool late"


def test_a_turn_inside_a_live_turn_is_a_linked_trace_in_the_same_session(traces):
    with interaction(session_id="s", agent="outer"):
        with tool("t"), interaction(agent="inner"):
            pass
        with subagent("A"), tool("u"), interaction(agent="the subagent's"):
            pass

    traces.assert_tree("""
        interaction outer
          tool t
          subagent A
            tool u
            interaction the subagent's
        interaction inner (linked)
    """)
    assert {span.attributes["gen_ai.conversation.id"] for span in traces.find("interaction")} == {"s"}


def test_a_given_parent_wins_over_the_context(traces):
    other = interaction(agent="other").start()
    with interaction(agent="here"), tool("t", parent=other) as call, hook("Pre"):
        assert call.parent is other
    other.end()

    assert traces.tree() == "interaction other\n  tool t\n    hook Pre\ninteraction here"


def test_depth_is_worked_out_across_linked_traces_and_warned_of_once(traces, caplog):
    def nest(depth):
        if depth < 7:
            with tool("agent"):
                subagent("A", kind="fork" if depth % 2 else "foreground", agent_id=f"a{depth}").run(nest, depth + 1)

    with interaction():
        nest(0)

    found = [span.attributes for span in traces.find("subagent")]
    assert [agent["turntrace.subagent.depth"] for agent in found] == list(range(7))
    assert [agent.get("turntrace.subagent.parent_agent_id") for agent in found] == [None, *(f"a{n}" for n in range(6))]
    assert len(caplog.messages) == 1
    assert "depth 5" in caplog.text


def test_a_carrier_finds_the_live_span_again_in_a_queues_worker(traces):
    with interaction(session_id="s"):
        with tool("enqueue"):
            job = turntrace.carrier()

            def worker():
                with turntrace.attach(job):
                    hook("Pre").start().end()
                    llm_request("m").start().end(input_tokens=5, output_tokens=1)

            contextvars.Context().run(worker)
        contextvars.Context().run(worker)

    traces.assert_tree(
        """
        interaction turntrace.usage.input_tokens=10
          tool enqueue
            hook Pre
            llm_request m
          hook Pre
          llm_request m
        """,
        "turntrace.usage.input_tokens",
    )


@pytest.mark.parametrize("junk", [None, {}, "text", {"traceparent": 5}, {"traceparent": "00-x", "baggage": "=;"}])
def test_a_carrier_without_a_span_changes_nothing(traces, junk):
    with interaction() as turn, turntrace.attach(junk):
        assert turntrace.current() is turn


def test_a_subprocess_keeps_the_parent_the_session_and_the_depth(traces, python):
    with interaction(session_id="s 1,é"), subagent("A", agent_id="a"), hook("Pre") as parent:
        env = turntrace.child_env({})
    done = python(
        """
        import turntrace
        from opentelemetry.sdk.trace import TracerProvider
        from turntrace_subagent import subagent

        turntrace.configure(tracer_provider=TracerProvider())
        with subagent("B") as agent:
            found = agent.attributes
            print(agent.otel.parent.span_id, found["session.id"], sep="|", end="|")
            print(found["turntrace.subagent.depth"], found["turntrace.subagent.parent_agent_id"], sep="|")
        """,
        env=env,
    )

    assert done.stdout.strip() == f"{parent.otel.context.span_id}|s 1,é|1|a"


def test_a_span_that_ends_while_one_inside_it_runs_adopts_no_more(traces):
    with interaction(), tool("bash") as call, execution():
        call.end()
        hook("Post").end()

    assert traces.tree() == "interaction\n  tool bash\n    tool.execution\n  hook Post"


def test_a_hosts_span_of_another_trace_does_not_take_ours_out_of_the_turn(traces):
    with interaction(), traces.provider.get_tracer("host").start_as_current_span("job", context.Context()):
        use("t")

    assert traces.tree() == "interaction\n  tool t\njob"


def test_a_turn_that_follows_from_an_ended_one_goes_under_the_hosts_live_span(traces):
    with traces.provider.get_tracer("host").start_as_current_span("request"):
        with interaction(agent="1"), tool("t"):
            late = contextvars.copy_context()
        late.run(lambda: interaction(agent="2").end())

    assert traces.tree() == "request\n  interaction 1\n    tool t\n  interaction 2"


def test_a_subagents_hook_knows_nothing_of_the_tool_that_launched_it(traces):
    with tool("agent"), subagent("A"):
        hook("SubagentStart").end(blocking=True)

    assert traces.tree("tool.name") == "tool agent\n  subagent A\n    hook SubagentStart"
