"""The turntrace adapter for litellm."""
