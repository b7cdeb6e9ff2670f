"""A tool call across MCP, with a real server in a process of its own. These pass on both versions of the library."""

import pytest

from examples.scripted_model import Call, Reply, ScriptedModel
from tests.run.project import spans_of

pytest.importorskip("mcp")

SERVER = """
    import time, turntrace
    from turntrace_llm import llm_request
    try:
        from mcp.server.mcpserver import MCPServer
    except ImportError:
        from mcp.server.fastmcp import FastMCP as MCPServer

    {setup}
    server = MCPServer("weather")

    @server.tool()
    async def forecast(city: str) -> str:
        with llm_request(city) as request:
            request.set(input_tokens=len(city), output_tokens=1)
            time.sleep(0.05)
        return "a secret monsoon"

    server.run()
    """
CLIENT = """
    import asyncio, sys, turntrace
    from mcp import ClientSession, StdioServerParameters, stdio_client
    from turntrace_tools import execution, tool

    {setup}
    async def turn(session, city):
        with turntrace.interaction(session_id=city), tool("forecast"), execution():
            print((await session.call_tool("forecast", dict(city=city))).content[0].text)

    async def main():
        server = StdioServerParameters(command=sys.executable, args=[sys.argv[1]], cwd="elsewhere")
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            await asyncio.gather(turn(session, "Oslo"), turn(session, "Zanzibar"))

    asyncio.run(main())
    """


@pytest.mark.parametrize("setup", ["", "turntrace.configure()"], ids=["under run", "configured"])
def test_a_servers_work_stands_under_the_call_that_asked_for_it_and_the_call_counts_once(project, setup):
    project.write("elsewhere/server.py", SERVER.format(setup=setup))
    start = project.python if setup else project.run
    result = start(project.write("client.py", CLIENT.format(setup=setup)), "server.py")
    assert result.stdout == "a secret monsoon\n" * 2, result.stderr

    turns = project.turns()
    assert sorted(turn["session_id"] for turn in turns) == ["Oslo", "Zanzibar"]
    for turn in turns:
        (tool,) = [span for span in spans_of(turn) if span["type"] == "tool"]
        (request,) = [span for span in spans_of(tool) if span["type"] == "llm_request"]
        assert request["name"] == turn["session_id"] and turn["usage"]["input_tokens"] == len(turn["session_id"])
    assert not any("monsoon" in file.read_text() for file in project.path.glob(".turntrace/*"))


LOOP = """
    import asyncio, contextlib, json, sys, openai
    from mcp import ClientSession, StdioServerParameters, stdio_client
    from opentelemetry import trace

    async def loop(session):
        client, messages = openai.AsyncOpenAI(), [dict(role="user", content="Weather?")]
        while True:
            message = (await client.chat.completions.create(model="gpt-4o", messages=messages)).choices[0].message
            if not message.tool_calls:
                return
            messages.append(message)
            for call in message.tool_calls:
                result = await session.call_tool(call.function.name, json.loads(call.function.arguments))
                messages.append(dict(role="tool", tool_call_id=call.id, content=result.content[0].text))

    async def main():
        server = StdioServerParameters(command=sys.executable, args=["server.py"])
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            with {around}:
                await loop(session)

    asyncio.run(main())
    """


@pytest.mark.parametrize(
    "around",
    ["contextlib.nullcontext()", "trace.get_tracer('web').start_as_current_span('GET /')"],
    ids=["alone", "in a request"],
)
def test_a_loop_written_by_hand_is_one_turn_with_its_mcp_calls(project, around):
    project.write("server.py", SERVER.format(setup=""))
    replies = [Reply(calls=[Call("forecast", city="Oslo")]), Reply(calls=[Call("missing")]), Reply("Wet.")]
    with ScriptedModel({"Weather?": replies}) as model:
        script = project.write("loop.py", LOOP.format(around=around))
        result = project.run(script, OPENAI_BASE_URL=model.url, OPENAI_API_KEY="unused")
    assert result.returncode == 0, result.stderr

    (turn,) = project.turns()
    tools = [span for span in spans_of(turn) if span["type"] == "tool"]
    assert [(tool["name"], tool["outcome"]) for tool in tools] == [("forecast", "completed"), ("missing", "failed")]
    assert [span["name"] for span in spans_of(tools[0]) if span["type"] == "llm_request"] == ["Oslo"]
    assert (turn["outcome"], turn["usage"]["model_calls"]) == ("completed", 4)
