"""One scenario on every stack, under `turntrace run`, judged by what the model's server saw.

    make stacks ARGS="[APP ...] [bare] [instrumented] [--keep FOLDER]"

The model asks for a tool and then answers. It prints the table of docs/stacks.md, and exits 1 if any turn is wrong.
Agent frameworks call home, so this runs only where there is no network but loopback.
"""

import argparse
import json
import math
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import genai_prices

from examples.scripted_model import Call, Reply, ScriptedModel
from tests.stacks.apps import scenario
from tests.stacks.catalogue import STACKS

HERE = Path(__file__).parent
ENVIRONMENTS = Path(sys.prefix) / "stacks"
MODES = ("bare", "instrumented")
TOKENS = ("input_tokens", "cache_read_tokens", "output_tokens")
CONTENT = (scenario.CITY, scenario.FORECAST, scenario.ANSWER)
NO_CALLS_HOME = {
    "AGNO_TELEMETRY": "false",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


class Script:
    """Asks for the tool, by whatever name the stack gave it, until the request holds its result."""

    def __init__(self):
        self.replies, self.times = [], []

    def __call__(self, request):
        tool = re.search(r"\w*get_weather", json.dumps(request.get("tools")))
        if tool and scenario.FORECAST not in json.dumps(request):
            reply = Reply(calls=[Call(tool[0], city=scenario.CITY)], delay=0.2, input_tokens=1000, output_tokens=20)
        else:
            reply = Reply(scenario.ANSWER, delay=0.2, input_tokens=1100, cache_read_tokens=900, output_tokens=7)
        self.replies.append(reply)
        self.times.append(time.monotonic())
        return reply


def run_app(stack, mode, folder, script):
    programs = ENVIRONMENTS / stack.environment / "bin"
    with ScriptedModel(script) as model:
        environment = {
            "PATH": f"{programs}:/usr/bin:/bin",
            "HOME": str(folder),
            "OPENAI_BASE_URL": model.url,
            "OPENAI_API_BASE": model.url,
            "ANTHROPIC_BASE_URL": model.anthropic_url,
            "GOOGLE_GEMINI_BASE_URL": model.gemini_url,
            **{f"{maker}_API_KEY": "unused" for maker in ("OPENAI", "ANTHROPIC", "GOOGLE")},
            **NO_CALLS_HOME,
        }
        command = [programs / "turntrace", "run", "--label", "stack=yes", HERE / "apps" / f"{stack.app}.py", mode]
        return subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600
        )


def turntrace(folder, *arguments):
    command = [sys.executable, "-m", "turntrace_cli", *arguments, folder / ".turntrace"]
    return subprocess.run(command, capture_output=True, text=True)


def spans_of(node):
    for child in node["children"]:
        yield child
        yield from spans_of(child)


def faults_of_run(done, stack, mode, folder, script):
    if done.returncode or scenario.ANSWER not in done.stdout:
        yield f"the app failed with exit code {done.returncode}"
        return
    # The official instrumentor of a client leaves its span out when ours is open, and hands us its findings.
    whose = "turntrace's" if "-genai-openai" in stack.instrumentation else "the stack's"
    if mode == "instrumented" and not re.search(rf"provider got [1-9]\d* of {whose} spans", done.stdout):
        yield f"the app's provider got none of {whose} spans"
    recorded = "".join(file.read_text() for file in folder.glob(".turntrace/*"))
    if leaked := [text for text in CONTENT if text in recorded]:
        yield f"content was recorded: {leaked}"
    turns = json.loads(turntrace(folder, "show", "--all", "--json").stdout or '{"turns": []}')["turns"]
    if len(turns) != 1:
        yield f"{len(turns)} turns"
        return
    yield from faults_of_turn(turns[0], script)
    if turntrace(folder, "check").returncode:
        yield "`turntrace check` finds faults"


