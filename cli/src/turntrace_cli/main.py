"""The entry point. A command's module is imported only when that command is asked for."""

import importlib
import pkgutil
import sys

import click
lazy from turntrace_analysis import InputError

from turntrace_cli import commands

_JOBS = {
    "Record": ("run", "listen", "send"),
    "Explain a turn": ("show", "list", "report"),
    "Look across turns": ("stats", "advise", "export"),
    "Catch regressions": ("diff", "check"),
    "Set up": ("plugins",),
}


class _UnusableInput(click.ClickException):
    exit_code = 2  # 1 is kept for what `check` and `diff` find


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__) if module.name[0] != "_")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        sys.set_lazy_imports("normal")  # protobuf's generated modules fail if every import is lazy
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for job, names in _JOBS.items():
            with formatter.section(job):
                found = ((name, self.get_command(ctx, name)) for name in names)
                formatter.write_dl([(name.ljust(width), each.get_short_help_str(120)) for name, each in found if each])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.ClickException, click.exceptions.Exit:
            raise
        except Exception as error:
            if isinstance(error, InputError):
                raise _UnusableInput(str(error)) from None
            raise


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="turntrace-cli", prog_name="turntrace")
def main() -> None:
    """See where an agent's time and money went, what changed, and what to fix first."""
