"""An environment for each library, and the variables that keep it on loopback."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

from benchmarks.harness import ROOT

PINS = tomllib.loads(Path(__file__).with_name("versions.toml").read_text())
MEMBERS = ("core", "plugins/*", "adapters/*", "analysis", "cli")


def uv(*arguments):
    command = [Path(sys.executable).with_name("uv"), *arguments]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def prepare(library):
    """Make the library's environment, or bring it up to date, and return its interpreter."""
    folder = ROOT / ".venv-peers" / library
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        uv("venv", "--quiet", "--clear", "--python", sys.executable, folder)
    wanted = list(PINS[library])
    if library == "turntrace":
        wanted += [f"--editable={file.parent}" for member in MEMBERS for file in ROOT.glob(f"{member}/pyproject.toml")]
    uv("pip", "install", "--quiet", "--python", python, *wanted)
    return str(python)


def versions(library, python):
    names = {library, *(pin.split("==")[0] for pin in PINS[library])} - {"opentelemetry-exporter-otlp-proto-http"}
    installed = [line.split("==") for line in uv("pip", "list", "--quiet", "--format=freeze", "-p", python).split()]
    return ", ".join(f"{name} {version}" for name, version in installed if name in names or name == "turntrace-core")


def forget_accounts():
    """The user's own keys and hosts must not reach a peer."""
    for name in list(os.environ):
        if name.startswith(("OTEL_", "TRACELOOP_", "OPENINFERENCE_", "LANGFUSE_", "MLFLOW_", "LOGFIRE_")):
            del os.environ[name]


def variables(url):
    """Traces alone, uncompressed and without content, go to `url`. Nothing goes anywhere else."""
    return {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{url}/v1/traces",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "TRACELOOP_BASE_URL": url,
        "TRACELOOP_TELEMETRY": "false",
        "TRACELOOP_METRICS_ENABLED": "false",
        "TRACELOOP_TRACE_CONTENT": "false",
        "LANGFUSE_BASE_URL": url,
        "LANGFUSE_OTEL_COMPRESSION": "none",
        "MLFLOW_TRACKING_URI": url,
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "LOGFIRE_BASE_URL": url,
        "LOGFIRE_SEND_TO_LOGFIRE": "false",
        "DO_NOT_TRACK": "true",
        "no_proxy": "127.0.0.1",
        "PYTHONDONTWRITEBYTECODE": "",
    }
