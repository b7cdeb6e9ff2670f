"""`listen`: `server` takes OTLP requests, `batches` makes lines of OTLP JSON of them, `arrivals` prints the turns."""
