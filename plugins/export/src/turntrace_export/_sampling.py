"""Ids, and the sampler that keeps a linked root with its invoker."""

import os
import random
from collections.abc import Sequence

from opentelemetry.context import Context
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF, ALWAYS_ON, Sampler, SamplingResult
from opentelemetry.trace import Link, SpanKind, TraceState
from opentelemetry.util.types import Attributes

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
    """Decides as `usual` does, except that a linked root follows the span that launched it."""

    def __init__(self, usual: Sampler) -> None:
        self._usual = usual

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
        sampler = self._usual
        for link in links or ():
            marks = link.attributes or {}
            if link.context.is_valid and any(key.endswith(".link.kind") and marks[key] == "invoker" for key in marks):
                sampler = ALWAYS_ON if link.context.trace_flags.sampled else ALWAYS_OFF
        return sampler.should_sample(parent_context, trace_id, name, kind, attributes, links)

    def get_description(self) -> str:
        return f"WithInvoker{{{self._usual.get_description()}}}"
