"""What `turntrace run` is made of. Every Python process of a run imports this, so it imports nothing itself.

In the command:  `programs` says what to start, `supervisor` starts it and passes signals on, `recording` prepares
its environment, and `summary` prints its turns afterwards.

In the traced processes:  `turntrace_run.pth` calls `startup`, which waits for a reason to turn tracing on. `plugin`
and `other_tracers` then have other libraries' spans recorded too.

`channel` is what the two sides tell each other.
"""
