"""Installing as a user does: plain pip or uv, a fresh environment, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ENV = {name: value for name, value in os.environ.items() if not name.startswith(("OTEL_", "TURNTRACE_", "MAKE"))}
UV = [sys.executable, "-m", "uv"]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=ENV, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture
def repository(tmp_path):
    """The checkout as it stands, as a git repository of its own."""
    for name in ("core", "analysis", "cli", "plugins", "adapters", "examples"):
        shutil.copytree(ROOT / name, tmp_path / "repo" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "Makefile"):
        shutil.copy(ROOT / name, tmp_path / "repo")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "all"]):
        run(*git, *command, cwd=tmp_path / "repo")
    return tmp_path / "repo"


@pytest.fixture
def scripts(tmp_path):
    run(*UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    return tmp_path / "env/bin"


def pip_install(scripts, *requirements):
    pip = [sys.executable, "-m", "pip", "--python", scripts / "python"]
    run(*pip, "install", "--no-compile", *requirements, cwd=scripts.parent)


def uv_install(scripts, *requirements):
    run(*UV, "pip", "install", "--python", scripts / "python", *requirements, cwd=scripts.parent)


def assert_the_example_runs(scripts, folder):
    done = run(scripts / "turntrace", "run", shutil.copy(ROOT / "examples/coding_agent.py", folder), cwd=folder)
    turn, background = json.loads(run(scripts / "turntrace", "show", "--all", "--json", cwd=folder).stdout)["turns"]

    assert "exit code 0" in done.stdout
    assert "tool.blocked_on_user" in done.stderr
    assert (turn["type"], turn["outcome"], background["type"]) == ("interaction", "completed", "subagent")
    assert all(turn["time_ms"][category] > 0 for category in ("model", "user", "hook", "tool"))


def test_pip_installs_the_whole_from_a_git_url(repository, scripts, tmp_path):
    pip_install(scripts, f"git+{repository.as_uri()}")

    assert_the_example_runs(scripts, tmp_path)


def test_the_wheels_install_together_and_ship_their_types(repository, scripts, tmp_path):
    run("make", "dist", f"UV={Path(sys.executable).with_name('uv')}", f"VENV={sys.prefix}", cwd=repository)
    uv_install(scripts, *repository.glob("dist/*.whl"))
    shutil.rmtree(repository)

    assert_the_example_runs(scripts, tmp_path)
    assert len(list(tmp_path.glob("env/lib/*/*/turntrace*/py.typed"))) == len(
        list(ROOT.glob("[acp]*/**/pyproject.toml"))
    )


@pytest.mark.parametrize(
    ("plugin", "factory"),
    [("llm", "llm_request"), ("tools", "tool"), ("hooks", "hook"), ("subagent", "subagent")],
)
def test_the_core_and_one_plugin_work_alone(repository, scripts, tmp_path, plugin, factory):
    uv_install(scripts, *(f"git+{repository.as_uri()}#subdirectory={part}" for part in ("core", f"plugins/{plugin}")))
    program = f"""if True:
        import turntrace, turntrace_{plugin}
        from opentelemetry.sdk.trace import TracerProvider
        turntrace.configure(tracer_provider=TracerProvider())
        with turntrace.interaction() as turn, turntrace_{plugin}.{factory}("x") as span:
            print(span.otel.name, span.parent is turn, list(turntrace.Setup().plugins))
    """

    done = run(scripts / "python", "-c", program, cwd=tmp_path)
    assert (done.stdout, done.stderr) == (f"turntrace.{factory} True ['{plugin}']\n", "")


def test_an_outsiders_plugin_installs_and_passes_its_own_test(repository, scripts, tmp_path):
    uv_install(scripts, repository / "core", repository / "examples/retrieval_plugin", "pytest")
    test = shutil.copy(repository / "examples/retrieval_plugin/test_acme_retrieval.py", tmp_path)

    assert "1 passed" in run(scripts / "pytest", test, cwd=tmp_path).stdout
