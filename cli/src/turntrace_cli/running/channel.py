"""How the command and the processes of its run talk: variables one way, and lines in a journal file the other."""

import os

# The leading underscore keeps these apart from the settings.
JOURNAL = "_TURNTRACE_RUN_JOURNAL"  # the journal's path; `start` looks for it too
SUPERVISOR = "_TURNTRACE_RUN_SUPERVISOR"  # the command's process id
PROGRAM = "_TURNTRACE_RUN_PROGRAM"  # the program's main file, above which the project's settings are
IMPORTS = "_TURNTRACE_RUN_IMPORTS"  # the modules whose import turns tracing on, or AT_ONCE
AT_ONCE = "*"

# The kinds of entry in the journal.
STARTED, FOLDER, MESSAGE, LOST_SPANS = "started", "folder", "message", "lost-spans"
_FULL_BYTES = 2**20


def in_a_run() -> bool:
    return bool(os.environ.get(JOURNAL))


def write(kind: str, text: str = "") -> None:
    """Add an entry. A process can outlive its run, and then there is no journal, and nobody to tell."""
    try:
        journal = os.open(os.environ[JOURNAL], os.O_WRONLY | os.O_APPEND)
    except KeyError, OSError:
        return
    try:
        size = os.fstat(journal).st_size
        is_known = kind == STARTED and size > 0
        if not is_known and size < _FULL_BYTES:
            os.write(journal, f"{kind} {text}\0".encode(errors="backslashreplace"))
    except OSError:
        pass
    finally:
        os.close(journal)


def read(path: str, kind: str) -> list[str]:
    """The texts of one kind of entry, each once, in order."""
    try:
        with open(path, encoding="utf-8", errors="replace") as journal:
            entries = [entry.partition(" ") for entry in journal.read().split("\0")]
    except OSError:  # something in the run has cleared the temporary folder
        return []
    return list(dict.fromkeys(text for its_kind, _, text in entries if its_kind == kind))
