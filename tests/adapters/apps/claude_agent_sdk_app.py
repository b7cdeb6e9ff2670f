"""Runs each scenario that is named on the command line, and prints the kinds of message that the app got."""

import asyncio
import json
import sys

import claude_agent_sdk as sdk
from opentelemetry import trace

begun = asyncio.Event()


@sdk.tool("work", "Work.", {})
async def work(arguments):
    with trace.get_tracer("app").start_as_current_span("query"):
        await asyncio.sleep(0.1)
    return {"content": [{"type": "text", "text": "a secret result"}]}


@sdk.tool("broken", "Fail.", {})
async def broken(arguments):
    return {"content": [{"type": "text", "text": "a secret failure"}], "is_error": True}


@sdk.tool("hang", "Never return.", {})
async def hang(arguments):
    begun.set()
    await asyncio.sleep(60)


async def ask_person(name, arguments, context):
    await asyncio.sleep(0.3)
    return sdk.PermissionResultDeny(message="No.") if "refused" in arguments["command"] else sdk.PermissionResultAllow()


async def guard(given, call_id, context):
    await asyncio.sleep(0.2)
    if "blocked" in given["tool_input"]["command"]:
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny"}}
    return {}


def command(line):
    return [{"hooks": [{"type": "command", "command": line}]}]


SETTINGS = {
    "hooks": {
        "SessionStart": command("true"),
        "PreToolUse": command("sleep 0.3; ! grep -q forbidden || exit 2"),
        "PostToolUse": command("sleep 0.2"),
        "Stop": command("sleep 0.2"),
    }
}


def options(scenario):
    return sdk.ClaudeAgentOptions(
        model="claude-sonnet-4-6",
        tools=["Bash", "Agent"],
        mcp_servers={"app": sdk.create_sdk_mcp_server("app", tools=[work, broken, hang])},
        allowed_tools=["mcp__app__work", "mcp__app__broken", "mcp__app__hang"],
        permission_mode="default",
        can_use_tool=ask_person,
        hooks={"PreToolUse": [sdk.HookMatcher("Bash", [guard])]},
        agents={"helper": sdk.AgentDefinition(description="Helps.", prompt="Help.")},
        include_partial_messages=scenario == "partial",
        settings=json.dumps(SETTINGS) if scenario == "commands" else None,
        extra_args={"no-session-persistence": None} if scenario == "unrecorded" else {},
    )


async def interrupt(client):
    await begun.wait()
    await client.interrupt()


async def run(scenario):
    prompt = f"scenario {scenario}"
    if scenario not in ("twice", "interrupt", "error"):
        return [message async for message in sdk.query(prompt=prompt, options=options(scenario))]
    async with sdk.ClaudeSDKClient(options(scenario)) as client, asyncio.TaskGroup() as tasks:
        if scenario == "interrupt":
            tasks.create_task(interrupt(client))
        received = []
        for _ in range(2 if scenario == "twice" else 1):
            await client.query(prompt)
            received += [message async for message in client.receive_response()]
        return received


async def main():
    for scenario in sys.argv[1:]:
        received = await run(scenario)
        kinds = [getattr(message, "subtype", None) or type(message).__name__ for message in received]
        print(json.dumps({"scenario": scenario, "session": received[-1].session_id, "kinds": kinds}))


asyncio.run(main())
