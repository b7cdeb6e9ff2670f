"""`turntrace run`: run any command, traced, and print its turns."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from turntrace_cli.running import listening, programs, summary
from turntrace_cli.running.recording import Recording
from turntrace_cli.running.supervisor import Supervisor


def _labels(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    labels = {}
    for text in given:
        key, equals, labels[key] = text.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"{text!r} is not KEY=VALUE, such as release=42")
    return labels


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("-m", "is_module", is_flag=True, help="COMMAND is a module, as in `python -m`.")
@click.option(
    "--label", "labels", multiple=True, metavar="KEY=VALUE", callback=_labels, help="Label every turn. Can be repeated."
)
@click.option("--listen", is_flag=True, help="Also receive OTLP from the command, which may be in any language.")
@click.argument("name", metavar="COMMAND")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
def command(is_module: bool, labels: dict[str, str], listen: bool, name: str, args: tuple[str, ...]) -> None:
    """Run a script or any command with tracing on, and print its turns.

    Every Python process that it starts is traced, and so are Claude Code, Codex, Gemini CLI, opencode and qwen-code.
    The turns go to standard error, and the exit code is the command's.

    \b
      turntrace run agent.py
      turntrace run uvicorn app:app --workers 4
      turntrace run claude -p "Fix the test"
    """
    program = programs.module(name, args) if is_module else programs.script_or_command(name, args)
    sender = listening.sender_of(program, listen)
    with tempfile.TemporaryDirectory(prefix="turntrace-", ignore_cleanup_errors=True) as folder:
        recording = Recording(program, labels, journal=Path(folder, "journal"))
        obstacle = _obstacle(program, sender)
        if obstacle:
            summary.say(obstacle)
        supervisor = Supervisor()
        with ExitStack() as stack:
            environment = {**os.environ, **recording.variables}
            if sender and not obstacle:
                program, variables = sender.sending_to(stack.enter_context(listening.receiving(recording)))
                environment.update(variables)
            try:
                code = supervisor.run(program, environment)
            except OSError as error:
                raise programs.CannotRun(f"cannot run {name!r}: {error.strerror}", 126) from None
        try:
            summary.print_summary(recording, sender, explain=not obstacle)
        except BrokenPipeError, KeyboardInterrupt:
            pass
        except Exception as error:  # the exit code stays the command's
            summary.say(f"the turns could not be printed ({type(error).__name__}); try `turntrace show`.")
    supervisor.exit_as(code)


def _obstacle(program: programs.Program, sender: listening.Sender | None) -> str | None:
    """Why the command will not be recorded, if that is known before it starts."""
    if sender:
        if chosen := sender.own_endpoint():
            return f"{chosen} says where {sender.name} sends its traces, so we will record nothing that goes there."
    elif python := programs.python_without_turntrace(program):
        return f"turntrace is not installed for {python}, so that Python runs untraced."
    return None
