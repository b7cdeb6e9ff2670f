"""Turns or a comparison as one HTML page, and turns as a trace for Perfetto."""

lazy from turntrace_cli.reports.html import as_html, diff_as_html
lazy from turntrace_cli.reports.perfetto import as_perfetto

__all__ = ["as_html", "as_perfetto", "diff_as_html"]
