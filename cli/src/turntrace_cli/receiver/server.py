"""A receiver of OTLP on this machine's loopback addresses."""

import errno
import importlib.util
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from turntrace_cli.receiver import over_http
from turntrace_cli.receiver.batches import Batch
from turntrace_cli.receiver.intake import Intake
lazy from turntrace_cli.receiver import over_grpc


class Addresses(NamedTuple):
    http: str
    grpc: str | None


def bind(port: int) -> list[socket.socket]:
    """Both loopback addresses, since `localhost` can mean either. Port 0 is any free one. Raises OSError."""
    sockets = [socket.create_server(("127.0.0.1", port))]
    try:
        sockets.append(socket.create_server(("::1", sockets[0].getsockname()[1]), family=socket.AF_INET6))
    except OSError as error:
        if error.errno == errno.EADDRINUSE and port:  # any other error means that there is no IPv6 here
            sockets[0].close()
            raise
    return sockets


@contextmanager
def serving(
    sockets: list[socket.socket],
    keep: Callable[[Batch], None],
    warn: Callable[[str], None],
    grpc_port: int | None = None,
) -> Iterator[Addresses]:
    """Receive in the background until the block ends. The requests that have arrived by then are answered.

    `keep` gets one batch at a time, and its sender is answered when it returns; an OSError asks the sender to try
    again. `warn` hears of each refusal. gRPC is served on `grpc_port` if the extra is installed and the port is free.
    """
    with ExitStack() as stack:
        intake = stack.enter_context(closing(Intake(keep, warn)))
        stack.enter_context(over_http.serving(sockets, intake, warn))
        grpc_url = None
        if grpc_port is not None and importlib.util.find_spec("grpc"):
            try:
                for each in bind(grpc_port):  # gRPC would settle for one of the addresses, and log its own complaint
                    each.close()
                grpc_url = f"http://127.0.0.1:{stack.enter_context(over_grpc.serving(grpc_port, intake))}"
            except OSError, RuntimeError:
                warn(f"port {grpc_port} is in use, so OTLP over gRPC is not taken")
        yield Addresses(f"http://127.0.0.1:{sockets[0].getsockname()[1]}", grpc_url)
