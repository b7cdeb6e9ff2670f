"""A small coding agent, traced by hand. It fixes a failing test in a scratch folder.

    turntrace run examples/coding_agent.py
    turntrace run examples/coding_agent.py --endpoint http://localhost:8080/v1 --model qwen3-coder

Without an endpoint, the model is a script and so is the person who approves. The tools and hooks are real either way.
With an endpoint (and OPENAI_API_KEY, if it needs one), you approve each command and edit at the keyboard.
"""

import argparse
import asyncio
import json
import os
import sys
import tempfile
import urllib.request
import uuid
from pathlib import Path

import turntrace
from turntrace_hooks import hook
from turntrace_llm import llm_request
from turntrace_subagent import subagent
from turntrace_tools import blocked_on_user, execution, tool

PROMPT = "The test in this folder fails. Find out why, fix it, and run the test."
PROJECT = {
    "prices.py": "def total(prices, tax):\n    return sum(prices) * tax\n",
    "test_prices.py": "from prices import total\n\nassert total([10, 30], 0.25) == 50\nprint('ok')\n",
    "README.md": "total(prices, tax) adds the tax, a fraction, to the sum of the prices.\n",
}
TOOLS = {  # name: (description, arguments)
    "read": ("Read a file.", ["path"]),
    "search": ("List the lines that hold a text.", ["text"]),
    "edit": ("Replace a text in a file.", ["path", "old", "new"]),
    "python": ("Run a Python file.", ["path"]),
    "agent": ("Have a subagent read and search. kind: foreground or background.", ["name", "task", "kind"]),
}
NEEDS_APPROVAL = {"edit", "python"}
# Each hook is a program. It gets the call's arguments as JSON on standard input, and stops it with exit code 2.
HOOKS = {
    "PreToolUse": ("protect-tests", "c = json.load(sys.stdin); sys.exit(2 * ('old' in c and 'test_' in c['path']))"),
    "PostToolUse": ("check-syntax", "[compile(p.read_text(), p, 'exec') for p in pathlib.Path().glob('*.py')]"),
}
# What the scripted model replies, step by step, to each task: a list of tool calls, or a text.
SCRIPT = {
    PROMPT: [
        [
            ("agent", "code", "Read the code.", "foreground"),
            ("agent", "tests", "Read the test.", "foreground"),
            ("agent", "docs", "Read the docs.", "foreground"),
            ("agent", "audit", "Audit every use of tax.", "background"),
        ],
        [("edit", "prices.py", "* tax", "* (1 + tax)")],
        [("python", "test_prices.py")],
        "total() returned the tax alone. It now adds the tax to the sum.",
    ],
    "Read the code.": [[("read", "prices.py")], "total() multiplies the sum by the tax."],
    "Read the test.": [[("read", "test_prices.py")], "The test expects 40 with a quarter on top to make 50."],
    "Read the docs.": [[("search", "adds the tax")], "The README says that the tax is added to the sum of the prices."],
    "Audit every use of tax.": [[("search", "tax")], [("read", "prices.py")], "Only total() uses the tax."],
}


class Agent:
    def __init__(self, model, approve, folder):
        self.model, self.approve, self.folder = model, approve, folder
        self.background = []

    async def work(self, task, tools):
        messages = [{"role": "user", "content": task}]
        for _ in range(20):
            messages.append(reply := await self.ask_model(messages, tools))
            if not (calls := reply.get("tool_calls")):
                return reply["content"]
            results = await asyncio.gather(*(self.call_tool(call, tools) for call in calls))
            for call, result in zip(calls, results, strict=True):
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        return "I gave up after 20 steps."

    async def ask_model(self, messages, tools):
        text, calls = "", {}
        with llm_request(self.model.name, provider=self.model.provider) as request:
            async for chunk in request.stream(self.model.chunks(messages, tools)):
                if usage := chunk.get("usage"):
                    request.set(input_tokens=usage["prompt_tokens"], output_tokens=usage["completion_tokens"])
                for delta in [choice["delta"] for choice in chunk.get("choices") or ()]:
                    text += delta.get("content") or ""
                    for part in delta.get("tool_calls") or ():
                        empty = {"id": part.get("id"), "type": "function", "function": {"name": "", "arguments": ""}}
                        function = calls.setdefault(part.get("index"), empty)["function"]
                        for key in function:
                            function[key] += part["function"].get(key) or ""
        return {"role": "assistant", "content": text} | ({"tool_calls": list(calls.values())} if calls else {})

    async def call_tool(self, call, tools):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        with tool(name, call_id=call["id"], arguments=arguments) as span:
            try:
                if name not in tools:
                    raise LookupError(f"there is no tool {name!r}")
                if name == "agent":
                    return await self.delegate(**json.loads(arguments))
                if name in NEEDS_APPROVAL and not await self.is_allowed(name, arguments):
                    span.end("denied")
                    return "That call was refused."
                with execution():
                    result = await getattr(self, name)(**json.loads(arguments))
                if name == "edit" and not await self.run_hook("PostToolUse", arguments):
                    result += " Now a file has a syntax error."
                span.set(result=result)
                return result
            except Exception as error:  # the model gets to see it, and to try again
                span.end(error=error)
                return f"Error: {error}"

    async def is_allowed(self, name, arguments):
        with blocked_on_user() as wait:
            approved = await self.approve(f"{name} {json.loads(arguments)}")
            wait.set(decision="proceed_once" if approved else "cancel", source="cli")
        return approved and await self.run_hook("PreToolUse", arguments)

    async def run_hook(self, event, arguments):
        name, program = HOOKS[event]
        with hook(event, name=name) as span:
            code, _ = await self.run_python("-I", "-c", f"import json, pathlib, sys; {program}", stdin=arguments)
            span.set(blocking=code == 2)
        return code == 0

    async def delegate(self, name, task, kind="foreground"):
        agent = subagent(name, kind="background" if kind == "background" else "foreground")
        working = agent.run(self.work, task, ["read", "search"])
        if kind != "background":
            return await working
        self.background.append(asyncio.create_task(working))
        return f"{name} is working in the background."

    async def read(self, path):
        return self.inside(path).read_text()

    async def search(self, text):
        lines = [(file.name, line) for file in self.folder.glob("*.*") for line in file.read_text().splitlines()]
        return "\n".join(f"{name}: {line}" for name, line in lines if text in line)

    async def edit(self, path, old, new):
        self.inside(path).write_text((await self.read(path)).replace(old, new))
        return "Edited."

    async def python(self, path):
        code, output = await self.run_python("-B", str(self.inside(path)))
        print(f"$ python {path!r}: exit code {code}")
        return f"Exit code {code}.\n{output}"

    def inside(self, path):
        if not (file := (self.folder / path).resolve()).is_relative_to(self.folder):
            raise PermissionError(f"{path!r} is outside the project")
        return file

    async def run_python(self, *arguments, stdin=""):
        pipes = dict.fromkeys(("stdin", "stdout"), asyncio.subprocess.PIPE) | {"stderr": asyncio.subprocess.STDOUT}
        env = turntrace.child_env()  # a child that is traced itself joins the current span
        process = await asyncio.create_subprocess_exec(sys.executable, *arguments, cwd=self.folder, env=env, **pipes)
        output, _ = await process.communicate(stdin.encode())
        return process.returncode, output.decode(errors="replace")


