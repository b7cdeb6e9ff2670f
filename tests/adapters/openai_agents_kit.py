"""What the openai-agents tests have in common: agents on the framework's own scripted model, and ways to run them."""

import asyncio
import itertools

from agents import Agent, Runner, RunState, Usage, function_tool, set_trace_processors
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from openai.types.responses import Response, ResponseCompletedEvent, ResponseFunctionShellToolCall

set_trace_processors([])  # the default one uploads
_ids = itertools.count()


def call(name, call_id=None, **arguments):
    return function_call(name, arguments, call_id=call_id or f"call{next(_ids)}")


def unusual(item):
    """A step with an item that `ScriptedModel` cannot stream by itself."""
    response = Response.model_construct(id="r", output=[item])
    event = ResponseCompletedEvent.model_construct(type="response.completed", response=response)
    return ModelStep.stream([event], output=[item])


def shell_call(call_id):
    ids = {"id": call_id, "call_id": call_id}
    return unusual(
        ResponseFunctionShellToolCall(**ids, type="shell_call", status="completed", action={"commands": ["ls"]})
    )


def scripted(*steps):
    """Each step is a list of output items, or anything else that `ScriptedModel` takes. The last says "done"."""
    usage = Usage(requests=1, input_tokens=100, output_tokens=10, total_tokens=110)
    model = ScriptedModel([*steps, [assistant_message("done")]], default_usage=usage)
    model.model = "m"
    return model


def agent(*steps, name="lead", **options):
    return Agent(name=name, model=scripted(*steps), **options)


@function_tool
def work() -> str:
    return "worked"


@function_tool(needs_approval=True)
async def deploy() -> str:
    return "deployed"


async def streamed(*args, **options):
    result = Runner.run_streamed(*args, **options)
    async for _ in result.stream_events():
        pass
    return result


def each_way_to_run(request):
    with asyncio.Runner() as runner:
        runner.get_loop()  # which `run_sync` then finds
        start = streamed if request.param == "stream" else Runner.run
        yield Runner.run_sync if request.param == "sync" else lambda *a, **k: runner.run(start(*a, **k))


def reloaded(lead, text):
    loop = asyncio.new_event_loop()
    try:
        return loop.run_until_complete(RunState.from_string(lead, text))
    finally:
        loop.close()


def merged(traces, *keys):
    """The tree as the command shows it: each continuation is folded into the span that it continues."""
    nodes, roots = {}, []
    for span in traces.spans:
        attributes = dict(span.attributes)
        if resumes := attributes.get("turntrace.resumes"):
            node = nodes[int(resumes, 16)]
            node["attributes"].pop("turntrace.outcome")
            node["attributes"] |= attributes
        else:
            node = {"attributes": attributes, "name": span.name, "children": []}
            (nodes[span.parent.span_id]["children"] if span.parent else roots).append(node)
        nodes[span.context.span_id] = node

    def rows(node, depth):
        found = node["attributes"]
        words = [found.get("turntrace.type", node["name"])]
        words += [found[key] for key in ("gen_ai.tool.name", "gen_ai.agent.name", "hook_event") if key in found]
        words += [f"[{found['turntrace.outcome']}]"] if "turntrace.outcome" in found else []
        yield "  " * depth + " ".join(words + [f"{key}={found[key]}" for key in keys if key in found])
        for child in node["children"]:
            yield from rows(child, depth + 1)

    return "\n".join(row for root in roots for row in rows(root, 0))
