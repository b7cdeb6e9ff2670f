"""Claude Code."""

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.spans import CATEGORY_OF

dialect = Dialect(
    "claude-code",
    scopes=["com.anthropic.claude_code*"],
    span_names=["claude_code.*"],
    types={f"claude_code.{name}": name for name in CATEGORY_OF},
    keys={"time_to_first_token_ms": ["first_content_ms", "ttft_ms"]},
    unreported=["hook"],
    exact=True,
)
