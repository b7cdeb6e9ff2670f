"""Read agent traces as turns."""
