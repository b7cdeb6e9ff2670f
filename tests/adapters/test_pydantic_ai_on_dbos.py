"""A durable workflow that is run again from its record."""

import pytest

from tests.adapters.test_conformance import Recording

APP = """
import asyncio, turntrace
turntrace.configure()
from dbos import DBOS, SetWorkflowID
from pydantic_ai import Agent
from pydantic_ai.durable_exec.dbos import DBOSDurability
from tests.adapters.test_pydantic_ai import scripted

DBOS(config={"name": "app", "system_database_url": "sqlite:///app.sqlite", "run_admin_server": False})
ran = []

@DBOS.step()
async def saved():
    ran.append("saved")

async def repeated():
    ran.append("repeated")

agent = Agent(scripted("saved", "repeated"), name="main", tools=[saved, repeated], capabilities=[DBOSDurability()])

@DBOS.workflow()
async def flow():
    return (await agent.run("hi")).output

async def main():
    DBOS.launch()
    with SetWorkflowID("first"):
        await flow()
    last = (await DBOS.list_workflow_steps_async("first"))[-1]
    await (await DBOS.fork_workflow_async("first", last["function_id"])).get_result()
    print(*ran)

asyncio.run(main())
DBOS.destroy()
"""


def test_a_tool_that_is_only_read_back_from_the_record_is_not_counted_again(tmp_path, pytestconfig):
    pytest.importorskip("dbos")
    (tmp_path / "app.py").write_text(APP, encoding="utf-8")
    recording = Recording(tmp_path)
    recording.env["PYTHONPATH"] = str(pytestconfig.rootpath)
    assert recording.python("app.py").stdout.split()[-3:] == ["saved", "repeated", "repeated"]
    tools = [[node["name"] for node in turn["children"] if node["type"] == "tool"] for turn in recording.turns]
    assert tools == [["saved", "repeated"], ["repeated"]]
    assert [turn["usage"]["input_tokens"] for turn in recording.turns] == [300, 100]
