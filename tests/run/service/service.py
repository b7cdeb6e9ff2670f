"""A web service with an agent, which knows nothing of turntrace. A booking waits for approval in a second request."""

import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import agents
from agents.mcp import MCPServerStdio
from fastapi import FastAPI

agents.set_trace_processors([])  # the default one uploads
weather = MCPServerStdio(
    {"command": sys.executable, "args": [str(Path(__file__).with_name("weather_server.py"))]},
    client_session_timeout_seconds=120,
)


@agents.function_tool(needs_approval=True)
def book(city: str) -> str:
    """Book a trip."""
    return "booked"


@asynccontextmanager
async def lifespan(app):
    async with weather:
        yield


agent = agents.Agent("traveller", model="gpt-4o", tools=[book], mcp_servers=[weather])
app = FastAPI(lifespan=lifespan)


def answer(result):
    state = result.to_state().to_string() if result.interruptions else None
    return {"worker": os.getpid(), "text": result.final_output, "state": state}


@app.post("/worker")
async def worker():
    return {"worker": os.getpid()}


@app.post("/ask")
async def ask(body: dict):
    return answer(await agents.Runner.run(agent, body["prompt"], run_config=agents.RunConfig(group_id=body["user"])))


@app.post("/approve")
async def approve(body: dict):
    state = await agents.RunState.from_string(agent, body["state"])
    for item in state.get_interruptions():
        state.approve(item)
    return answer(await agents.Runner.run(agent, state))
