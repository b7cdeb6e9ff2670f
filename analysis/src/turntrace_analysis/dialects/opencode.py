"""opencode."""

from turntrace_analysis.dialect import Dialect

dialect = Dialect("opencode", services=["opencode"], types={"SessionPrompt.prompt": "interaction"})
