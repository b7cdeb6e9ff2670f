"""This plugin's settings."""

import os
import re
from pathlib import Path
from typing import Any

from turntrace import Config, Setting

from ._folder import absolute
from .files import DEFAULT_FOLDER


def _folder(value: Any) -> str:
    path = os.path.expanduser(os.fsdecode(value)) if isinstance(value, str | os.PathLike) else ""
    if not path or "\0" in path:
        raise ValueError("expected the path of a folder")
    if os.path.isfile(path):
        raise ValueError("expected a folder, but this is a file")
    return path


def _run_id(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[0-9a-f]{8}", value):
        raise ValueError("expected 8 hex digits; `turntrace run` sets it")
    return value


SETTINGS = [
    Setting("record_dir", DEFAULT_FOLDER, _folder),
    Setting("record_max_gb", 4, Setting.positive),
    Setting("global_providers", True, Setting.switch),
    Setting("parent_dir", None, _folder),
    Setting("run_id", None, _run_id),
]


def folder_of(config: Config) -> Path:
    inherited = config.sources["record_dir"] == "default" and config.settings["parent_dir"]
    return absolute(inherited or config.settings["record_dir"])


def wants_recording(config: Config) -> bool:
    """Whether a recording was asked for, wherever else the spans go."""
    return config.sources["record_dir"] != "default" or bool(config.settings["run_id"])
