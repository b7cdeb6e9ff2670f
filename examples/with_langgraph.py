"""A LangChain agent with a subagent, a slow guard and an approval. It knows nothing of tracing, and runs offline:

turntrace run examples/with_langgraph.py
"""

import os
import time

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from scripted_model import Call, Reply, ScriptedModel

os.environ["LANGSMITH_TRACING"] = "false"
SCRIPT = {
    "Ship the fix": [
        Reply(calls=[Call("review", change="Review the fix")], delay=0.2),
        Reply(calls=[Call("deploy")], delay=0.2),
        Reply("The fix is live.", delay=0.2),
    ],
    "Review the fix": [Reply("It looks right.", delay=0.3)],
}


def review(change: str) -> str:
    """Have a second agent review a change."""
    return reviewer.invoke({"messages": [change]})["messages"][-1].text


def deploy() -> str:
    """Put the change into production."""
    time.sleep(0.2)
    return "deployed"


@wrap_tool_call
def policy(request, handler):
    time.sleep(0.1)
    return handler(request)


with ScriptedModel(SCRIPT) as server:
    model = ChatOpenAI(model="gpt-4o", base_url=server.url, api_key="unused")
    reviewer = create_agent(model, name="reviewer")
    middleware = [policy, HumanInTheLoopMiddleware({"deploy": True})]
    agent = create_agent(model, [review, deploy], middleware=middleware, checkpointer=InMemorySaver(), name="releaser")

    thread = {"configurable": {"thread_id": "release-1"}}
    agent.invoke({"messages": ["Ship the fix"]}, thread)
    time.sleep(1)  # the person thinks it over
    result = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), thread)
    print(result["messages"][-1].text)
