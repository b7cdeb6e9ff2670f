"""`turntrace run`: run a program in this process, traced, and print its turns."""

import atexit
import builtins
import importlib.machinery
import importlib.util
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, ModuleType

import click
import turntrace
import turntrace_export

_MOST_TURNS = 50


class _CannotRun(click.ClickException):
    exit_code = 2


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("-m", "is_module", is_flag=True, help="PROGRAM is a module, as in `python -m`.")
@click.argument("program")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
def command(is_module: bool, program: str, args: tuple[str, ...]) -> None:
    """Run a Python program with tracing on, and print its turns.

    The turns go to standard error, and the exit code is the program's.
    """
    run = _Run()
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__builtins__ = builtins  # type: ignore[attr-defined]
    sys.argv = [program, *args]
    load = _find_module(main, program) if is_module else _find_script(main, program)
    run.configure()
    try:
        exec(load(), vars(main))
    except SystemExit:
        raise
    except _CannotRun:
        atexit.unregister(run.finish)
        raise
    except BaseException as error:  # as Python would report it, without our frames
        trace = error.__traceback__
        while trace and (trace.tb_frame.f_globals is globals() or "importlib" in trace.tb_frame.f_code.co_filename):
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        run.was_interrupted = isinstance(error, KeyboardInterrupt)
        sys.exit(130 if run.was_interrupted else 1)


def _find_script(main: ModuleType, script: str) -> Callable[[], CodeType]:
    path = os.path.abspath(script)
    if not os.path.exists(path):
        is_python = os.path.basename(script).startswith("python")
        raise _CannotRun(f"there is no file {script!r}{'; name the script alone, without `python`' * is_python}")
    if spec := importlib.machinery.PathFinder.find_spec("__main__", [path]):  # a folder or a zip file
        _search_first(path)
        main.__file__ = spec.origin
        return lambda: _code_of(main, spec)
    if os.path.isdir(path):
        raise _CannotRun(f"{script!r} is a folder without a __main__.py")
    _search_first(os.path.dirname(os.path.realpath(path)))
    loader = main.__loader__ = importlib.machinery.SourceFileLoader("__main__", path)
    main.__file__ = path
    return lambda: compile(loader.get_data(path), path, "exec", dont_inherit=True)


def _find_module(main: ModuleType, name: str) -> Callable[[], CodeType]:
    def find(name: str) -> importlib.machinery.ModuleSpec:
        try:
            if spec := name.partition(".")[0] and importlib.util.find_spec(name):
                return spec
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):  # the program's own failed import
                raise
        raise _CannotRun(f"there is no module {name!r}")

    def load() -> CodeType:
        spec = find(name)
        code = _code_of(main, spec if spec.submodule_search_locations is None else find(f"{name}.__main__"))
        sys.argv[0] = main.__file__ or name
        return code

    _search_first(os.getcwd())
    # The settings are found from the outermost package, so that none of the program runs before tracing is on.
    outermost = find(name.partition(".")[0])
    main.__file__ = outermost.origin
    for folder in () if outermost.origin else outermost.submodule_search_locations or ():
        inner = os.path.join(folder, *name.split(".")[1:])
        main.__file__ = next(filter(os.path.isfile, (f"{inner}.py", os.path.join(inner, "__main__.py"))), None)
    return load


def _search_first(folder: str) -> None:
    if not sys.flags.safe_path:
        sys.path[0] = folder


def _code_of(main: ModuleType, spec: importlib.machinery.ModuleSpec) -> CodeType:
    main.__spec__, main.__loader__, main.__file__, main.__package__ = spec, spec.loader, spec.origin, spec.parent
    code: CodeType | None = getattr(spec.loader, "get_code", lambda name: None)(spec.name)
    if code is None:
        raise _CannotRun(f"the module {spec.name!r} has no Python code to run")
    return code


class _Run:
    """This run's files, its subprocesses' too, are known by an id in their names."""

    def __init__(self) -> None:
        self.was_interrupted = False
        self._id = os.urandom(4).hex()
        self._pid, self._search_path = os.getpid(), list(sys.path)

    def configure(self) -> None:
        # Variables, not arguments: they outlive the program's own `configure()`, and reach its subprocesses.
        os.environ["TURNTRACE_RUN_ID"] = self._id
        atexit.register(self.finish)  # first, so that it runs after the program's threads and exit handlers, and ours
        try:
            turntrace.configure(global_providers=False)
        except ValueError as error:
            atexit.unregister(self.finish)
            raise _CannotRun(str(error).removeprefix("turntrace: ")) from None
        for folder in turntrace_export.recording_folders():
            os.environ["TURNTRACE_RECORD_DIR"] = str(folder)

    def finish(self) -> None:
        if os.getpid() != self._pid:
            return
        sys.path[:] = self._search_path
        with suppress(OSError, ValueError, AttributeError):  # the program may have closed it
            sys.stdout.flush()
        with suppress(OSError, ValueError, KeyboardInterrupt):
            self._print_turns()
        if self.was_interrupted and os.name == "posix":  # so that a shell's loop stops too
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            os.kill(self._pid, signal.SIGINT)

    def _print_turns(self) -> None:
        from turntrace_analysis import InputError, read_turns

        from turntrace_cli.views import print_turns

        stream = sys.__stderr__
        assert stream
        folders = turntrace_export.recording_folders()
        files = [
            file
            for folder in folders
            for file in folder.glob(f"*-{self._id}????????[-.]*")
            if file.suffixes in ([".jsonl"], [".open"])
        ]
        try:
            turns = read_turns(files) if files else []
        except InputError:
            turns = []
        if not turns:
            hint = "Wrap each in `turntrace.interaction()`, or see `turntrace plugins` for the frameworks traced."
            click.echo(f"turntrace: no turns were recorded.{f' {hint}' * (not turntrace_export.lost_spans())}", stream)
            return
        click.echo(file=stream)
        print_turns(turns[-_MOST_TURNS:], stream)
        if len(turns) > _MOST_TURNS:
            click.echo(f"\nThe last {_MOST_TURNS} of {len(turns)} turns. For all: turntrace show --all", stream)
        stream.flush()
