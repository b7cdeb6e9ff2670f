"""The turntrace adapter for anthropic."""
