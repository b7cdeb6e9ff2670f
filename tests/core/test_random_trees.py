"""Random programs, run for real and checked against a plain model of the parent rules."""

import asyncio
import contextlib
import itertools
import threading
from dataclasses import dataclass

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from turntrace import interaction
from turntrace_hooks import hook
from turntrace_llm import llm_request
from turntrace_subagent import subagent
from turntrace_tools import blocked_on_user, execution, tool

FACTORIES = {
    "interaction": interaction,
    "llm_request": lambda: llm_request("m"),
    "tool": lambda: tool("t"),
    "tool.blocked_on_user": blocked_on_user,
    "tool.execution": execution,
    "hook": lambda: hook("Pre"),
    "subagent": lambda: subagent("A"),
    "subagent/fork": lambda: subagent("A", kind="fork"),
}
SWITCHABLE = ["llm_request", "tool", "tool.blocked_on_user", "tool.execution", "hook", "subagent"]
WANTED = {
    "tool.blocked_on_user": {"tool"},
    "tool.execution": {"tool"},
    "hook": {"tool", "subagent", "interaction"},
    "subagent": {"tool"},
}
LEAVES = {"llm_request", "tool.blocked_on_user"}
SCOPES = {"interaction", "subagent"}
FORMS = ["with", "decorator", "run", "stream", "activate", "cancelled", "failed"]
PLACES = ["inline", "task", "pool", "thread", "late"]


@dataclass
class Node:
    kind: str
    form: str
    place: str
    children: list
    id: int = 0

    @property
    def type(self):
        return self.kind.partition("/")[0]


def nodes(depth, kinds=tuple(FACTORIES)):
    children = st.lists(nodes(depth + 1), min_size=int(depth < 2), max_size=3) if depth < 4 else st.builds(list)
    return st.builds(Node, *map(st.sampled_from, (kinds, FORMS, PLACES)), children)


def number(node, ids):
    node.id = next(ids)
    for child in node.children:
        number(child, ids)


def model(node, around, off, expected):
    """Fill in id -> (parent, link, outcome). `around` is (node, has ended), nearest first."""
    if node.type not in off:
        seen = [outer for outer, ended in around if outer.type not in off and (not ended or outer.type in SCOPES)]
        parent = link = None
        if node.type == "interaction":
            parent, link = place_turn(around, off)
        else:
            reach = next(place for place, outer in enumerate(seen) if outer.type in SCOPES) + 1
            candidates = [outer for outer in seen[:reach] if outer.type not in LEAVES]
            parent = next((outer for outer in candidates if outer.type in WANTED.get(node.type, ())), candidates[0])
            if node.kind == "subagent/fork":
                parent, link = None, parent
        outcome = node.form if node.form in ("cancelled", "failed") else None
        expected[node.id] = (parent and parent.id, link and link.id, outcome)
        around = around if parent else []
    for child in node.children:
        model(child, [(node, child.place == "late"), *around], off, expected)


def place_turn(around, off):
    """Linked to the open turn around it; or in the open subagent, or where that one's work goes if its type is off."""
    for place, (outer, ended) in enumerate(around):
        if outer.type == "interaction" and not ended:
            return None, outer
        if outer.type == "subagent" and not ended:
            return next(
                above
                for above, has_ended in around[place:]
                if above.type not in off | LEAVES and (not has_ended or above.type in SCOPES)
            ), None
    return None, None


async def perform(node):
    span = FACTORIES[node.kind]()
    span.set_attribute("node", node.id)
    ended, late = asyncio.Event(), []

    async def after_the_end(child):
        await ended.wait()
        await perform(child)

    async def in_a_bare_thread(child):
        (thread := threading.Thread(target=lambda: asyncio.run(perform(child)))).start()
        await asyncio.to_thread(thread.join)

    async def body():
        running = []
        for child in node.children:
            if child.place == "inline":
                await perform(child)
            elif child.place == "late":
                late.append(asyncio.create_task(after_the_end(child)))
            elif child.place == "pool":
                running.append(asyncio.get_running_loop().run_in_executor(None, asyncio.run, perform(child)))
            else:
                running.append(asyncio.create_task((perform if child.place == "task" else in_a_bare_thread)(child)))
        await asyncio.gather(*running)

    async def produce():
        yield
        await body()
        yield

    async def until_cancelled():
        await body()
        asyncio.current_task().cancel()
        await asyncio.Event().wait()

    if node.form == "decorator":
        await span(body)()
    elif node.form == "run":
        await span.run(body)
    elif node.form == "stream":
        async for _ in span.stream(produce()):
            await asyncio.sleep(0)
    elif node.form == "cancelled":
        await asyncio.wait([asyncio.create_task(span.run(until_cancelled))])
    elif node.form == "activate":
        with span.start().activate():
            await body()
        span.end()
    else:
        with contextlib.suppress(KeyError), span:
            await body()
            if node.form == "failed":
                raise KeyError
    ended.set()
    await asyncio.gather(*late)


def without_threads_in_ended_scopes(node, scope_ended, off):
    """A bare thread has no parent once its scope has ended, which the model does not cover."""
    for child in node.children:
        ended = child.place == "late" if node.type in SCOPES - off else scope_ended
        if ended and child.place == "thread":
            child.place = "pool"
        without_threads_in_ended_scopes(child, ended, off)
    return node


@settings(
    max_examples=150,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(root=nodes(0, ["interaction"]), disabled=st.lists(st.sampled_from(SWITCHABLE), unique=True, max_size=3))
def test_a_random_program_gives_the_tree_that_the_rules_say(traces, root, disabled):
    off = {*disabled, *(("tool.blocked_on_user", "tool.execution") if "tool" in disabled else ())}
    number(root, itertools.count(1))
    without_threads_in_ended_scopes(root, False, off)
    traces.configure(disable=disabled)
    earlier = len(traces.spans)
    expected = {}
    model(root, [], off, expected)

    asyncio.run(perform(root))

    spans = traces.spans[earlier:]
    ids = {span.context.span_id: span.attributes["node"] for span in spans}
    found = {
        span.attributes["node"]: (
            span.parent and ids[span.parent.span_id],
            ids[span.links[0].context.span_id] if span.links else None,
            span.attributes.get("turntrace.outcome"),
        )
        for span in spans
    }
    assert found == expected
    assert len(ids) == len(expected)
