"""Turns or a comparison as one HTML page, and turns as a trace for Perfetto."""

from turntrace_cli.reports.html import as_html, diff_as_html
from turntrace_cli.reports.perfetto import as_perfetto

__all__ = ["as_html", "as_perfetto", "diff_as_html"]
