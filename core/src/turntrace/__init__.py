"""One true OpenTelemetry tree per agent turn: span lifecycle, parents, plugins and settings."""
