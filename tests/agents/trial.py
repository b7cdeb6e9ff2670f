"""Runs the real coding agents through `turntrace run`, and compares what is recorded with the scripted model's truth.

    python tests/agents/trial.py FOLDER [AGENT...]

FOLDER is where npm has installed them: see docs/coding-agents.md. This is no part of `make test`.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import setups
from scripted_model import ASIDE, ScriptedModel
from turntrace_analysis import load

# The prompts of one session, each with the least that it takes, in seconds, of model, tool and hook.
SESSION = {
    "shell": (1.6, 1.5, 1.0),
    "failing": (1.1, 1.0, 0.7),
    "retry": (1.2, 0, 0),
    "subagent": (1.1, 0, 0),
    "refused": (0.3, 0, 0),
}


def main(folder, *agents):
    if os.environ.get("TRIAL_IS_ISOLATED") != "1":
        isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
        return subprocess.call([*isolated, sys.executable, *sys.argv], env={**os.environ, "TRIAL_IS_ISOLATED": "1"})
    programs = Path(folder).resolve() / "node_modules/.bin"
    faults = 0
    for agent in agents or setups.TOOLS:
        model = ScriptedModel(setups.TOOLS[agent])
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            for number, script in enumerate(SESSION):
                recording = Path(home, "recordings", script)
                model.given.clear()
                printed = run(programs, agent, Path(home), model.url, script, recording, resume=number > 0)
                wrong = compare(agent, script, recording, model.given) if recording.exists() else ["no recording"]
                print(f"{agent:9} {script:9} {'; '.join(wrong) or 'right'}", flush=True)
                if wrong:
                    print(printed)
                    faults += 1
    return 1 if faults else 0


def run(programs, agent, home, url, script, recording, resume):
    (program, *arguments), variables = getattr(setups, agent)(home, url, f"SCRIPT_{script}", resume)
    path = os.pathsep.join([str(Path(shutil.which("node")).parent), os.defpath])
    environment = {"HOME": str(home), "PATH": path, "TURNTRACE_RECORD_DIR": str(recording), **variables}
    project = home / "project"
    project.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "turntrace_cli", "run", str(programs / program), *arguments]
    done = subprocess.run(
        command, cwd=project, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600
    )
    return done.stderr


def compare(agent, script, recording, answers):
    """What is wrong. A busy machine makes everything slower, so times are only held to the script's as a floor."""
    turns = list(load(recording))
    prompts = [turn for turn in turns if turn.root.type == "interaction"]
    if len(prompts) != 1:
        return [f"{len(prompts)} turns"]
    (turn,) = prompts
    told, spans = turn.to_dict(), [span for each in turns for span in each.spans]
    # Some agents ask the model things of their own between turns, and Codex does not wait for its subagent's answer.
    scripted = [answer.tokens for answer in answers if answer is not ASIDE and answer.status == 200]
    counted = [(call.input_tokens, call.cache_read_tokens, call.output_tokens) for span in spans if (call := span.call)]
    counted = [tokens for tokens in counted if tokens[0] and tokens != ASIDE.tokens]
    if (agent, script) == ("codex", "subagent"):
        scripted = [tokens for tokens in scripted if tokens in counted or tokens[0] > 1000]
    checks = {
        "tokens": sorted(counted) == sorted(scripted),
        "outcome": told["outcome"] == ("failed" if script == "refused" else "completed"),
        "failed tools": sum(span.has_failed for span in spans if span.type == "tool") == 2 * (script == "failing"),
        "subagents": sum(span.type == "subagent" for span in spans) == (script == "subagent"),
        "retries": script != "retry" or told["model_ms"]["retry"] >= 600,
        "privacy": not any(
            secret in file.read_bytes()
            for file in recording.iterdir()
            for secret in (b"SCRIPT_", b"sleep ", b"/no/such")
        ),
    }
    for category, seconds in zip(("model", "tool", "hook"), SESSION[script], strict=True):
        checks[f"{category} time"] = category in told["unreported"] or told["time_ms"][category] >= 900 * seconds
    return [f"wrong {name}" for name, is_right in checks.items() if not is_right]


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
