"""Finding the project's settings, which are above the main script, when that script is not running here."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def main_file(path: str | None) -> Iterator[None]:
    """Inside this block, `path` passes for the main script."""
    main = vars(sys.modules["__main__"])
    before = main.pop("__file__", None)
    main["__file__"] = path
    try:
        yield
    finally:
        del main["__file__"]
        if before is not None:
            main["__file__"] = before
