"""The turntrace adapter for openai-agents."""
