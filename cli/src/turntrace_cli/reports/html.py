"""Puts the page together: its markup, style, script and data in one file."""

import base64
import hashlib
from importlib.resources import files
from string import Template

import msgspec
from turntrace_analysis import Turn

from turntrace_cli.reports.page_data import page_data

# They become one script, in this order.
_SCRIPTS = ("parts.js", "turns.js", "timeline.js", "rows.js", "details.js", "waterfall.js", "main.js")


def as_html(turns: list[Turn], title: str) -> bytes:
    style, script = _asset("page.css"), "\n".join(map(_asset, _SCRIPTS))
    # With no "<" in it, no name can end the element that holds the data.
    data = msgspec.json.encode(page_data(turns, title)).decode().replace("<", "\\u003c")
    policy = f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}"
    return Template(_asset("page.html")).substitute(policy=policy, style=style, script=script, data=data).encode()


def _asset(name: str) -> str:
    return (files(__package__) / "page" / name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
