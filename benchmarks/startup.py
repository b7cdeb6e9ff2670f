"""The CPU time that `turntrace run` adds to a Python process that never calls a model.

    python -m benchmarks.startup

Each program runs with and without the variables of a live run, in interleaved rounds. The figures are medians.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile

from .harness import ROUNDS, clean_environment

PROGRAMS = {
    "imports nothing traceable": "pass",
    "imports OpenTelemetry's API": "import opentelemetry.trace",
    "imports openai": "import openai",
}
RUN = [sys.executable, "-m", "turntrace_cli", "run"]
HOLD_A_RUN_OPEN = "import json, os; print(json.dumps(dict(os.environ)), flush=True); input()"


def milliseconds(command, environment, folder):
    def spent():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    subprocess.run(command, env=environment, cwd=folder, check=True, stderr=subprocess.DEVNULL)
    return (spent() - before) * 1000


def report_added(measure, plain, traced, folder):
    rounds = [(milliseconds(*plain, folder), milliseconds(*traced, folder)) for _ in range(ROUNDS + 1)][1:]
    added = statistics.median(with_run - without for without, with_run in rounds)
    print(
        f"{measure:<52} {added:>6.1f} ms, to {statistics.median(without for without, _ in rounds):.0f} ms", flush=True
    )


def main():
    outside = clean_environment()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as folder:
        with subprocess.Popen([*RUN, sys.executable, "-c", HOLD_A_RUN_OPEN], env=outside, cwd=folder, **pipes) as run:
            inside = json.loads(run.stdout.readline())
            for name, code in PROGRAMS.items():
                command = [sys.executable, "-c", code]
                report_added(f"A process that {name}", (command, outside), (command, inside), folder)
        command = [sys.executable, "-c", "pass"]
        report_added("The command itself, once a run", (command, outside), ([*RUN, *command], outside), folder)


if __name__ == "__main__":
    main()
