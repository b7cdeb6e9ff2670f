"""Gemini CLI."""

from turntrace_analysis.dialect import Dialect

dialect = Dialect("gemini-cli", scopes=["gemini-cli"], group_by=["session.id"])
