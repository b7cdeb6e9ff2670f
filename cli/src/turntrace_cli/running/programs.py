"""From the words after `turntrace run` to the process that they mean."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from collections.abc import Sequence
from importlib.machinery import PathFinder
from typing import NamedTuple

import click

_PYTHON = re.compile(r"(python|pypy)[\d.]*[tw]?(\.exe)?", re.IGNORECASE)
_SCRIPT_SUFFIXES = (".py", ".pyw", ".pyz", ".pyc")
_ASK_FOR_TURNTRACE = "import pkgutil; print('turntrace_cli' in [module[1] for module in pkgutil.iter_modules()])"


class CannotRun(click.ClickException):
    """The exit code is what Python gives for a missing script, or a shell for a missing command."""

    def __init__(self, message: str, exit_code: int = 2) -> None:
        super().__init__(message)
        self.exit_code = exit_code  # type: ignore[misc]


class Program(NamedTuple):
    executable: str
    argv: list[str]
    main_file: str | None
    """The project's settings are above this file."""


def module(name: str, arguments: Sequence[str]) -> Program:
    package = name.partition(".")[0]
    if not package or not (PathFinder.find_spec(package, [os.getcwd()]) or importlib.util.find_spec(package)):
        raise CannotRun(f"there is no module {name!r}")
    return Program(sys.executable, [sys.executable, "-m", name, *arguments], _file_of_module(name))


def script_or_command(name: str, arguments: Sequence[str]) -> Program:
    """A Python script runs with our own Python. Anything else is a command, found as a shell finds it."""
    if main_file := _file_of_script(name):
        return Program(sys.executable, [sys.executable, "--", name, *arguments], main_file)
    if name.endswith(_SCRIPT_SUFFIXES):
        raise CannotRun(f"there is no file {name!r}")
    # Our environment's commands are found too when it has not been activated.
    executable = shutil.which(name) or shutil.which(name, path=sysconfig.get_path("scripts"))
    if executable is None:
        if os.path.isdir(name):
            raise CannotRun(f"{name!r} is a folder without a __main__.py")
        if os.path.exists(name):
            raise CannotRun(f"{name!r} is no Python script, and cannot be executed", 126)
        raise CannotRun(f"there is no script or command {name!r}", 127)
    if not _PYTHON.fullmatch(os.path.basename(executable)):
        return Program(executable, [name, *arguments], os.path.abspath(executable))
    # Python finds its environment by its own name, so that name has to lead to this very file.
    return Program(executable, [executable, *arguments], _main_file_in(arguments))


def python_without_turntrace(program: Program) -> str | None:
    """The interpreter that the program plainly uses, if turntrace is not installed for it."""
    python = program.executable
    if not _PYTHON.fullmatch(os.path.basename(python)):
        python = _interpreter_of(python) or sys.executable
    if os.path.dirname(python) == os.path.dirname(sys.executable) and os.path.samefile(python, sys.executable):
        return None
    try:
        answer = subprocess.run([python, "-E", "-c", _ASK_FOR_TURNTRACE], stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return None  # starting the program will fail too, and say why
    return None if answer.stdout.rstrip().endswith(b"True") else python


def _file_of_script(name: str) -> str | None:
    path = os.path.abspath(name)
    if os.path.isdir(path):
        main = os.path.join(path, "__main__.py")
        return main if os.path.isfile(main) else None
    if not os.path.isfile(path):
        return None
    if name.endswith(_SCRIPT_SUFFIXES):
        return path
    words = _shebang(path)
    if shutil.which(path) is None:  # it cannot be executed, so it is a script, unless it is meant for something else
        is_python = not words or any(_PYTHON.fullmatch(os.path.basename(word)) for word in words)
        return path if is_python and not shutil.which(name) else None
    # A file that names no Python of its own gets ours.
    wants_any_python = len(words) == 2 and os.path.basename(words[0]) == "env" and _PYTHON.fullmatch(words[1])
    return path if wants_any_python or (not words and os.name == "posix" and zipfile.is_zipfile(path)) else None


def _file_of_module(name: str) -> str | None:
    """Found without importing anything, since none of the program may run in this process."""
    folders: list[str] | None = [os.getcwd(), *sys.path]
    for part in [*name.split("."), "__main__"]:
        spec = PathFinder.find_spec(part, folders)
        if spec is None:
            return None  # Python says so itself, unless it has other ways to find the module
        if spec.submodule_search_locations is None:
            return spec.origin
        folders = list(spec.submodule_search_locations)
    return None


def _main_file_in(arguments: Sequence[str]) -> str | None:
    """Of a command line that begins with `python`."""
    for index, word in enumerate(arguments):
        if word == "-c":
            break
        if word == "-m":
            return _file_of_module("".join(arguments[index + 1 : index + 2]))
        if os.path.exists(word):
            return _file_of_script(word)
    return None


def _interpreter_of(script: str) -> str | None:
    for word in _shebang(script):
        if _PYTHON.fullmatch(os.path.basename(word)):
            return shutil.which(word)
    return None


def _shebang(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            line = file.readline(1024)
    except OSError:
        return []
    return os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
