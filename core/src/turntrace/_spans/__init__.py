"""A span: its parts, its lifecycle, and the forms in which callers use it."""
