"""What `turntrace run` is made of. Every Python process of a run imports this, so it imports nothing itself.

In the command, `programs` says what to start, `recording` prepares its environment, and `listening` receives what it
sends. `supervisor` starts it and passes signals on, and `summary` prints its turns afterwards.

In the traced processes, `start` calls `startup`, which waits for a reason to turn tracing on. `plugin`
then labels the turns and other libraries' spans (`labelling`), and `quiet` keeps messages out of the output.

`channel` is what the two sides tell each other.
"""

import os


def start() -> None:
    """`turntrace_run.start` has every Python process call this as it starts, so it must be quick."""
    if os.environ.get("_TURNTRACE_RUN_JOURNAL"):  # `channel.JOURNAL`, without the cost of its import
        from . import startup

        startup.begin()
