"""How adapters attach, each case in a process of its own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import wrapt
from turntrace_adapterkit.patching import Patch

from examples.scripted_model import ScriptedModel
from tests.adapters.model_clients.apis import SCRIPT

ROOT = Path(__file__).parents[2]
CALLS = """
def call():
    history = [{"role": "user", "content": "hi"}]
    print(chat.chat.completions.create(model="gpt-4o", messages=history).choices[0].message.content)
    print(claude.messages.create(model="claude-x", messages=history, max_tokens=9).content[0].text)
"""
CLIENTS = """
import anthropic, openai
chat, claude = openai.OpenAI(), anthropic.Anthropic()
chat.chat.completions, claude.messages
"""
CONFIGURE = "import turntrace; turntrace.configure()\n"
TOY = """
import sys, turntrace, turntrace_adapterkit
adapter = turntrace_adapterkit.Adapter("toy", module="toy", distribution="pluggy", versions={!r})
adapter.configure(turntrace.Setup().config, lambda: {} or [])
"""


@pytest.fixture
def server():
    with ScriptedModel(SCRIPT) as server:
        yield server


@pytest.fixture
def env(server):
    keys = {"OPENAI_API_KEY": "unused", "ANTHROPIC_API_KEY": "unused"}
    return {"OPENAI_BASE_URL": server.url, "ANTHROPIC_BASE_URL": server.anthropic_url, **keys}


def recorded(folder):
    lines = [json.loads(line) for path in folder.glob(".turntrace/*.jsonl") for line in path.read_bytes().splitlines()]
    scopes = [scope for line in lines for resource in line["resourceSpans"] for scope in resource["scopeSpans"]]
    return [span["name"] for scope in scopes for span in scope["spans"]]


@pytest.mark.parametrize("opening", [CONFIGURE + CLIENTS, CLIENTS + CONFIGURE], ids=["ours first", "theirs first"])
def test_each_call_is_one_span_whichever_is_imported_first(python, server, env, tmp_path, opening):
    done = python(opening + CALLS + "call(); turntrace.configure(); call()", env=env)
    assert (done.stdout, done.stderr) == ("one two three\n" * 4, "")
    assert recorded(tmp_path) == ["turntrace.llm_request", "turntrace.interaction"] * 4
    assert not [headers for _, headers in server.requests if "traceparent" in headers]


def test_a_hosts_provider_gets_each_call_once(python, server, env):
    host = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(export.SimpleSpanProcessor(export.ConsoleSpanExporter(formatter=lambda s: s.name + "\\n")))
"""
    done = python(host + CONFIGURE + CLIENTS + CALLS + "call()", env=env)
    assert done.stdout == "turntrace.llm_request\nturntrace.interaction\none two three\n" * 2
    assert ["traceparent" in headers for _, headers in server.requests] == [False, True]


def test_configure_imports_no_framework_and_nothing_that_only_a_framework_needs(python):
    loaded = python(CONFIGURE + "import sys; print(*sys.modules)").stdout.split()
    assert {"turntrace_openai", "turntrace_anthropic"} <= set(loaded)
    assert not {"openai", "anthropic", "agents", "pydantic_ai", "langgraph", "wrapt", "packaging"} & set(loaded)


@pytest.mark.parametrize(("versions", "patches"), [("<0.1", "None"), (">0.1", "1 / 0")])
def test_a_version_that_does_not_fit_is_said_once_and_the_app_runs_on(python, tmp_path, versions, patches):
    (tmp_path / "toy.py").write_text("answer = 42", encoding="utf-8")
    app = "import importlib, toy; importlib.reload(toy); print(toy.answer, adapter.on)"
    done = python(TOY.format(versions, patches) + app)
    assert done.stdout == "42 False\n"
    assert done.stderr.count("the toy adapter does not fit pluggy") == 1


def test_a_watched_module_is_imported_as_ever(python, tmp_path):
    (tmp_path / "toy.py").write_text("import missing_until_later", encoding="utf-8")
    app = """
import contextlib, importlib.util
print(importlib.util.find_spec("toy").loader.is_package("toy"))
with contextlib.suppress(ImportError):
    import toy
sys.modules["missing_until_later"] = sys
import toy
print(type(toy.__loader__).__name__, toy.__spec__.loader is toy.__loader__)
"""
    done = python(TOY.format(">0.1", "print('installed')") + app)
    assert done.stdout == "False\ninstalled\nSourceFileLoader True\n"


