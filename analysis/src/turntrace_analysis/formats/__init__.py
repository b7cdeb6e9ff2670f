"""From bytes to records. OTLP JSON is decoded as it is; each other format is one file that converts to it."""
