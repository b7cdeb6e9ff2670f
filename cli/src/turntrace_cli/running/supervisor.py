"""Runs the program as a child, so that nobody around can tell: it gets each signal once, and we end as it did.

The child stays in our process group, with our terminal and files. So Ctrl-C, or a signal to the whole group, reaches
it directly, and only a signal that was sent to us alone has to be passed on. `witness` tells the two apart.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NoReturn

from .programs import Program

if sys.platform == "win32":

    class Supervisor:
        """The console gives Ctrl-C to every process, and there are no other signals to pass on."""

        def run(self, program: Program, environment: Mapping[str, str]) -> int:
            signal.signal(signal.SIGINT, lambda *_: None)
            return subprocess.call(program.argv, executable=program.executable, env=environment, close_fds=False)

        def exit_as(self, code: int) -> NoReturn:
            sys.exit(code)

else:
    import resource

    _NAMES = ("HUP", "INT", "QUIT", "ABRT", "USR1", "USR2", "ALRM", "TERM", "CONT", "TSTP", "TTIN", "TTOU", "WINCH")
    _PASSED_ON = {signal.Signals[f"SIG{name}"] for name in _NAMES}
    _AWAITED = {*_PASSED_ON, signal.SIGCHLD}
    _IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
    _GROUP_SECONDS = 0.05  # `timeout` and systemd signal us first, and the others just after

    class Supervisor:
        """Make it before any thread starts: from then on signals wait for `run`, whichever thread they are for."""

        def __init__(self) -> None:
            signal.signal(signal.SIGCHLD, lambda *_: None)  # without a handler, some systems discard it
            self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)

        def run(self, program: Program, environment: Mapping[str, str]) -> int:
            """The exit code, or the negative number of the signal that ended the program. Raises OSError."""
            child = os.posix_spawn(
                program.executable, program.argv, environment, setsigmask=self._mask, setsigdef=_IGNORED_BY_PYTHON
            )
            witness = _Witness(child)
            _give_up_input_and_output()
            try:
                while True:
                    number = signal.sigwait(_AWAITED)
                    if number != signal.SIGCHLD:
                        _pass_on(number, child, witness)
                    elif (code := _exit_code(child)) is not None:
                        return code
            finally:
                witness.dismiss()
                while late := signal.sigpending() & _AWAITED:  # they were meant for the program
                    signal.sigwait(late)
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT, signal.SIGTERM, signal.SIGTSTP])

        def exit_as(self, code: int) -> NoReturn:
            """A shell's loop stops only if its command died of the signal, and not if it exited with 130."""
            if code < 0:
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would overwrite the program's core dump
                with suppress(OSError):  # SIGKILL has no handler to reset
                    signal.signal(-code, signal.SIG_DFL)
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [-code])
                signal.raise_signal(-code)
                code = 128 - code  # the first process of a container is immune to its own signals
            sys.exit(code)

    class _Witness:
        def __init__(self, child: int) -> None:
            # By a relative name, so that it is spared when someone signals every process named like ours.
            self._process = subprocess.Popen(
                [os.path.realpath(sys.executable), "-I", "-S", "witness.py", str(child)],
                cwd=os.path.dirname(__file__),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
            )

        def has_seen(self, number: int) -> bool:
            assert self._process.stdin and self._process.stdout
            try:
                self._process.stdin.write(bytes([number]))
                return self._process.stdout.read(1) == b"y"
            except OSError:
                return False

        def dismiss(self) -> None:
            with self._process:
                self._process.kill()

    def _pass_on(number: int, child: int, witness: _Witness) -> None:
        time.sleep(_GROUP_SECONDS)
        if not witness.has_seen(number):
            with suppress(OSError):
                os.kill(child, number)
        elif number in signal.sigpending():  # it was sent to us and then to the group
            signal.sigwait([number])

    def _exit_code(child: int) -> int | None:
        """Collects every child that has ended: the first process of a container inherits the orphans."""
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG | os.WUNTRACED)
            if pid == 0:
                return None
            if pid == child and not os.WIFSTOPPED(status):
                return os.waitstatus_to_exitcode(status)
            if pid == child and _is_job_control(os.WSTOPSIG(status)):
                os.kill(os.getpid(), signal.SIGSTOP)  # the shell is waiting for us, not for the program

    def _is_job_control(number: int) -> bool:
        """A SIGSTOP away from a terminal comes from a tool that will continue the program itself, and not us."""
        return number != signal.SIGSTOP or os.isatty(2)

    def _give_up_input_and_output() -> None:
        """If the program closes its end of a pipe, the other end must see that."""
        nothing = os.open(os.devnull, os.O_RDWR)
        for stream in (sys.__stdin__, sys.__stdout__):
            if stream:  # else it was closed from the start, and its number may be a file of ours by now
                os.dup2(nothing, stream.fileno())
