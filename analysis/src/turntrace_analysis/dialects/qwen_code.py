"""qwen-code."""

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.spans import CATEGORY_OF

_INTERRUPTIONS = {name: name for name in ("cancelled", "aborted", "denied", "paused")}

dialect = Dialect(
    "qwen-code",
    scopes=["qwen-code"],
    span_names=["qwen-code.*"],
    types={f"qwen-code.{name}": name for name in CATEGORY_OF},
    keys={"time_to_first_token_ms": ["ttft_ms"]},
    outcomes=dict.fromkeys(
        ("*.subagent.status", "*.turn_status", "tool.failure_kind", "execution_status"), _INTERRUPTIONS
    ),
    unreported=(),
    exact=True,
)
