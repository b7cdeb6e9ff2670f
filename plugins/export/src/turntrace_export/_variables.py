"""OpenTelemetry's standard variables, read as the Python SDK reads them."""

import os
lazy from importlib.metadata import entry_points

lazy from opentelemetry.util.re import parse_env_headers

_PREFIX = "OTEL_EXPORTER_OTLP"


def snapshot() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith("OTEL_")}


class OtlpVariables:
    """The `OTEL_EXPORTER_OTLP_*` variables for one signal, as they stand now."""

    def __init__(self, signal: str) -> None:
        self.signal = signal
        self.all = snapshot()

    def own(self, name: str) -> str:
        return self.all.get(f"{_PREFIX}_{self.signal.upper()}_{name}", "").strip()

    def get(self, name: str) -> str:
        """The signal's own variable, or else the one for all signals."""
        return self.own(name) or self.all.get(f"{_PREFIX}_{name}", "").strip()

    @property
    def exporters(self) -> list[str]:
        return self.all.get(f"OTEL_{self.signal.upper()}_EXPORTER", "").lower().replace(",", " ").split()

    @property
    def wants_otlp(self) -> bool:
        if any(name.startswith("otlp") for name in self.exporters):
            return True
        return bool(self.get("ENDPOINT")) and "none" not in self.exporters

    @property
    def is_grpc(self) -> bool:
        return self.get("PROTOCOL").lower() == "grpc" or "otlp_proto_grpc" in self.exporters

    @property
    def headers(self) -> dict[str, str]:
        return dict(parse_env_headers(self.get("HEADERS"), liberal=True))

    def timeout(self, default: float) -> float | None:
        """In seconds, as in the Python SDK, although the specification says milliseconds."""
        try:
            seconds = float(self.get("TIMEOUT"))
        except ValueError:
            return default
        if not seconds > 0:
            return default
        return seconds if seconds < 1e6 else None

    def credential_provider(self, protocol: str) -> object | None:
        """What the package that `OTEL_PYTHON_EXPORTER_OTLP_*_CREDENTIAL_PROVIDER` names supplies, if one is named."""
        prefix = f"OTEL_PYTHON_EXPORTER_OTLP_{protocol}"
        own = f"{prefix}_{self.signal.upper()}_CREDENTIAL_PROVIDER"
        name = self.all.get(f"{prefix}_CREDENTIAL_PROVIDER") or self.all.get(own)
        if not name:
            return None
        for entry in entry_points(group="opentelemetry_otlp_credential_provider", name=name):
            supplied: object = entry.load()()
            return supplied
        raise ImportError(f"the credential provider {name!r} is not installed")


def positive_number(variable: str, default: int) -> int:
    text = os.environ.get(variable, "").strip()
    return int(text) if text.isdecimal() and int(text) else default
