"""From paths to traces, in bounded memory."""
