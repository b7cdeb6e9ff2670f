"""Logfire, with another back end. What turntrace does not do is off: the console, scrubbing, reading the source."""

import logfire

logfire.configure(send_to_logfire=False, console=False, scrubbing=False, inspect_arguments=False)
flush = logfire.force_flush


def turn(node):
    with logfire.span(node.name, **node.attributes):
        for child in node.children:
            turn(child)
