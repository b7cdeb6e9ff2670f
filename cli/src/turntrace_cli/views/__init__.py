"""Turns as text and as JSON."""

lazy from turntrace_cli.views.turn import print_turns
lazy from turntrace_cli.views.turn_json import turns_as_json

__all__ = ["print_turns", "turns_as_json"]
