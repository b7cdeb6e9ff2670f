"""turntrace's own spans, under any namespace."""

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.draft import Draft
from turntrace_analysis.facts import OTHER_COUNTS
from turntrace_analysis.spans import AGENTS, BRIDGE, CATEGORY_OF, DUPLICATE, WORKFLOW, Span, nearest_above

_MEASURE_A_CATEGORY = ("llm_request", "tool.blocked_on_user", "hook", "tool")
_REQUEST_FIELDS = (
    "service_tier",
    "speed",
    "failed_attempts",
    "retry_seconds",
    "time_to_first_token",
    "reported_cost_usd",
)


def _revise(draft: Draft) -> None:
    inferred = []
    for span in draft.spans:
        if span.type == "interaction" or span.type == "subagent":
            if span.inferred:
                inferred.append(span)
                span.unreported = ("user", "hook")  # the gap between two requests may hide either
            elif isinstance(off := span.fact("types_off"), list):
                span.unreported = tuple(CATEGORY_OF[name] for name in off if name in _MEASURE_A_CATEGORY)
    if inferred:
        _give_way(draft, inferred)
        _put_requests_where_they_ran(draft)


def _give_way(draft: Draft, inferred: list[Span]) -> None:
    """A loop that was inferred from a client's requests is no turn if another library traced its agent."""
    owners = nearest_above(draft.spans, AGENTS | {WORKFLOW, "tool"})
    real = [span for span in draft.spans if span.type in AGENTS and not span.inferred and not span.is_exact]
    for loop in inferred:
        owner = owners[loop]
        around = [each for each in real if owners[each] is owner and each.start <= loop.start and loop.end <= each.end]
        agent = min(around, key=lambda span: span.duration, default=owner)
        if agent is None:
            continue
        if agent.type == "tool":
            draft.retype(loop, "subagent")
        else:
            draft.mark_duplicate(loop, agent)


def _put_requests_where_they_ran(draft: Draft) -> None:
    """A request of a loop that gave way stands right under the agent, beside the framework's step that made it."""
    for twin in [span for span in draft.spans if span.type == DUPLICATE]:
        request = draft.find(str(twin.attributes.get("turntrace.same_call_as")))
        if request is None or request.parent is None or request.parent is twin.parent:
            continue
        step = twin.parent
        while step is not None and step is not request and step is not request.parent:
            step = step.parent
        if step is request.parent:
            draft.move(request, twin.parent)


dialect = Dialect(
    "turntrace",
    priority=100,
    types_by_attribute={
        "log.bridge": {"true": BRIDGE},
        "turntrace.duplicate": {"true": DUPLICATE},
        "turntrace.same_call_as": lambda span_id: DUPLICATE,
        "turntrace.type": str,
    },
    keys={
        **{field: [f"*.{field}"] for field in ("attempt", "cost_usd", "cost_source", "cost_incomplete")},
        **{field: [f"*.llm_request.{field}"] for field in _REQUEST_FIELDS},
        **{field: [f"*.llm_request.usage.{field}"] for field in (*OTHER_COUNTS, "billed_parts")},
        "rolled_up_input_tokens": ["*.usage.input_tokens"],
        "rolled_up_output_tokens": ["*.usage.output_tokens"],
        "agent": ["gen_ai.agent.name", "*.subagent.name"],
        "invocation_kind": ["*.subagent.invocation_kind"],
        "hook_event": ["hook_event"],
        "hook_name": ["hook_name"],
        "types_off": ["turntrace.types_off"],
    },
    outcomes={"*.outcome": {name: name for name in ("cancelled", "aborted", "denied", "paused")}},
    unreported=(),
    exact=True,
    revise=_revise,
)
