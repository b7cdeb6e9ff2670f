"""Files that commands write."""

import os
import sys

from turntrace_analysis import InputError, Reader


def refuse_to_overwrite(output: str, *readers: Reader) -> None:
    inputs = (file.path for reader in readers for file in reader.files if os.path.isfile(file.path))
    if os.path.isfile(output) and any(os.path.samefile(output, path) for path in inputs):
        raise InputError(f"{output} is an input, and would be overwritten.")


def write_private(output: str, content: bytes) -> None:
    """To a file that at first only its owner can read or, for `-`, to standard output."""
    if output == "-":
        sys.stdout.buffer.write(content)
        return
    try:
        with open(output, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}.") from None
