"""The turntrace adapter for langgraph."""
