"""Subagent spans for turntrace: isolation, links and depth."""
