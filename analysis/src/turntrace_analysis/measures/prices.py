"""The cost of a call, by the rule of `turntrace_llm.pricing` and the user's setting `prices`."""

import functools
import os
from pathlib import Path
lazy import tomllib

from turntrace_llm.pricing import Prices, cost_of, parse_prices

from turntrace_analysis.errors import InputError
from turntrace_analysis.spans import Call


def cost_of_call(call: Call, when: int) -> tuple[float | None, bool]:
    """The cost in dollars if it is known, and whether all or a part of it is missing."""
    prices = configured_prices()
    if call.cost_usd is not None and not prices:  # only `prices` can overrule a recorded cost
        return call.cost_usd, call.billing is not None and "cost_incomplete" in call.billing and bool(
            call.billing["cost_incomplete"]
        )
    fields = {
        **(call.billing or {}),
        "model": call.model,
        "provider": call.provider,
        "input_tokens": call.input_tokens,
        "output_tokens": call.output_tokens,
        "cache_read_tokens": call.cache_read_tokens,
        "cache_write_tokens": call.cache_write_tokens,
        "reasoning_tokens": call.reasoning_tokens,
        "cost_usd": call.cost_usd,
    }
    cost = cost_of(fields, when / 1e9, prices)
    return (cost.usd, cost.incomplete) if cost else (None, True)


@functools.cache
def configured_prices() -> Prices | None:
    """From `TURNTRACE_PRICES`, else from the nearest pyproject.toml. Each new reader has it looked up again."""
    source = "TURNTRACE_PRICES"
    try:
        given = os.environ.get(source)
        if not given and (project := _nearest_project()) and b"turntrace" in (data := project.read_bytes()):
            source = f"[tool.turntrace] of {project}"
            given = tomllib.loads(data.decode("utf-8-sig")).get("tool", {}).get("turntrace", {}).get("prices")
        return parse_prices(given) if given else None
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f"The setting `prices` in {source} cannot be used: {error}") from None


def _nearest_project() -> Path | None:
    try:
        here = Path.cwd()
    except FileNotFoundError:
        return None
    return next((path for folder in (here, *here.parents) if os.path.isfile(path := folder / "pyproject.toml")), None)
