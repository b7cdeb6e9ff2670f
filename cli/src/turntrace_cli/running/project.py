"""Reading the settings as the program would have found them at its start, later or in another process."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def main_file(path: str | None) -> Iterator[None]:
    """Inside this block, `path` passes for the main script, above which the project's settings are."""
    main = vars(sys.modules["__main__"])
    before = main.pop("__file__", None)
    main["__file__"] = path
    try:
        yield
    finally:
        del main["__file__"]
        if before is not None:
            main["__file__"] = before


@contextmanager
def variables(prefixes: tuple[str, ...], values: Mapping[str, str]) -> Iterator[None]:
    """Inside this block, the variables whose names begin with these prefixes are those in `values`."""
    before = {name: value for name, value in os.environ.items() if name.startswith(prefixes)}
    _change(before, values)
    try:
        yield
    finally:
        _change(values, before)


def _change(old: Mapping[str, str], new: Mapping[str, str]) -> None:
    for name in old.keys() - new.keys():
        os.environ.pop(name, None)
    os.environ.update(new.items() - old.items())
