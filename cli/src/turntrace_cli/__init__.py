"""The `turntrace` command: options, terminal views, the report and the receiver.

It makes no spans, and holds no rule about them: what a trace means is decided in `turntrace_analysis`.
"""
