"""Receiving OTLP from a coding agent, or from any command with `--listen`, for as long as it runs."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

lazy from turntrace_export.otlp import wrapped

from turntrace_cli import coding_agents
lazy from turntrace_cli.receiver import batches, server
lazy from turntrace_cli.receiver.recorder import Recorder

from . import channel, project
from .programs import Program
from .recording import Recording

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


class Sender(NamedTuple):
    """A program that sends OTLP. `launch` is there if it is a coding agent that we know."""

    program: Program
    launch: coding_agents.Launch | None

    @property
    def name(self) -> str:
        return self.launch.agent.name if self.launch else "the command"

    def own_endpoint(self) -> str | None:
        """Where the user has chosen an endpoint of their own, if they have."""
        if self.launch:
            return self.launch.own_endpoint(os.environ)
        return next((name for name in _ENDPOINTS if os.environ.get(name)), None)

    def sending_to(self, url: str) -> tuple[Program, Mapping[str, str]]:
        """The program, and the variables to add, with which it sends to us."""
        if self.launch is None:
            return self.program, {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf"}
        argv, variables = self.launch.sending_to(url, os.environ)
        return self.program._replace(argv=argv), variables


def sender_of(program: Program, listen: bool) -> Sender | None:
    launch = coding_agents.recognise(program.argv)
    return Sender(program, launch) if launch or listen else None


@contextmanager
def receiving(recording: Recording) -> Iterator[str]:
    """Record what arrives at the URL that this gives. Messages wait for the end: the program has the terminal."""
    settings = recording.config.settings
    store = batches.Store(recording.folder, settings["record_max_gb"], recording.add_message, run_id=recording.id)
    with project.main_file(recording.variables[channel.PROGRAM]):
        recorder = Recorder(store)
    labels = wrapped(recording.config.label_attributes())

    def keep(batch: batches.Batch) -> None:
        for span in batch.spans if labels else ():  # only the reader knows which of them is a turn's root
            span.attributes = [*labels, *(span.attributes or ())]
        recorder.keep(batch)

    with server.serving(server.bind(0), keep, recording.add_message) as addresses:
        yield addresses.http
    recorder.mention_withheld()
