"""The turntrace adapter for claude-agent-sdk."""