def test_the_example_runs_offline(tmp_path):
    command = [sys.executable, "-m", "turntrace_cli", "run", ROOT / "examples/with_clients.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=True)
    assert done.stdout == "It is snowing.\n"
    assert recorded(tmp_path) == [f"turntrace.{name}" for name in ("llm_request", "tool", "llm_request", "interaction")]


def test_no_patch_is_applied_unless_all_of_them_fit(python, tmp_path):
    (tmp_path / "toy.py").write_text("def one(): return 1\ndef two(renamed): return 2", encoding="utf-8")
    patches = "[Patch(toy, 'one', lambda f: lambda: 0), Patch(toy, 'two', lambda f: f, parameters=['old'])]"
    opening = "import toy\nfrom turntrace_adapterkit.patching import Patch\n"
    done = python(opening + TOY.format(">0.1", patches) + "print(toy.one(), adapter.on)")
    assert done.stdout == "1 False\n"
    assert "toy.two has no parameter 'old'" in done.stderr


@pytest.mark.parametrize("kind", [lambda function: function, classmethod, staticmethod])
def test_an_instrumentation_that_came_first_gets_the_same_arguments(kind):
    class Transport:
        send = kind(lambda *args: args[-1])

    seen = []

    def theirs(wrapped, instance, args, kwargs):
        seen.append((instance, args))
        return wrapped(*args, **kwargs)

    wrapt.wrap_function_wrapper(Transport, "send", theirs)
    transport = Transport()
    transport.send("request")

    Patch(Transport, "send", lambda original: lambda *args: original(*args).upper()).apply()

    assert transport.send("request") == "REQUEST"
    assert seen == [seen[0], seen[0]]


LAZY_FRAMEWORKS = """
lazy import {module}
import runpy, sys, turntrace
turntrace.configure()
assert "{module}" not in sys.modules
{module}.__name__
sys.path.insert(0, {examples!r})
runpy.run_module("with_{example}", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("module", "example"), [("agents", "openai_agents"), ("pydantic_ai", "pydantic_ai"), ("langgraph", "langgraph")]
)
def test_a_framework_is_traced_when_every_import_is_lazy(python, tmp_path, module, example):
    app = LAZY_FRAMEWORKS.format(module=module, example=example, examples=str(ROOT / "examples"))
    done = python(app, env={"PYTHON_LAZY_IMPORTS": "all", "PYDANTIC_AI_NO_VERSION_CHECK": "1"})
    assert "turntrace" not in done.stderr
    kinds = ("interaction", "llm_request", "tool", "tool.execution", "tool.blocked_on_user", "hook", "subagent")
    assert set(recorded(tmp_path)) == {f"turntrace.{kind}" for kind in kinds}


def test_a_name_that_the_library_lacks_is_found_missing_at_once_when_every_import_is_lazy(python, tmp_path):
    (tmp_path / "toy.py").write_text("def one(): return 1", encoding="utf-8")
    (tmp_path / "toy_adapter").mkdir()
    files = {
        "__init__": "def patches():\n    from ._parts import PATCHES\n    return PATCHES",
        "_parts": "from ._names import gone\nPATCHES = []",
        "_names": "from toy import gone",
    }
    for name, source in files.items():
        (tmp_path / "toy_adapter" / f"{name}.py").write_text(source, encoding="utf-8")
    app = TOY.replace("lambda: {} or []", "__import__('toy_adapter').patches").format(">0.1")
    done = python(app + "import toy; print(toy.one(), adapter.on)", env={"PYTHON_LAZY_IMPORTS": "all"})
    assert done.stdout == "1 False\n"
    assert "does not fit" in done.stderr


def test_a_function_fits_although_only_type_checkers_know_its_annotations():
    class Agent:
        def run(self, state: OnlyWhileTypeChecking):  # noqa: F821
            pass

    Patch(Agent, "run", lambda original: original, parameters=["state"]).check()
    with pytest.raises(LookupError):
        Patch(Agent, "run", lambda original: original, parameters=["other"]).check()
