"""The turn that every benchmark measures: 12 spans."""

from turntrace import interaction
from turntrace_hooks import hook
from turntrace_llm import llm_request
from turntrace_subagent import subagent
from turntrace_tools import blocked_on_user, execution, tool


def request(n):
    with llm_request("gpt-4o", provider="openai") as call:
        call.set(input_tokens=1000 + n % 5000, output_tokens=80)


def turn(n):
    with interaction(session_id="session-1", prompt_id=f"prompt-{n}", agent="main"):
        request(n)
        with tool("bash", call_id=f"call-{n}-1"):
            with blocked_on_user() as wait:
                wait.set(decision="proceed_once", source="cli")
            with hook("PreToolUse", name="lint"):
                pass
            with execution():
                pass
            with hook("PostToolUse", name="format"):
                pass
        with tool("agent", call_id=f"call-{n}-2"), subagent("Explore", agent_id="agent-1"):
            request(n)
            with tool("read", call_id=f"call-{n}-3"), execution():
                pass
