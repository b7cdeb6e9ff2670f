"""The baseline: by hand, on the SDK and its official exporter."""

from opentelemetry.sdk.trace import TracerProvider

from benchmarks.by_hand import turn

from .official import export_from

__all__ = ["flush", "turn"]

flush = export_from(TracerProvider()).force_flush
