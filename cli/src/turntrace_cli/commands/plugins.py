"""`turntrace plugins`: what is installed, what is on, and which setting decided it."""

import json
import os
import sys
from collections.abc import Iterator
from importlib.metadata import entry_points
from typing import Any

import click
import turntrace
from turntrace_analysis import InputError

from turntrace_cli import options
from turntrace_cli.running import project
from turntrace_cli.views.terminal import Line, Terminal, cells, safe


@click.command()
@click.argument("script", required=False, type=click.Path(exists=True, dir_okay=False))
@options.as_json
@options.colour
def command(script: str | None, as_json: bool, colour: bool | None) -> None:
    """List what is installed, what is on, and which setting decided it.

    With SCRIPT, the [tool.turntrace] table that applies to that program counts too. The program is not run, so what
    it passes to configure() does not.
    """
    problems: list[str] = []
    # Settings are looked for above the main script, and this command's own is not the one meant.
    with project.main_file(script and os.path.abspath(script)):
        setup = turntrace.Setup(problems.append)
    report = _report(setup)
    if as_json:
        click.echo(json.dumps(report, default=str))
    else:
        Terminal(sys.stdout, colour).write(_lines(report))
    if problems:
        raise InputError("\n".join(problems))


def _report(setup: turntrace.Setup) -> dict[str, Any]:
    config = setup.config
    packages = {each.name: each.dist for each in entry_points(group="turntrace") if each.dist}
    plugins = []
    for name in sorted({*setup.plugins, *setup.failed_plugins}):
        on, reason = setup.decide_plugin(name)
        if name in setup.failed_plugins:
            reason += f": {setup.failed_plugins[name]!r}"
        package = f"{packages[name].name} {packages[name].version}" if name in packages else ""
        plugins.append({"name": name, "on": on, "package": package, "reason": reason})
    types = []
    for name, span_type in sorted(config.types.items(), key=lambda item: (item[1].phase, item[0])):
        on, reason = setup.decide_type(name)
        types.append({"name": name, "on": on, "plugin": setup.owners[name], "phase": span_type.phase, "reason": reason})
    return {
        "plugins": plugins,
        "span_types": types,
        "settings": [
            {"name": name, "value": value, "source": config.sources[name]} for name, value in config.settings.items()
        ],
        "profiles": sorted({each.name for each in entry_points(group="turntrace.config")}),
    }


def _lines(report: dict[str, Any]) -> Iterator[Line]:
    yield from _table(("plugin", "state", "package", "decided by"), report["plugins"])
    yield from _table(("span type", "state", "plugin", "phase", "decided by"), report["span_types"])
    yield from _table(("setting", "value", "from"), report["settings"])
    yield [("profiles: ", "bold"), (safe(", ".join(report["profiles"])), "")]


def _table(headings: tuple[str, ...], items: list[dict[str, Any]]) -> Iterator[Line]:
    rows = [[safe(_text(value)) for value in item.values()] for item in items]
    widths = [max(map(cells, column)) + 2 for column in zip(headings, *rows, strict=True)]
    styles = {"on": "green", "off": "yellow", "default": "dim"}
    for number, row in enumerate([headings, *rows]):
        yield [
            piece
            for text, width in zip(row, widths, strict=True)
            for piece in ((text, styles.get(text, "") if number else "bold"), (" " * (width - cells(text)), ""))
        ]
    yield []


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    if isinstance(value, tuple | list):
        return ", ".join(map(str, value)) or "none"
    return "none" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)
