"""Settings: their declarations, and the layers that they come from."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
lazy import tomllib
lazy from importlib.metadata import EntryPoints

from .. import _privacy
from .._model import _labels
from .._setting import INHERITED_VARIABLE, VARIABLE_PREFIX, Setting, suggestion
from .._warnings import reraise_interruption, warn_once

PHASE1, PHASE2, PHASE3 = {"phase": 1}, {"phase": 2}, {"phase": 3}
CAPTURE_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_CAPTURE_MODES = {
    **dict.fromkeys(("span_only", "span_and_event", "true", "on", "yes", "1"), True),
    **dict.fromkeys(("no_content", "event_only", "false", "off", "no", "0"), False),
}


@dataclass(frozen=True)
class Given:
    """A value that someone has given for a setting."""

    name: str
    value: Any
    source: str


def _names(value: Any) -> tuple[str, ...]:
    names = value.replace(",", " ").split() if isinstance(value, str) else value
    if not isinstance(names, list | tuple | set | frozenset) or not all(isinstance(name, str) for name in names):
        raise ValueError("expected a list of span types or plugins, by name")
    return tuple(names)


def _namespace(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[\w-]+(\.[\w-]+)*", value):
        raise ValueError("expected letters, digits, '_' and '-', with '.' between parts")
    return value


def _provider(value: Any) -> Any:
    if not hasattr(value, "get_tracer"):
        raise ValueError("expected a TracerProvider, passed to configure()")
    return value


CORE_SETTINGS = [
    Setting("profile", None, str),
    Setting("phase", 3, Setting.one_of(1, 2, 3)),
    Setting("enable", (), _names),
    Setting("disable", (), _names),
    Setting("namespace", "turntrace", _namespace),
    Setting("conventions", "classic", Setting.one_of("classic", "genai")),
    Setting("tracer_provider", None, _provider),
    *_privacy.SETTINGS,
    Setting("ttl_seconds", 1800, Setting.positive),
    Setting("threads", True, Setting.switch),
    Setting("labels", {}, _labels.parse_setting),
]


def unknown(what: str, name: str, source: str, known: Iterable[str]) -> str:
    known = sorted(known)
    return f"unknown {what} {name!r} in {source}{suggestion(name, known) or '; there are ' + ', '.join(known)}"


def layers(installed: EntryPoints, arguments: Mapping[str, Any], complain: Callable[[str], None]) -> list[Given]:
    """All that anyone has set, weakest first."""
    given = [*_from_project(complain), *_from_environment(), *_listed(arguments, "the arguments of configure()")]
    profiles = {entry.name: entry for entry in installed.select(group="turntrace.config")}

    def profile(name: str) -> list[Given]:
        try:
            return _listed(profiles[name].load(), f"the profile {name!r}")
        except Exception as error:
            reraise_interruption(error)
            complain(f"the profile {name!r} ({profiles[name].value}) is not a mapping that can be imported: {error}")
            return []

    base = profile("default") if "default" in profiles else []
    if chosen := next((item for item in reversed(base + given) if item.name == "profile"), None):
        if str(chosen.value) in profiles:
            base += profile(str(chosen.value))
        else:
            complain(unknown("profile", str(chosen.value), chosen.source, profiles))
    return base + given


def _listed(values: Mapping[str, Any], source: str) -> list[Given]:
    return [Given(name, value, source) for name, value in values.items() if value is not None]


def _from_project(complain: Callable[[str], None]) -> list[Given]:
    # Never the working directory: for a coding agent, that is someone else's repository.
    script = Path(getattr(sys.modules.get("__main__"), "__file__", None) or "")
    folders = script.resolve().parents if os.path.isfile(script) else ()
    path = next((folder / "pyproject.toml" for folder in folders if os.path.isfile(folder / "pyproject.toml")), None)
    try:
        if path and b"turntrace" in (data := path.read_bytes()):
            table = tomllib.loads(data.decode("utf-8-sig")).get("tool", {}).get("turntrace", {})
            return _listed(table, f"[tool.turntrace] of {path}")
    except (OSError, ValueError, AttributeError) as error:
        reraise_interruption(error)
        complain(f"cannot read [tool.turntrace] of {path}: {error}")
    return []


def _from_environment() -> Iterable[Given]:
    # This variable is shared with other libraries, so a value that we do not know is no reason to stop the program.
    if mode := os.environ.get(CAPTURE_VARIABLE, "").strip().lower():
        if mode not in _CAPTURE_MODES:
            warn_once(CAPTURE_VARIABLE, f"turntrace: {CAPTURE_VARIABLE}={mode!r} is unknown, so content stays off")
        yield Given("capture_content", _CAPTURE_MODES.get(mode, False), CAPTURE_VARIABLE)
    for variable, value in sorted(os.environ.items()):
        if variable.startswith(VARIABLE_PREFIX) and value:
            yield Given(variable.removeprefix(VARIABLE_PREFIX).lower(), value, variable)


def is_inherited(source: str) -> bool:
    """Whether this source is a variable that `child_env()` has passed on."""
    return source in os.environ.get(INHERITED_VARIABLE, "").split(",")
