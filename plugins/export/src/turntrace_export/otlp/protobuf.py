"""Records to and from the messages of `opentelemetry-proto`, as OTLP sends them over HTTP and gRPC."""

from ._read_protobuf import decode_logs, decode_spans
from ._write_protobuf import encode_logs, encode_spans

__all__ = ["decode_logs", "decode_spans", "encode_logs", "encode_spans"]
