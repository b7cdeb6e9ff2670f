"""A process of its own, which stands in the process group beside the supervisor and the program.

Nobody knows its id, so a signal that reaches it was sent to the whole group, and the program has that one already.
It starts with the signals blocked. For each signal number on its input, it answers whether that signal has come.
If its input ends, the supervisor has been killed, and the program must not outlive it.
"""

import contextlib
import os
import signal
import sys

if __name__ == "__main__" and sys.platform != "win32":
    program = int(sys.argv[1])
    while question := os.read(0, 1):
        has_come = question[0] in signal.sigpending()
        if has_come:
            signal.sigwait([question[0]])
        os.write(1, b"y" if has_come else b"n")
    with contextlib.suppress(OSError):
        os.kill(program, signal.SIGKILL)
