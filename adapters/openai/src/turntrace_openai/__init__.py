"""The turntrace adapter for openai."""
