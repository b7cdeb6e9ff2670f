"""Model requests for turntrace: streams, usage, cost and their roll-up."""
