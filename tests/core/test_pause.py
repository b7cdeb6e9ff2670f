import base64
import zlib

import pytest
import turntrace
from turntrace import interaction
from turntrace_llm import llm_request
from turntrace_subagent import subagent
from turntrace_tools import blocked_on_user, execution, tool

# Written by the first release. Users have stored its like, so it must open for ever.
VERSION_1 = (
    "tt1.eJyFksFugzAMht_F5wiROAlrb3sOVFUOOC0qg4mE09R3n9vSrpuohi_JH_v7Y5MavK0i-0YHfHPaEXrnysobIyuDrBEUxLjR6NiUGyZLSK"
    "BQAShdlX8_VdfQDZknanI3DqBKiZX6tdIvoAMPGbbwQZ2UQuKUBLLvWtESnCVjkYof6bxTNeRx7O9epdbWITm0sY1t9cproA8Wxs1SQUN9fzNq"
    "9BW7kNMclhQtAYiubV3FIQTvsHrZyUJ_F_K1_IaWdDh1w2UZx4kP0zjLRkGYu15SBthG6hOvNKogz9OQZaxc3K9UPJgrZ48LXGGLum_5Mx9hK2"
    "N6SAvkaYxGAixSSdqjtX5jYmP-aTRQOv6eonme4gVchH5sTtzu5Y_OiafLI5Jn5L2Nlh1ZrXVjMbwwusN2u28hw8WX"
)


def pause(**content):
    with interaction(session_id="s", agent="main") as turn, tool("agent", call_id="c1"), subagent("A", agent_id="a"):
        llm_request("m").end(input_tokens=10, output_tokens=1)
        with tool("bash", call_id="c2", **content), blocked_on_user():
            return turn.suspend()


def test_a_resumed_turn_continues_all_that_was_open(traces):
    token = pause()
    traces.advance(7200)

    with turntrace.resume(token) as turn:
        outer, agent, call, wait = turn.open_spans
        traces.advance(1)
        wait.end(decision="proceed_once")
        execution(parent=call).end()
        call.end()
        subagent("B", parent=agent).end()
        llm_request("m", parent=agent).end(input_tokens=5, output_tokens=1)
        agent.end(), outer.end()

    traces.assert_tree(
        """
        interaction main [paused] turntrace.usage.input_tokens=10
          tool agent [paused]
            subagent A [paused] turntrace.usage.input_tokens=10 turntrace.subagent.depth=0
              llm_request m
              tool bash [paused]
                tool.blocked_on_user [paused] tool.name=bash
          interaction main (continued) turntrace.usage.input_tokens=5
            tool (continued)
              subagent A (continued) turntrace.usage.input_tokens=5
                tool (continued)
                  tool.blocked_on_user (continued) tool.name=bash decision=proceed_once
                  tool.execution tool.name=bash
                subagent B turntrace.subagent.depth=1
                llm_request m
        """,
        *("turntrace.usage.input_tokens", "turntrace.subagent.depth", "tool.name", "decision"),
    )
    paused, continued = traces.find("tool.blocked_on_user")
    assert call.fields == {"name": "bash", "call_id": "c2"}
    assert continued.attributes["turntrace.resumes"] == f"{paused.context.span_id:016x}"
    assert (continued.start_time, continued.end_time) == (paused.end_time, paused.end_time + 7201 * 10**9)
    assert {span.attributes["session.id"] for span in traces.spans} == {"s"}


def test_a_subagent_resumed_inside_its_live_turn_counts_towards_it(traces):
    with interaction(), tool("agent"), turntrace.resume(subagent("A").suspend()):
        llm_request("m").end(input_tokens=5)

    assert traces.one("interaction").attributes["turntrace.usage.input_tokens"] == 5


def test_a_subagent_that_is_off_resumes_in_the_trace_that_it_paused_in(traces):
    traces.configure(phase=2)
    with interaction(), tool("agent"), subagent("A") as agent, tool("bash"):
        token = agent.suspend()
    with turntrace.resume(token) as agent:
        agent.open_spans[0].end()
        llm_request("m").end()

    traces.assert_tree("""
        interaction
          tool agent
            tool bash [paused]
            tool (continued)
            llm_request m
    """)


def test_a_turn_can_pause_again(traces):
    turntrace.resume(turntrace.resume(interaction().suspend()).suspend()).end()

    assert traces.tree() == "interaction [paused]\n  interaction (continued) [paused]\n    interaction (continued)"


def test_a_pause_leaves_other_turns_and_background_work_alone(traces):
    other = interaction().start()
    with interaction() as turn:
        background = subagent("C", kind="background").start()
        turn.suspend()

    assert (other.outcome, background.outcome) == (None, None)


def test_a_token_is_short_and_holds_no_content(traces):
    traces.configure(capture_content=True)
    token = pause(arguments="rm secret")

    assert len(token) < 600
    assert b"secret" not in zlib.decompress(base64.urlsafe_b64decode(token[4:] + "=="))


def test_types_that_are_off_are_still_listed_so_that_the_same_code_runs_in_every_phase(traces):
    traces.configure(phase=1)
    turn = turntrace.resume(pause())

    assert [span.on for span in turn.open_spans] == [True, False, True, False]


def test_a_token_of_the_first_release_opens_in_another_process(python):
    done = python(f"""
        import turntrace
        from opentelemetry.sdk.trace import TracerProvider

        turntrace.configure(tracer_provider=TracerProvider())
        turn = turntrace.resume({VERSION_1!r})
        print(turn.otel.parent.span_id == int(turn.resumes, 16), *(span.type.name for span in turn.open_spans))
        print(turn.open_spans[2].attributes["session.id"], turn.open_spans[2].fields, turn.otel.start_time)
    """)

    assert done.stdout.splitlines() == [
        "True tool subagent tool tool.blocked_on_user",
        "s {'name': 'bash', 'call_id': 'c2'} 1700000000000000000",
    ]


@pytest.mark.parametrize("spoil", [lambda t: "", lambda t: None, lambda t: t[:-9], lambda t: "tt2" + t[3:], str.lower])
def test_a_token_that_cannot_be_read_gives_a_fresh_turn_and_a_warning(traces, caplog, spoil):
    turn = turntrace.resume(spoil(pause()))

    assert (turn.on, turn.resumes, list(turn.open_spans), turn.otel.parent) == (True, None, [], None)
    assert "could not be read" in caplog.text


def test_a_pause_leaves_alone_a_subagent_that_has_outlived_its_tool(traces):
    with interaction() as turn:
        with tool("launch"):
            agent = subagent("A").start()
        inside = tool("t", parent=agent).start()
        token = turn.suspend()

    assert (agent.outcome, inside.outcome, list(turntrace.resume(token).open_spans)) == (None, None, [])
