"""What may be written, and in what shape."""
