"""The bytes of a compressed file, a little at a time."""

import contextlib
import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO
lazy import gzip
lazy import zlib
lazy from compression import zstd

HEAD_BYTES = 8
_STEP = 64 * 1024
_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_LENGTH_BYTES = 4


def chunks_of(read: Callable[[int], bytes]) -> Iterator[bytes]:
    return iter(partial(read, _STEP), b"")


def is_packed(head: bytes) -> bool:
    return head.startswith((_GZIP, _ZSTD)) or head.startswith(_ZSTD, _LENGTH_BYTES)


def unpacked(packed: IO[bytes], head: bytes) -> Iterator[bytes]:
    """A file that is still being written gives what it has so far. Raises `OSError` for one that is damaged."""
    try:
        with contextlib.suppress(EOFError):
            if head.startswith(_GZIP):
                yield from chunks_of(gzip.GzipFile(fileobj=packed, mode="rb").read1)
            elif head.startswith(_ZSTD):
                yield from chunks_of(zstd.ZstdFile(packed).read1)
            else:
                yield from _collectors_batches(packed)
    except (zlib.error, zstd.ZstdError) as error:
        raise OSError(str(error)) from None


def _collectors_batches(packed: IO[bytes]) -> Iterator[bytes]:
    """The Collector's file exporter compresses each batch by itself, and writes its length before it."""
    while length := int.from_bytes(packed.read(_LENGTH_BYTES)):
        yield from chunks_of(zstd.ZstdFile(io.BytesIO(packed.read(length))).read1)
        yield b"\n"
