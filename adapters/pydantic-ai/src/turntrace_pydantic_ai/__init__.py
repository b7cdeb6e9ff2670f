"""The turntrace adapter for pydantic-ai."""
