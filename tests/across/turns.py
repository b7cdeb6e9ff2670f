"""Turns made to order. Times are milliseconds."""

from tests.cli.made import recording, span, used

FAILED = {"status": {"code": 2}}


def labelled(**labels):
    return {f"turntrace.label.{key}": str(value) for key, value in labels.items()}


def priced(cost=0.01, given=1000):
    return used(given, 10, **{"turntrace.cost_usd": cost})


def simple(at=0, model=100, tools=(), wait=0, cost=0.01, keys=None, failed=False, **labels):
    """A model call, a wait if there is one, and then each `(name, duration)` of `tools` in turn. The root is last."""
    end = at + model + wait + sum(duration for _, duration in tools)
    root = span("interaction", at, end, keys=labelled(**labels) | (keys or {}), **(FAILED if failed else {}))
    spans = [span("llm_request", at, at + model, root, "m", priced(cost) if cost else {})]
    at += model
    if wait:
        spans.append(span("tool.blocked_on_user", at, at + wait, root))
        at += wait
    for name, duration in tools:
        spans += call(root, name, at, at + duration)
        at += duration
    return [*spans, root]


def call(parent, name, start, end, keys=None, **fields):
    tool = span("tool", start, end, parent, name, keys)
    return [span("tool.execution", start, end, tool, **fields), tool]


def flat(turns):
    return [each for turn in turns for each in turn]


def saved(folder, turns):
    folder.mkdir(exist_ok=True)
    recording(folder, flat(turns))
    return folder
