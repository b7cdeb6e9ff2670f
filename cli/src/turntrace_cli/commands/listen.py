"""`turntrace listen`: receive OTLP, record it, and print each turn as it ends."""

import contextlib
import errno
import importlib.util
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable

import click
from turntrace_analysis import default_folder, words

from turntrace_cli import options
from turntrace_cli.receiver.arrivals import Arrivals
from turntrace_cli.receiver.senders import Senders
from turntrace_cli.views.terminal import Terminal, safe
from turntrace_cli.views.turn import rule, turn_lines
lazy from turntrace_cli.receiver import batches, server
lazy from turntrace_cli.receiver.recorder import Recorder

_PORT = click.IntRange(0, 65535)
_HTTP_PORT = 4318
_GRPC_PORT = 4317
_NEEDS_GRPC = "pip install 'turntrace-cli[grpc]'"
_REPEAT_SECONDS = 60
_LAST_WORDS_SECONDS = 5


@click.command()
@click.option(
    "--port", type=_PORT, default=_HTTP_PORT, metavar="N", show_default=True, help="For HTTP. 0 takes any free port."
)
@click.option(
    "--grpc-port",
    type=_PORT,
    metavar="N",
    help=f"For gRPC, which needs the extra `grpc`. By default {_GRPC_PORT}, unless --port names another port.",
)
@click.option(
    "--record-dir",
    type=click.Path(file_okay=False, writable=True),
    default=default_folder,
    help="Where to record. By default TURNTRACE_RECORD_DIR, or else .turntrace.",
)
@click.option(
    "--record-max-gb",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=4,
    envvar="TURNTRACE_RECORD_MAX_GB",
    metavar="GB",
    help="Past this size the oldest recordings are deleted. By default TURNTRACE_RECORD_MAX_GB, or else 4.",
)
@click.option("--capture-content", is_flag=True, help="Also record the prompts, arguments and results that arrive.")
@click.option("--quiet", "-q", is_flag=True, help="Record, but do not print the turns.")
@options.colour
def command(
    port: int,
    grpc_port: int | None,
    record_dir: str,
    record_max_gb: float,
    capture_content: bool,
    quiet: bool,
    colour: bool | None,
) -> None:
    """Receive OTLP from any agent, record it, and print each turn as it ends.

    It takes spans and log records from this machine only, and records them without their content. Metrics are accepted
    and dropped. A body can be up to 64 MiB, packed or unpacked.
    """
    has_grpc = importlib.util.find_spec("grpc") is not None
    if grpc_port is not None and not has_grpc:
        raise click.UsageError(f"--grpc-port needs an extra: {_NEEDS_GRPC}")
    if grpc_port is None and port == _HTTP_PORT:
        grpc_port = _GRPC_PORT
    try:
        sockets = server.bind(port)
    except OSError as error:
        cause = "it is in use" if error.errno == errno.EADDRINUSE else os.strerror(error.errno or 0)
        raise click.ClickException(f"Cannot listen on port {port}: {cause}. Choose another with --port.") from None

    warn = _warner()
    store = batches.Store(record_dir, record_max_gb, warn)
    recorder = Recorder(store, capture_content=capture_content)
    printer = _Printer(colour, warn)
    spans = logs = 0

    def keep(batch: batches.Batch) -> None:
        nonlocal spans, logs
        recorder.keep(batch)
        spans += len(batch.spans)
        logs += len(batch.logs)
        if not quiet:
            printer.senders.add(batch.spans, batch.logs, time.monotonic())
            printer.arrivals.add(batch.spans, batch.logs, batch.size, time.monotonic())

    printer.start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with server.serving(sockets, keep, warn, grpc_port) as addresses, contextlib.suppress(KeyboardInterrupt):
        greeting = [
            f"Listening on {addresses.http}, and recording to {safe(str(store.path))}. Ctrl-C stops. For the agent:",
            f"  OTEL_EXPORTER_OTLP_ENDPOINT={addresses.http} OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
        ]
        if addresses.grpc:
            greeting.append(f"gRPC is taken at {addresses.grpc}.")
        elif not has_grpc:
            greeting.append(f"For an agent that sends by gRPC, as some do by default: {_NEEDS_GRPC}")
        _say("\n".join(greeting))
        while True:
            time.sleep(0.5)
    printer.stopping.set()
    printer.join(_LAST_WORDS_SECONDS)
    recorder.mention_withheld()
    _say(f"Recorded {words.count(spans, 'span')}" + (f" and {words.count(logs, 'log record')}." if logs else "."))
    if printer.is_alive():  # the output is stuck, and an ordinary exit would wait to flush it
        os._exit(0)


def _say(text: str) -> None:
    with contextlib.suppress(OSError):
        click.echo(text, err=True)


def _warner() -> Callable[[str], None]:
    """A function that says each kind of warning at most once a minute."""
    last_said: dict[str, float] = {}

    def warn(message: str) -> None:
        kind = message[:60]
        if time.monotonic() - last_said.get(kind, -math.inf) > _REPEAT_SECONDS:
            last_said[kind] = time.monotonic()
            _say(f"turntrace: {safe(message.removeprefix('turntrace: '))}")

    return warn


class _Printer(threading.Thread):
    """Prints the turns on a thread of its own, so that a slow terminal holds up no sender."""

    def __init__(self, colour: bool | None, warn: Callable[[str], None]) -> None:
        super().__init__(daemon=True)
        self.arrivals = Arrivals(warn)
        self.senders = Senders()
        self.stopping = threading.Event()
        self._colour = colour

    def run(self) -> None:
        terminal = Terminal(sys.stdout, self._colour)
        is_last = False
        try:
            while not is_last:
                is_last = self.stopping.wait(0.1)
                now = math.inf if is_last else time.monotonic()
                turns = self.arrivals.ended(now)
                for turn in turns:
                    terminal.write([*turn_lines(turn, terminal.width), *rule(terminal.width)])
                for message in self.senders.explain(turns, now):
                    _say(f"turntrace: {safe(message)}")
        except OSError:  # nobody reads the output any more, which is no reason to stop recording
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