class ScriptedModel:
    """Not a model: it plays back SCRIPT at a model's pace, and counts four characters as a token."""

    name = provider = "scripted"

    async def chunks(self, messages, tools):
        reply = SCRIPT[messages[0]["content"]][sum(message["role"] == "assistant" for message in messages)]
        if isinstance(reply, str):
            deltas = [{"content": word + " "} for word in reply.split()]
        else:
            deltas = [{"tool_calls": [self.call(index, *call)]} for index, call in enumerate(reply)]
        await asyncio.sleep(0.25)
        for delta in deltas:
            await asyncio.sleep(0.015)
            yield {"choices": [{"delta": delta}]}
        sizes = len(json.dumps([messages, describe(tools)])) // 4, len(json.dumps(reply)) // 4
        yield {"usage": {"prompt_tokens": sizes[0], "completion_tokens": sizes[1]}}

    def call(self, index, name, *values):
        function = {"name": name, "arguments": json.dumps(dict(zip(TOOLS[name][1], values, strict=True)))}
        return {"index": index, "id": f"call_{uuid.uuid4().hex[:8]}", "function": function}


class RealModel:
    """Any endpoint that streams OpenAI's chat completions."""

    provider = "openai"

    def __init__(self, endpoint, name):
        self.url, self.name = endpoint.rstrip("/") + "/chat/completions", name

    async def chunks(self, messages, tools):
        body = {"model": self.name, "messages": messages, "tools": describe(tools)}
        body |= {"stream": True, "stream_options": {"include_usage": True}}
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {os.getenv('OPENAI_API_KEY', 'none')}"}
        request = urllib.request.Request(self.url, json.dumps(body).encode(), headers)
        with await asyncio.to_thread(urllib.request.urlopen, request, timeout=300) as response:
            while line := await asyncio.to_thread(response.readline):
                if line.startswith(b"data:") and line[5:].strip() != b"[DONE]":
                    yield json.loads(line[5:])


def describe(tools):
    def function(name, description, arguments):
        schema = {"type": "object", "properties": {a: {"type": "string"} for a in arguments}, "required": arguments}
        return {"name": name, "description": description, "parameters": schema}

    return [{"type": "function", "function": function(name, *TOOLS[name])} for name in tools]


async def scripted_person(question):
    await asyncio.sleep(0.4)
    print(f"Allow {question}? yes")
    return True


keyboard = asyncio.Lock()


async def real_person(question):
    async with keyboard:
        print(f"Allow {question}? [y/N] ", end="", flush=True)
        return (await asyncio.to_thread(sys.stdin.readline)).strip().lower() in ("y", "yes")


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--endpoint", help="the base URL of an OpenAI-compatible API")
    parser.add_argument("--model", default="gpt-4o-mini")
    options = parser.parse_args()
    if options.endpoint:
        model, person = RealModel(options.endpoint, options.model), real_person
    else:
        model, person = ScriptedModel(), scripted_person
        print("The model and the person are scripted; the tools and hooks are real.")

    turntrace.configure()
    with tempfile.TemporaryDirectory() as folder:
        for name, text in PROJECT.items():
            Path(folder, name).write_text(text)
        agent = Agent(model, person, Path(folder).resolve())
        print(f"> {PROMPT}")
        with turntrace.interaction(session_id=f"demo-{uuid.uuid4().hex[:6]}", agent="coder"):
            print(await agent.work(PROMPT, list(TOOLS)))
        for report in await asyncio.gather(*agent.background):
            print(f"(from the background) {report}")


if __name__ == "__main__":
    asyncio.run(main())
