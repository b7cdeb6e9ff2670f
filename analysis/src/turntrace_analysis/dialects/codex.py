"""Codex."""

from turntrace_analysis.dialect import Dialect

dialect = Dialect("codex", services=["codex*"], types={"session_task.turn": "interaction"})
