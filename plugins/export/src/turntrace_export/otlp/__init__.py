"""OTLP's spans and log records, and their JSON. The recorder, `send`, `listen` and the reader all use these.

Protobuf is in `turntrace_export.otlp.protobuf`, which takes longer to import.
"""

from ._ids import hex_id, normalize
from ._read_json import Request, SideFile, decode_json, repair_json
from ._records import Attribute, Event, Link, LogRecord, Record, Resource, Scope, Status, Value, Wire, plain, wrapped
from ._write_json import Line, json_lines, side_file

__all__ = [
    "Attribute",
    "Event",
    "Line",
    "Link",
    "LogRecord",
    "Record",
    "Request",
    "Resource",
    "Scope",
    "SideFile",
    "Status",
    "Value",
    "Wire",
    "decode_json",
    "hex_id",
    "json_lines",
    "normalize",
    "plain",
    "repair_json",
    "side_file",
    "wrapped",
]
