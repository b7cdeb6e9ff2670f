"""`turntrace run`: run any command, traced, and print its turns."""

import os
import tempfile
from contextlib import ExitStack, suppress

import click

from turntrace_cli.running import programs, summary
from turntrace_cli.running.recording import Recording
from turntrace_cli.running.supervisor import Supervisor


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("-m", "is_module", is_flag=True, help="COMMAND is a module, as in `python -m`.")
@click.argument("name", metavar="COMMAND")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
def command(is_module: bool, name: str, args: tuple[str, ...]) -> None:
    """Run a script or any command with tracing on, and print its turns.

    Every Python process that it starts is traced, and so are Claude Code, Codex, Gemini CLI, opencode and qwen-code.
    The turns go to standard error, and the exit code is the command's.

    \b
      turntrace run agent.py
      turntrace run uvicorn app:app --workers 4
      turntrace run claude -p "Fix the test"
    """
    program = programs.module(name, args) if is_module else programs.script_or_command(name, args)
    with ExitStack() as stack:
        journal = os.path.join(stack.enter_context(tempfile.TemporaryDirectory(prefix="turntrace-")), "journal")
        open(journal, "x").close()
        recording = Recording(program, {}, journal)
        if python := programs.python_without_turntrace(program):
            summary.say(f"turntrace is not installed for {python}, so that Python runs untraced.")
        supervisor = Supervisor()
        try:
            code = supervisor.run(program, {**os.environ, **recording.variables})
        except OSError as error:
            raise programs.CannotRun(f"cannot run {name!r}: {error.strerror}", 126) from None
        with suppress(OSError, KeyboardInterrupt):
            summary.print_summary(recording, explain=not python)
    supervisor.exit_as(code)
