"""Hook spans for turntrace."""
