import json
import random
from collections import Counter

import pytest
from turntrace_analysis import build_turns, decode, split_time

from tests.cli.made import document, nanos, raw, span, turn, turns


def time_of(spans):
    return {name: value for name, value in turns(spans=spans)[0]["time_ms"].items() if value}


def in_tool(*children):
    root = span("interaction", 0, 100)
    tool = span("tool", 0, 100, root)
    return [root, tool, *(span(type, start, end, tool) for type, start, end in children)]


def test_a_plain_turn_is_split_into_the_five_categories():
    assert turns(spans=turn())[0]["time_ms"] == {"model": 100, "user": 600, "hook": 50, "tool": 200, "other": 50}


def test_of_parallel_children_the_one_that_ends_last_is_taken():
    root = span("interaction", 0, 100)
    assert time_of([root, span("llm_request", 0, 60, root), span("tool", 20, 100, root)]) == {"model": 20, "tool": 80}


@pytest.mark.parametrize(
    ("children", "expected"),
    [
        ([], {"tool": 100}),
        ([("tool.execution", 0, 100), ("subagent", 10, 90)], {"tool": 20, "other": 80}),
        ([("tool.execution", 20, 80), ("subagent", 0, 100)], {"other": 100}),
        ([("tool.execution", 0, 100), ("tool.blocked_on_user", 10, 40)], {"tool": 70, "user": 30}),
        ([("tool.execution", 0, 100), ("tool.blocked_on_user", 0, 100)], {"user": 100}),
        ([("hook", 0, 100), ("tool.execution", 10, 90)], {"hook": 20, "tool": 80}),
        ([("tool.execution", 0, 60), ("hook", 50, 500)], {"tool": 60, "hook": 40}),
        ([("tool.execution", 0, 60), ("hook", 50, 100.9)], {"tool": 50, "hook": 50}),
        ([("retrieval", 0, 30)], {"retrieval": 30, "tool": 70}),
    ],
)
def test_the_rules_among_a_tools_children(children, expected):
    assert time_of(in_tool(*children)) == expected


def test_a_child_that_starts_after_its_parent_ended_counts_under_a_running_ancestor():
    root = span("interaction", 0, 100)
    tool = span("tool", 0, 10, root)
    assert time_of([root, tool, span("llm_request", 50, 150, tool)]) == {"tool": 10, "model": 50, "other": 40}


def test_a_cancelled_turn_was_still_waiting_for_the_child_that_outlasts_it():
    root = span("interaction", 0, 100, keys={"turntrace.outcome": "cancelled"})
    assert time_of([root, span("llm_request", 0, 50, root), span("tool", 0, 300, root)]) == {"tool": 100}


def test_a_bridge_span_does_not_count():
    root = span("interaction", 0, 100)
    bridge = raw("turntrace.tool", 0, 100, root, {"log.bridge": True})
    assert time_of([root, span("llm_request", 0, 50, root), bridge]) == {"model": 50, "other": 50}


WAIT, EXECUTION = "tool.blocked_on_user", "tool.execution"
TYPES = ["llm_request", "tool", "tool", WAIT, EXECUTION, "hook", "subagent", "retrieval", "foreign", "bridge"]


class Node:
    def __init__(self, type, start, end, parent):
        self.type, self.start, self.end, self.parent = type, start, end, parent
        keys = {"log.bridge": True} if type == "bridge" else {}
        above = parent and parent.made
        self.made = (
            raw("x", start, end, above, keys)
            if type in ("foreign", "bridge")
            else span(type, start, end, above, name=str(id(self)))
        )


def line_of(node):
    return [node, *line_of(node.parent)] if node else []


