"""Values and rules that need no configuration and no SDK."""
