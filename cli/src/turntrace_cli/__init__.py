"""The turntrace command: read and move agent traces."""