def list_price(turn, replies):
    model = next((span["name"] for span in spans_of(turn) if span["type"] == "llm_request"), "gpt-4o")
    usages = [genai_prices.Usage(**{kind: getattr(reply, kind) for kind in TOKENS}) for reply in replies]
    return float(sum(genai_prices.calc_price(usage, model).total_price for usage in usages))


def faults_of_turn(turn, script):
    expected = {"model_calls": len(script.replies)}
    for kind in TOKENS:
        expected[kind] = sum(getattr(reply, kind) for reply in script.replies)
    for kind, count in expected.items():
        if turn["usage"][kind] != count:
            yield f"{kind} is {turn['usage'][kind]}, not {count}"
    cost = list_price(turn, script.replies)
    if not math.isclose(turn["usage"]["cost_usd"] or 0, cost, rel_tol=1e-6) or turn["usage"]["cost_incomplete"]:
        yield f"the cost is {turn['usage']['cost_usd']}, not {cost}"
    if turn["outcome"] != "completed":
        yield f"the turn is {turn['outcome']}"
    if turn.get("labels", {}).get("stack") != "yes":
        yield "the label is missing"

    types = [span["type"] for span in spans_of(turn)]
    if types.count("llm_request") != len(script.replies) or "subagent" in types:
        yield f"the tree has {types.count('llm_request')} model calls and {types.count('subagent')} subagents"
    tools = [span["name"] for span in spans_of(turn) if span["type"] == "tool"]
    if len(tools) != 1 or not tools[0].endswith("get_weather"):
        yield f"the tools are {tools}"
    # On any machine, the tool took at least its sleep, and at most the time between the two requests.
    longest = script.times[-1] - script.times[0] - script.replies[0].delay
    if not scenario.TOOL_SECONDS <= turn["time_ms"]["tool"] / 1000 <= longest:
        yield f"the tool's time is {turn['time_ms']['tool']:.0f} ms"
    if turn["time_ms"]["model"] / 1000 < sum(reply.delay for reply in script.replies):
        yield f"the model's time is {turn['time_ms']['model']:.0f} ms"


def try_stack(stack, mode, kept):
    """The table's cell."""
    folder, script = kept / f"{stack.app}-{mode}", Script()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    done = run_app(stack, mode, folder, script)
    (folder / "output.txt").write_text(done.stdout + done.stderr)
    if faults := list(faults_of_run(done, stack, mode, folder, script)):
        return "WRONG: " + "; ".join(faults)
    return "right, inferred" if "inferred" in done.stderr else "right"


def with_version(package, environment):
    pins = (HERE / "requirements" / f"{environment}.txt").read_text()
    return f"{package} " + re.search(rf"^{package}(\[.*\])?==(\S+)", pins, re.MULTILINE)[2]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("only", nargs="*", help="Apps, and bare or instrumented.")
    parser.add_argument("--keep", type=Path, help="Keep each run's recording and output in this folder.")
    options = parser.parse_args()
    if unknown := set(options.only) - {*MODES, *(stack.app for stack in STACKS)}:
        parser.error(f"there is no app {unknown.pop()!r} in {HERE / 'apps'}")
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("this needs a network namespace with only loopback: use `make stacks`")

    modes = [mode for mode in MODES if mode in options.only] or MODES
    print("| Stack | Version | Bare | Instrumented | With |\n|---|---|---|---|---|")
    all_right = True
    with tempfile.TemporaryDirectory() as temporary:
        kept = (options.keep or Path(temporary)).absolute()
        for stack in [stack for stack in STACKS if stack.app in options.only] or STACKS:
            cells = [try_stack(stack, mode, kept) if mode in modes else "not run" for mode in MODES]
            all_right &= not any(cell.startswith("WRONG") for cell in cells)
            theirs = with_version(stack.instrumentation, stack.environment) if stack.instrumentation else "its own"
            row = [stack.title, with_version(stack.package, stack.environment), *cells, theirs]
            print("| " + " | ".join(row) + " |", flush=True)
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
