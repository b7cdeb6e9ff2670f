"""The conformance scenarios on pydantic-ai."""

import asyncio
import os
import sys
import threading
import time
from pathlib import Path

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelMessagesTypeAdapter, Tool, ToolFailed
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models.openai import OpenAIChatModel

os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"


class Guard(AbstractCapability):
    async def before_tool_execute(self, ctx, *, call, tool_def, args):
        if call.tool_name == "lint":
            await asyncio.sleep(0.2)
        return args

    async def on_tool_execute_error(self, ctx, *, call, tool_def, args, error):
        raise ToolFailed(str(error))


def work():
    time.sleep(0.1)
    return "worked"


def lint():
    return "clean"


def deploy():
    time.sleep(0.1)
    return "deployed"


def broken():
    raise ValueError("it broke")


def build(name, *tools):
    return Agent(
        OpenAIChatModel("gpt-4o"),
        name=name,
        tools=[work, Tool(deploy, requires_approval=True), *tools],
        capabilities=[Guard()],
        output_type=[str, DeferredToolRequests],
    )


def answer(messages, approved):
    calls = next(message for message in reversed(messages) if message.kind == "response").tool_calls
    results = DeferredToolResults(approvals={call.tool_call_id: approved for call in calls})
    return {"message_history": messages, "deferred_tool_results": results}


class Job:
    def __init__(self, mode, scenario):
        self.mode, self.scenario = mode, scenario
        self.background, self.hanging = [], asyncio.Event()
        name = f"{mode}_{'pause' if scenario == 'resume' else scenario}"
        self.state = Path(f"{name}.state")
        launch = Tool(self.launch_thread if mode == "sync" else self.launch_task, name="launch")
        self.agent = build(name, lint, broken, self.hang, self.delegate, launch)

    async def hang(self):
        self.hanging.set()
        await asyncio.sleep(60)

    async def delegate(self, task: str):
        helper = build("helper")
        result = await helper.run(task)
        while isinstance(result.output, DeferredToolRequests):
            await asyncio.sleep(0.3)
            result = await helper.run(**answer(result.all_messages(), True))
        return result.output

    async def launch_task(self, task: str):
        self.background.append(asyncio.create_task(build("helper").run(task)))
        return "launched"

    def launch_thread(self, task: str):
        self.background.append(threading.Thread(target=build("helper").run_sync, args=(task,)))
        self.background[-1].start()
        return "launched"

    def run_once(self, loop, **arguments):
        """The output, and the messages as they would be stored."""
        if self.mode == "sync":
            result = self.agent.run_sync(**arguments)
            return result.output, result.all_messages_json()
        return loop.run_until_complete(self.cancel_if_it_hangs(self.run_async(arguments)))

    async def run_async(self, arguments):
        if self.mode == "async":
            result = await self.agent.run(**arguments)
            return result.output, result.all_messages_json()
        async with self.agent.run_stream(**arguments) as result:
            async for _ in result.stream_response(debounce_by=None):
                pass
            return await result.get_output(), result.all_messages_json()

    async def cancel_if_it_hangs(self, run):
        task, hanging = asyncio.create_task(run), asyncio.create_task(self.hanging.wait())
        hanging.add_done_callback(lambda _: task.cancel())
        try:
            return await task
        except asyncio.CancelledError:
            return "cancelled", None
        finally:
            hanging.cancel()

    def do(self, loop):
        if self.scenario == "resume":
            arguments = answer(ModelMessagesTypeAdapter.validate_json(self.state.read_bytes()), True)
        else:
            arguments = {"user_prompt": self.scenario}
        output, saved = self.run_once(loop, **arguments)
        while isinstance(output, DeferredToolRequests):
            if self.scenario in ("pause", "abandon"):
                self.state.write_bytes(saved)
                output = "paused"
            else:
                time.sleep(0.3)
                messages = ModelMessagesTypeAdapter.validate_json(saved)
                output, saved = self.run_once(loop, **answer(messages, self.scenario != "refuse"))
        for each in self.background:
            each.join() if self.mode == "sync" else loop.run_until_complete(each)
        return output


if __name__ == "__main__":
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    for job in sys.argv[1:]:
        print(job, Job(*job.split(":")).do(loop))
