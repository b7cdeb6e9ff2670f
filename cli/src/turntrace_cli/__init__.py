"""The `turntrace` command. It reads and moves traces, and makes no spans."""
