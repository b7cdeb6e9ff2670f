"""Puts the page together: its markup, style, script and data in one file."""

import base64
import hashlib
import re
from collections.abc import Sequence
from graphlib import TopologicalSorter
from importlib.resources import files
from string import Template
from typing import Any

import msgspec
from turntrace_analysis import Diff, Turn, Without

from turntrace_cli.reports.page_data import diff_data, page_data

_STYLES = ("base.css", "overview.css", "turn.css", "diff.css")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


def as_html(turns: Sequence[Turn], title: str, without: Without = None, order: str = "first") -> bytes:
    """Strays among the turns count in the totals. `order` is that of the list: `first`, `last` or `slowest`."""
    return _page(page_data(turns, title, without) | {"order": order})


def diff_as_html(diff: Diff, before: Turn, after: Turn) -> bytes:
    """`before` and `after` are the typical turn of each side."""
    title = f"{diff.before.name} → {diff.after.name}"
    return _page(page_data([before, after], title) | {"order": "first", "diff": diff_data(diff)})


def _page(report: dict[str, Any]) -> bytes:
    style, script = "\n".join(map(_asset, _STYLES)), _script("main.js")
    # With no "<" in it, no name can end the element that holds the data.
    data = msgspec.json.encode(report).decode().replace("<", "\\u003c")
    policy = f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}"
    return Template(_asset("page.html")).substitute(policy=policy, style=style, script=script, data=data).encode()


def _script(entry: str) -> str:
    """A module and all that it imports, as one. They then share a scope, so their top-level names must differ."""
    sources: dict[str, str] = {}
    pending = [entry]
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name] = _asset(name)
            pending += _IMPORT.findall(sources[name])
    order = TopologicalSorter({name: _IMPORT.findall(source) for name, source in sources.items()}).static_order()
    return "\n".join(_EXPORT.sub("", _IMPORT.sub("", sources[name])) for name in order)


def _asset(name: str) -> str:
    return (files(__package__) / "page" / name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
