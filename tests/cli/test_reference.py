"""The manual's tables agree with the code."""

import re
from pathlib import Path

import click
import pytest
from turntrace_analysis.faults import FAULTS, NOTES
from turntrace_cli.main import main

from tests.cli.made import as_json, attributes, link_to, run, span, turn, turns

DOCS = Path(__file__).parents[2] / "docs"
CONTEXT = click.Context(main)
SELECTING = ("show", "list", "report", "stats", "advise", "export", "diff", "check")


def table_words(heading, page="commands.md", column=0):
    """What stands in backticks in one column of the tables under a heading."""
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", (DOCS / page).read_text("utf-8"), re.M | re.S)[1]
    cells = [line.split("|")[column + 1] for line in section.splitlines() if line.startswith("|")]
    return [word for cell in cells for word in re.findall(r"`([^` ]+)[^`]*`", cell)]


def test_every_command_is_listed():
    assert sorted(table_words("The `turntrace` command")) == main.list_commands(CONTEXT)


@pytest.mark.parametrize("name", main.list_commands(CONTEXT))
def test_every_option_is_listed(name):
    options = [each for each in main.get_command(CONTEXT, name).params if isinstance(each, click.Option)]
    listed = {word for word in table_words(name) if word.startswith("-")}
    if name in SELECTING:
        listed |= set(table_words("Selecting turns"))
    assert listed == {flag for option in options for flag in option.opts + option.secondary_opts}


def test_every_json_key_is_listed():
    spans = turn()
    spans[-1]["status"] = {"code": 2, "message": "no"}
    spans[-1]["attributes"] += attributes({"turntrace.inferred": True})
    found = turns(spans=[*spans, span("subagent", 10, 20, links=link_to(spans[-1]))])[0]
    assert set(table_words("show --json")) == {*found, *found["usage"], "failed_attempts"}
    assert set(table_words("stats --json")) == set(as_json("stats", spans=spans))


def test_every_kind_of_finding_is_listed():
    assert [word for word in table_words("check") if not word.startswith("-")] == [*FAULTS, "over_budget", *NOTES]


def test_the_help_puts_every_command_under_a_job():
    sections = run("--help").stdout.split("\n\n")[3:]
    rows = [line for section in sections for line in section.splitlines()[1:]]
    assert sorted(row.split()[0] for row in rows if row[2] != " ") == main.list_commands(CONTEXT)
    assert sections[0].startswith("Record:")
