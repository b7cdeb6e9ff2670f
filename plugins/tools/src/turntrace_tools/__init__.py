"""Tool calls for turntrace: the call, the wait for approval and the execution."""
