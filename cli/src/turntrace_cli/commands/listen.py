import contextlib
import errno
import math
import os
import signal
import sys
import threading
import time

import click
from turntrace_analysis import default_folder, words

from turntrace_cli import options
from turntrace_cli.receiver.arrivals import Arrivals
from turntrace_cli.views.terminal import Terminal, safe
from turntrace_cli.views.turn import rule, turn_lines

_REPEAT_SECONDS = 60
_LAST_WORDS_SECONDS = 5


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=4318, metavar="N", show_default=True, help="0 takes any free port."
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
@click.option("--quiet", "-q", is_flag=True, help="Record, but do not print the turns.")
@options.colour
def command(port: int, record_dir: str, record_max_gb: float, quiet: bool, colour: bool | None) -> None:
    """Receive OTLP from any agent, record it, and print each turn as it ends.

    It takes OTLP/HTTP, as protobuf or JSON, from this machine only. Spans are recorded just as they were sent, prompts
    included. Metrics are accepted and dropped. A body can be up to 64 MiB, packed or unpacked.
    """
    # Imported here so that `turntrace --help` need not load a web server.
    from turntrace_cli.receiver import batches, server

    try:
        sockets = server.bind(port)
    except OSError as error:
        cause = "it is in use" if error.errno == errno.EADDRINUSE else os.strerror(error.errno or 0)
        raise click.ClickException(f"Cannot listen on port {port}: {cause}. Choose another with --port.") from None
    url = f"http://127.0.0.1:{sockets[0].getsockname()[1]}"
    last_said: dict[str, float] = {}
    spans = 0

    def warn(message: str) -> None:
        kind = message[:60]
        if time.monotonic() - last_said.get(kind, -math.inf) > _REPEAT_SECONDS:
            last_said[kind] = time.monotonic()
            _say(f"turntrace: {safe(message.removeprefix('turntrace: '))}")

    def keep(batch: batches.Batch) -> None:
        nonlocal spans
        folder.write(batch.spans, batch.logs)
        spans += len(batch.spans)
        if batch.spans and not quiet:
            arrivals.add(batch.spans, batch.size, time.monotonic())

    def greet() -> None:
        _say(
            f"Listening on {url}, and recording to {safe(str(folder.path))}. Ctrl-C stops. For the agent:\n"
            f"  OTEL_EXPORTER_OTLP_ENDPOINT={url} OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"
        )

    folder = batches.Store(record_dir, record_max_gb, warn)
    arrivals, stopping = Arrivals(), threading.Event()
    # On a thread of its own, so that a slow terminal holds up no sender.
    printer = threading.Thread(target=_print_turns, args=(arrivals, stopping, colour), daemon=True)
    printer.start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with server.serving(sockets, keep, warn), contextlib.suppress(KeyboardInterrupt):
        greet()
        while True:
            time.sleep(0.5)
    stopping.set()
    printer.join(_LAST_WORDS_SECONDS)
    _say(f"Recorded {words.count(spans, 'span')}.")
    if printer.is_alive():  # the output is stuck, and an ordinary exit would wait to flush it
        os._exit(0)


def _say(text: str) -> None:
    with contextlib.suppress(OSError):
        click.echo(text, err=True)


def _print_turns(arrivals: Arrivals, stopping: threading.Event, colour: bool | None) -> None:
    terminal = Terminal(sys.stdout, colour)
    is_last = False
    try:
        while not is_last:
            is_last = stopping.wait(0.1)
            for turn in arrivals.ended(math.inf if is_last else time.monotonic()):
                terminal.write([*turn_lines(turn, terminal.width), *rule(terminal.width)])
    except OSError:  # nobody reads the output any more, which is no reason to stop recording
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
