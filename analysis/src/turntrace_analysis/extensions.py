"""Dialects and advisors, which any installed package can add."""

from importlib.metadata import entry_points

from turntrace_analysis.errors import log_warning


def load_extensions[T](group: str, kind: type[T]) -> list[T]:
    """What the entry points of a group name. One that cannot be loaded is left out, with a warning."""
    found = []
    for entry in entry_points(group=group):
        try:
            extension = entry.load()
            if not isinstance(extension, kind):
                raise TypeError(f"it is not a turntrace_analysis.{kind.__name__}")
            found.append(extension)
        except Exception as error:
            noun = kind.__name__.lower()
            log_warning(f"turntrace: the {noun} {entry.name} ({entry.value}) cannot be loaded: {error}")
    return found
