"""Ids, and the sampler that keeps a linked root with its invoker."""

import os
import random
from collections.abc import Sequence

from opentelemetry.context import Context
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Decision, ParentBased, Sampler, SamplingResult
from opentelemetry.trace import Link, SpanContext, SpanKind, TraceState, get_current_span
from opentelemetry.util.types import Attributes

_SAMPLE, _DROP = Decision.RECORD_AND_SAMPLE, Decision.DROP
_random = random.Random()  # seeded by the system; `random.seed()` does not reach it
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)


class OwnIds(IdGenerator):
    def generate_span_id(self) -> int:
        return _random.getrandbits(64) or 1

    def generate_trace_id(self) -> int:
        return _random.getrandbits(128) or 1

    def is_trace_id_random(self) -> bool:
        return True


class WithInvoker(Sampler):
    """A linked root follows the span that launched it, as a child follows its parent. `usual` decides the rest."""

    def __init__(self, usual: Sampler) -> None:
        self._usual = usual
        self._follows_parent = isinstance(usual, ParentBased)
        # Before 1.46, a span starts with only the attributes that its sampler hands back.
        self._hands_back = bool(ALWAYS_ON.should_sample(None, 1, "", attributes={"a": 1}).attributes)

    def should_sample(
        self,
        parent_context: Context | None,
        trace_id: int,
        name: str,
        kind: SpanKind | None = None,
        attributes: Attributes = None,
        links: Sequence[Link] | None = None,
        trace_state: TraceState | None = None,
    ) -> SamplingResult:
        leader = get_current_span(parent_context).get_span_context()
        if self._follows_parent and leader.is_valid:
            state: TraceState | None = leader.trace_state
        elif invoker := links and _invoker(links):
            leader, state = invoker, None
        else:
            return self._usual.should_sample(parent_context, trace_id, name, kind, attributes, links)
        decision = _SAMPLE if leader.trace_flags.sampled else _DROP
        return SamplingResult(decision, attributes if self._hands_back else None, state)

    def get_description(self) -> str:
        return f"WithInvoker{{{self._usual.get_description()}}}"


def _invoker(links: Sequence[Link]) -> SpanContext | None:
    for link in links:
        marks = (link.attributes or {}).items()
        if link.context.is_valid and any(key.endswith(".link.kind") and value == "invoker" for key, value in marks):
            return link.context
    return None
