"""One run's recording: the environment that makes its processes write it, and what they left."""

import os
import sys
import urllib.parse
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType

import turntrace
from turntrace_export.files import files_of_run

from . import channel, project
from .programs import CannotRun, Program

_MOST_MESSAGES = 20
_PACKAGES_THAT_PATCH_NOTHING = ("turntrace_adapterkit", "turntrace_cli", "turntrace_export", "turntrace_logbridge")


class Recording:
    """The files of a run are known by an id in their names. Raises `CannotRun` for a wrong setting."""

    def __init__(self, program: Program, labels: Mapping[str, str], journal: Path) -> None:
        self.id = os.urandom(4).hex()
        journal.touch()
        self._journal = str(journal)
        self._own_messages: dict[str, None] = {}
        # Variables, not arguments: they outlive the program's own `configure()`, and reach its subprocesses.
        self.variables = {"TURNTRACE_RUN_ID": self.id}
        if labels:
            self.variables["TURNTRACE_LABELS"] = _with_labels(os.environ.get("TURNTRACE_LABELS", ""), labels)
        try:
            with project.main_file(program.main_file):
                setup = turntrace.Setup(labels=self.variables.get("TURNTRACE_LABELS"))
        except ValueError as error:
            raise CannotRun(str(error).removeprefix("turntrace: ")) from None
        self.config = setup.config
        self.folder = Path(self.config.settings["record_dir"]).absolute()
        self.variables |= {
            "TURNTRACE_RECORD_DIR": str(self.folder),
            channel.JOURNAL: self._journal,
            channel.SUPERVISOR: str(os.getpid()),
            channel.PROGRAM: program.main_file or "",
            channel.IMPORTS: " ".join(_imports_that_start_tracing(setup)),
        }

    def reached_python(self) -> bool:
        """Whether any process of the run was a Python that has turntrace."""
        return bool(channel.read(self._journal, channel.STARTED))

    def has_lost_spans(self) -> bool:
        return bool(channel.read(self._journal, channel.LOST_SPANS))

    def messages(self) -> list[str]:
        """What the program's descendants, and our receiver, would have printed."""
        return [*channel.read(self._journal, channel.MESSAGE), *self._own_messages][:_MOST_MESSAGES]

    def add_message(self, message: str) -> None:
        if len(self._own_messages) < _MOST_MESSAGES:
            self._own_messages[message] = None

    def files(self) -> list[Path]:
        folders = {self.folder, *map(Path, channel.read(self._journal, channel.FOLDER))}
        return [file for folder in folders for file in files_of_run(folder, self.id)]


def _with_labels(earlier: str, labels: Mapping[str, str]) -> str:
    pairs = [f"{_quoted(key)}={_quoted(value)}" for key, value in labels.items()]
    return ",".join([earlier, *pairs] if earlier else pairs)


def _quoted(text: str) -> str:
    return urllib.parse.quote(text, safe="", errors="surrogateescape")


def _imports_that_start_tracing(setup: turntrace.Setup) -> Iterator[str]:
    """Each plugin's own module, and the library that each adapter waits for."""
    for name, plugin in setup.plugins.items():
        module = plugin.__name__ if isinstance(plugin, ModuleType) else type(plugin).__module__
        package = module.partition(".")[0]
        yield module if name == "run" else package
        if libraries := _libraries_of(package):
            yield from libraries
        elif hasattr(plugin, "turntrace_configure") and package not in _PACKAGES_THAT_PATCH_NOTHING:
            yield channel.AT_ONCE  # we cannot tell what it traces


def _libraries_of(package: str) -> set[str]:
    """By the class's name, since the command does not depend on the adapter kit."""
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] == package]
    values = [value for module in modules for value in vars(module).values()]
    return {value.module for value in values if type(value).__qualname__ == "Adapter" and hasattr(value, "module")}
