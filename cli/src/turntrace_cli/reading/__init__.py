"""From files to turns.

Most callers want `read_turns(paths)`, which holds everything at once, or `Reader(paths).traces()`, which streams.
For spans that are already in memory, pass the bytes to `decode` and its records to `tree.build_turns`.
"""

from turntrace_cli.reading.documents import decode
from turntrace_cli.reading.files import InputError, NoTurn, default_folder
from turntrace_cli.reading.reader import Reader
from turntrace_cli.reading.selection import last_turn, read_turns, turns_since

__all__ = ["InputError", "NoTurn", "Reader", "decode", "default_folder", "last_turn", "read_turns", "turns_since"]