def random_tree(chance):
    """Times are half milliseconds on a short scale, so that ties and the 1 ms grace come up often."""
    nodes = [Node("interaction", 0, 30, None)]
    for _ in range(chance.randint(1, 25)):
        tools = [node for node in nodes if node.type == "tool"]
        parent = chance.choice(tools if tools and chance.random() < 0.5 else [n for n in nodes if n.type != "bridge"])
        start = chance.randint(int(parent.start * 2) - 3, int(parent.end * 2) + 4) / 2
        end = max(start, chance.choice([parent.end, parent.end + 1, start + chance.randint(0, 30) / 2]))
        type = chance.choice(TYPES)
        above = [node.type for node in line_of(parent)]
        # What is merged or made a turn of its own has tests of its own.
        if type == "subagent" and any(node.type == "tool" and node.end < end for node in line_of(parent)):
            continue
        if not (type == "llm_request" and type in above):
            nodes.append(Node(type, start, end, parent))
    return nodes


def naive_owner(nodes, now):
    """The rule as docs/commands.md words it, for one instant."""

    def counts_under(node):
        parent = node.parent
        while parent and node.start >= parent.end:
            parent = parent.parent
        return parent

    def lies_inside(inner, outer):
        if inner.type in (outer.type, "foreign") or not outer.start <= inner.start <= inner.end <= outer.end:
            return False
        order = {WAIT: 0, "subagent": 2, EXECUTION: 3, "hook": 4, "foreign": 5}
        return (inner.start, inner.end) != (outer.start, outer.end) or order.get(inner.type, 1) < order.get(
            outer.type, 1
        )

    def is_queued(tool):
        own = [n for n in nodes if n.parent is tool and n.type != "bridge"]
        steps = [n.start for n in own if n.type in (WAIT, EXECUTION, "subagent")]
        if tool.type != "tool" or not steps or any(n.start <= now < n.end for n in own):
            return False
        others = [
            n for n in nodes if n.type == "tool" and n is not tool and counts_under(n) is owner and n.end > n.start
        ]
        executions = [n.start for n in nodes if n.type == EXECUTION and n.parent in others]
        done = max(tool.start, *(n.end for n in own))
        return now < max(steps) or any(done <= start <= now and start > max(steps) for start in executions)

    owner = nodes[0]
    while running := [n for n in nodes if counts_under(n) is owner and n.start <= now < n.end and n.type != "bridge"]:
        active = [node for node in running if not is_queued(node)]
        running = [node for node in active if node.end <= owner.end + 1] or active or running
        if owner.type == "tool":
            if any(node.type == "subagent" for node in running):
                running = [node for node in running if node.type != EXECUTION]
            running = [outer for outer in running if not any(lies_inside(inner, outer) for inner in running)]
        owner = min(running, key=lambda node: (-node.end, node.start, node.made["spanId"]))
    return owner


def naive_category(nodes, node):
    while node.type == "foreign":
        node = node.parent
    if node.type == "tool":
        has_parts = any(n.parent is node and n.type in (WAIT, EXECUTION, "hook", "subagent") for n in nodes)
        return "other" if has_parts else "tool"
    names = {"llm_request": "model", WAIT: "user", EXECUTION: "tool", "interaction": "other", "subagent": "other"}
    return names.get(node.type, node.type)


@pytest.mark.parametrize("seed", range(10))
def test_random_overlapping_trees_add_up_and_agree_with_a_naive_reading(seed):
    chance = random.Random(seed)
    for _ in range(100):
        nodes = random_tree(chance)
        shuffled = chance.sample([node.made for node in nodes], len(nodes))
        [found] = build_turns(decode(json.dumps(document(shuffled)).encode()))
        split = split_time(found.root, found.spans)

        owners = {step / 2: naive_owner(nodes, step / 2 + 0.25) for step in range(60)}
        expected = Counter(naive_category(nodes, owner) for owner in owners.values())
        assert sum(split.by_category.values()) == found.root.duration
        assert {name: total / 500_000 for name, total in split.by_category.items() if total} == expected
        ours = {at: each.span_id for start, end, each in split.slices() for at in range(start, end, 500_000)}
        assert ours == {nanos(at): owner.made["spanId"] for at, owner in owners.items()}
