"""Signals, the terminal, standard input and the exit code are as they would be without `run`."""

import os
import signal
import sys

import psutil
import pytest

from tests.run.project import TURNTRACE, eventually, finish, needs_posix

pytestmark = needs_posix

WAITS = """
    import os, time, turntrace
    from turntrace_tools import tool
    with turntrace.interaction(), tool("mine"):
        print(os.getpid(), flush=True)
        for _ in range(2000):  # Python misses a SIGINT that comes just as a sleep begins, until that sleep ends
            time.sleep(0.1)
    """
# It reports each signal as it comes. SIGWINCH has the highest number, so it is passed on after any that came before.
REPORTS = """
    import signal
    awaited = [signal.SIGHUP, signal.SIGINT, signal.SIGUSR1, signal.SIGTERM, signal.SIGWINCH]
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    print("ready", flush=True)
    while (number := signal.sigwait(awaited)) != signal.SIGWINCH:
        print(signal.Signals(number).name, flush=True)
    """


def started(project, code):
    process = project.start(project.write("agent.py", code))
    first_line = process.stdout.readline()
    eventually(lambda: len(psutil.Process(process.pid).children()) == 2)  # the program and the witness
    return process, first_line


@pytest.mark.parametrize("send", [os.kill, getattr(os, "killpg", None)], ids=["to us", "to the group"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_as_it_ends_the_program_and_the_turn_is_printed(project, send, number):
    process, _ = started(project, WAITS)
    send(process.pid, number)
    result = finish(process)
    assert result.returncode == -number and "tool mine" in result.stderr and "aborted" in result.stderr


def test_each_signal_arrives_once_whether_it_is_sent_to_us_or_to_the_group(project):
    process, _ = started(project, REPORTS)
    for send, name in [(os.killpg, "SIGINT"), (os.kill, "SIGHUP"), (os.kill, "SIGUSR1"), (os.killpg, "SIGTERM")]:
        send(process.pid, signal.Signals[name])
        assert process.stdout.readline() == f"{name}\n"
    process.send_signal(signal.SIGWINCH)
    assert process.stdout.read() == "" and finish(process).returncode == 0


def test_the_program_does_not_outlive_a_killed_run(project):
    process, pid = started(project, WAITS)
    program = psutil.Process(int(pid))
    process.kill()
    finish(process)

    def has_ended():
        try:
            return program.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(has_ended)


def test_a_killed_program_kills_the_run(project):
    process, pid = started(project, WAITS)
    os.kill(int(pid), signal.SIGKILL)
    assert finish(process).returncode == -signal.SIGKILL


def test_the_run_stops_and_goes_on_with_the_program(project):
    code = "import os, signal; print(flush=True); input(); os.kill(os.getpid(), signal.SIGTSTP); print('went on')"
    # The system discards SIGTSTP in a group that has no parent in its session, so this plays the shell.
    shell = f"""
        import os, signal, subprocess
        job = subprocess.Popen({[*TURNTRACE, "run", "python", "-c", code]}, process_group=0)
        print(os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1]), flush=True)
        os.killpg(job.pid, signal.SIGCONT)
        print(job.wait())
        """
    result = finish(project.spawn([sys.executable, project.write("shell.py", shell)]), "\n")
    assert result.stdout == "\nTrue\nwent on\n0\n"


def test_the_program_starts_with_the_signals_and_files_that_it_would_have_had(project):
    look = "grep -E 'Sig(Blk|Ign)' /proc/self/status | cut -c1-7,18-; ls /proc/self/fd"  # not the C library's own
    if not os.path.exists("/proc/self/status"):
        pytest.skip("needs /proc")

    def seen(*before):
        return finish(project.spawn(["nohup", "sh", "-c", 'exec "$@" 7</dev/null', "-", *before, "sh", "-c", look]))

    assert seen(*TURNTRACE, "run").stdout == seen().stdout != ""


def test_standard_input_is_the_programs(project):
    assert finish(project.start("cat"), "typed\n").stdout == "typed\n"


def test_a_run_works_with_its_standard_streams_closed(project):
    command = [*TURNTRACE, "run", "--listen", "python", "-c", "from turns import turn; turn('mine')"]
    assert finish(project.spawn(["sh", "-c", 'exec "$@" <&- >&- 2>&-', "-", *command])).returncode == 0
    assert project.tools() == ["mine"]


def test_the_program_has_the_terminal_and_gets_one_ctrl_c(project):
    check = "import os; assert os.isatty(0) and os.tcgetpgrp(0) == os.getpgrp()"
    script = project.write("agent.py", f"\n    {check}{REPORTS}")
    terminal = f"""
        import os, pty, signal, time, psutil
        pid, keyboard = pty.fork()
        if pid == 0:
            os.execv({sys.executable!r}, {[*TURNTRACE, "run", script]})
        screen = open(keyboard, closefd=False)
        assert screen.readline() == "ready\\n"
        while len(psutil.Process(pid).children()) < 2:
            time.sleep(0.01)
        os.write(keyboard, b"\\x03")
        print(screen.readline(), end="")
        os.kill(pid, signal.SIGWINCH)
        print(screen.readline(), end="")
        os.wait()
        """
    interrupt, following = project.python(project.write("terminal.py", terminal)).stdout.splitlines()
    assert interrupt.endswith("SIGINT") and following.startswith("turntrace: no turns")
