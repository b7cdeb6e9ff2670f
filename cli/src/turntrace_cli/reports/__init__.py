"""`report`: turns as one HTML page, or as a trace for Perfetto."""

from turntrace_cli.reports.html import as_html
from turntrace_cli.reports.perfetto import as_perfetto

__all__ = ["as_html", "as_perfetto"]
