"""The turntrace adapter for mcp."""
