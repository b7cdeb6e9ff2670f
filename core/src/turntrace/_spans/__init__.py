"""What a span is, who its parent is, and how it starts and ends."""
