"""The manual's samples run, its links lead somewhere, and its tables say what the code does."""

import dataclasses
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
import turntrace
from turntrace import _hookspecs
from turntrace._model import _outcomes

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SAMPLES = {
    f"{page.relative_to(ROOT)}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
}


def table(page, heading):
    """The rows of the table whose first heading this is, each cell as the words that it has in backticks."""
    text = (ROOT / "docs" / page).read_text("utf-8")
    rows = re.search(rf"^\| {re.escape(heading)}.*\n\|-.*\n((?:\|.*\n)+)", text, re.M)[1].splitlines()
    return [[re.findall("`(.*?)`", cell) or cell.split() for cell in row.split("|")[1:-1]] for row in rows]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_runs_and_leaves_a_sound_tree(python, tmp_path, name):
    run_tests = "if __name__ == '__main__':\n    import pytest\n    raise SystemExit(pytest.main([__file__]))"
    done = python(SAMPLES[name] + (run_tests if "def test_" in SAMPLES[name] else ""))

    assert "turntrace:" not in done.stderr
    if list(tmp_path.glob(".turntrace/*.jsonl")):
        subprocess.run([sys.executable, "-m", "turntrace_cli", "check"], cwd=tmp_path, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_settings_and_their_defaults(traces):
    documented = {row[0][0]: row[1][0] for row in table("settings.md", "Setting")}

    defaults = turntrace.Setup().config.settings
    assert documented == {
        name: "none" if value in (None, (), "", {}) else str(value) for name, value in defaults.items()
    }


def test_the_span_types_their_phases_and_factories(traces):
    rows = table("spans.md", "Type | Phase")

    assert {row[0][0]: int(row[1][0]) for row in rows} == {
        t.name: t.phase for t in turntrace.Setup().config.types.values()
    }
    for _, _, [factory], [module], _ in rows:
        name, *arguments = re.findall(r"\w+", factory)
        parameters = inspect.signature(getattr(sys.modules[module], name)).parameters.values()
        assert arguments == [found.name for found in parameters if found.kind is found.POSITIONAL_OR_KEYWORD]


def test_the_fields_and_their_attributes(traces):
    documented, types = {}, []
    for named, [field, *_], keys in table("spans.md", "Type | Field"):
        types = named or types
        documented |= {(name, field): tuple(keys) for name in types}

    tracing = turntrace.Setup(namespace="NS").tracing()
    plans = {name: tracing.make_plan(span_type) for name, span_type in tracing.config.types.items()}
    keys = {name: plan.keys | {f: (key,) for f, (key, _) in plan.content.items()} for name, plan in plans.items()}
    assert documented == {(name, field): found for name in keys for field, found in keys[name].items()}


def test_the_hooks_and_their_arguments():
    specs = [(name, spec) for name, spec in vars(_hookspecs).items() if name.startswith("turntrace_")]

    assert [row[0][0] for row in table("guides/plugin.md", "Hook")] == [
        f"{name}({', '.join(inspect.signature(spec).parameters)})" for name, spec in specs
    ]


def test_the_exports_the_arguments_of_a_type_and_the_outcomes():
    def names(page, heading):
        return {re.match(r"\w+", word)[0] for row in table(page, heading) for word in row[0]}

    assert names("api.md", "`turntrace.`") == set(turntrace.__all__)
    assert names("guides/plugin.md", "`SpanType` argument") == {
        f.name for f in dataclasses.fields(turntrace.SpanType) if f.init
    }
    assert names("guides/plugin.md", "In a hook") <= set(dir(turntrace.Span))
    assert names("spans.md", "Outcome") == set(_outcomes.OUTCOMES)
