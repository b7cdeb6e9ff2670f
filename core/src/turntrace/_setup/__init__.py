"""From settings and plugins to a configuration."""
