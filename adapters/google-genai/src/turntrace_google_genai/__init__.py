"""The turntrace adapter for google-genai."""
