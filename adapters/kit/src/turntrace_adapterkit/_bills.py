"""The usage fields of a request that is billed in several parts, or written in two."""

from collections.abc import Sequence

from turntrace_llm.pricing import COUNTS

from .messages import Json

_SUMMED = (*COUNTS, "reported_cost_usd")


def as_one(parts: Sequence[Json]) -> Json:
    """The fields for a request that is billed in these parts."""
    fields: Json = {"billed_parts": [{k: v for k, v in part.items() if k != "response_id"} for part in parts]}
    for name in _SUMMED:
        if counts := [part[name] for part in parts if part.get(name) is not None]:
            fields[name] = sum(counts)
    return fields


def not_yet_written(parts: Sequence[Json], written: Sequence[Json]) -> Json:
    """The fields for a continuation, which holds only what was added since the span before it."""
    whole, before = as_one(parts), as_one(written)
    added = {name: whole[name] - before.get(name, 0) for name in _SUMMED if name in whole}
    if "output_tokens" not in before:  # that span has no cost, so this one has the cost of the whole
        added["billed_parts"] = whole["billed_parts"]
    return added
