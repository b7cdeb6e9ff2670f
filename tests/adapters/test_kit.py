"""The rule for subagents, the message converters, and the tables of the adapters' shared pages."""

import asyncio
import re
import signal
import threading
from importlib.metadata import entry_points
from pathlib import Path

import pytest
import turntrace
from turntrace_adapterkit import Adapter, Run, messages

ROOT = Path(__file__).parents[2]


def kind(traces):
    return traces.one("subagent").attributes["turntrace.subagent.invocation_kind"]


@pytest.mark.parametrize(("awaited", "expected"), [(True, "foreground"), (False, "background")])
def test_a_run_in_a_new_task_is_in_the_background_unless_its_tool_waits(traces, awaited, expected):
    async def child():
        Run.begin("helper").end()

    async def turn():
        run = Run.begin("main")
        call = run.call("launch", "c1")
        with run.span, call.open(), call.executing():
            task = asyncio.create_task(child())
            if awaited:
                await task
        await task

    asyncio.run(turn())
    assert kind(traces) == expected


@pytest.mark.parametrize(("joined", "expected"), [(True, "foreground"), (False, "background")])
def test_a_run_that_began_before_its_tool_returned_is_in_the_background_if_it_outlasts_it(traces, joined, expected):
    begun, released = threading.Event(), threading.Event()

    def child():
        run = Run.begin("helper")
        begun.set()
        assert joined or released.wait(30)
        run.end()

    run, thread = Run.begin("main"), threading.Thread(target=child)
    call = run.call("launch", "c1")
    with run.span, call.open(), call.executing():
        thread.start()
        thread.join() if joined else begun.wait(30)
    released.set()
    thread.join()
    assert kind(traces) == expected


def test_inline_media_and_a_tools_credentials_are_left_out():
    images = [
        {"type": "image_url", "image_url": {"url": url}} for url in ("data:image/png;base64,AA", "https://a.test")
    ]
    assert messages.parts(images) == [
        {"type": "image_url"},
        {"type": "uri", "modality": "image", "uri": "https://a.test"},
    ]
    assert messages.tools([{"type": "mcp", "authorization": "made-up"}]) == [{"type": "mcp", "name": "mcp"}]


def test_arguments_that_are_not_json_stay_text():
    assert messages.tool_call("c1", "bash", '{"command": ')["arguments"] == '{"command": '


def first_column(page, heading):
    text = (ROOT / "docs/adapters" / page).read_text("utf-8")
    rows = re.search(rf"^\| {re.escape(heading)}.*\n\|-.*\n((?:\|.*\n)+)", text, re.M)[1].splitlines()
    return {name for row in rows for name in re.findall("`(.*?)`", row.split("|")[1])}


def test_the_manual_lists_every_adapter():
    folders = {path.parent.name for path in ROOT.glob("adapters/*/pyproject.toml")} - {"kit"}
    assert first_column("README.md", "Adapter") == folders <= set(entry_points(group="turntrace").names)


@pytest.mark.parametrize("name", ["openai-agents", "pydantic-ai", "langgraph", "claude-agent-sdk"])
def test_a_frameworks_page_gives_the_versions_that_its_adapter_accepts(name):
    page = (ROOT / "docs/adapters" / f"{name}.md").read_text("utf-8")
    module = entry_points(group="turntrace")[name].load()
    adapters = [value for value in vars(module).values() if isinstance(value, Adapter)]
    assert adapters
    for adapter in adapters:
        assert f"{adapter.distribution} `{adapter.versions}`" in page


def test_a_nested_run_that_is_answered_in_parts_keeps_each_wait_in_the_turn_where_it_began(traces):
    with turntrace.interaction(agent="first"):
        run = Run.begin("main")
        delegate = run.call("delegate", "c1")
        with delegate.open().activate():
            helper = Run.begin("helper")
        for call_id in ("c2", "c3"):
            helper.call("deploy", call_id).ask()
        delegate.paused_runs.append(helper)
        delegate.hold()
        token = run.pause()
    for name, call_id in (("second", "c2"), ("third", "c3")):
        traces.advance(10)
        with turntrace.interaction(agent=name):
            run = Run.resume(token)
            (call,) = [call for call in run.all_held() if call.id == call_id]
            call.decide("proceed_once")
            call.executing().end()
            call.end()
            token = run.pause() if name == "second" else run.end()

    names = {span.context.trace_id: span.attributes["gen_ai.agent.name"] for span in traces.find("interaction")}

    def turns(spans):
        return [names[span.context.trace_id] for span in spans]

    decided = [span for span in traces.find("tool.blocked_on_user") if "decision" in span.attributes]
    assert turns(decided) == ["first", "second"]
    assert turns(traces.find("tool.execution")) == ["second", "third"]


def test_the_agents_own_time_out_passes_through_an_adapters_guard():
    adapter = Adapter("toy", module="toy", distribution="toy", versions="")

    def time_is_up(number, frame):
        raise TimeoutError

    before = signal.signal(signal.SIGINT, time_is_up)
    try:
        with pytest.raises(TimeoutError):
            adapter.guarded(signal.raise_signal)(signal.SIGINT)
    finally:
        signal.signal(signal.SIGINT, before)
