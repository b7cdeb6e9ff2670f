"""Where turntrace spans go when the host has no provider: a local recorder, or OTLP."""
