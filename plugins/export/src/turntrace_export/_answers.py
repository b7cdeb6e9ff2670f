"""What an endpoint says to one request, whether by HTTP or by gRPC."""

import enum
import re
from contextlib import suppress
from typing import NamedTuple

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse


class Verdict(enum.Enum):
    TAKEN = enum.auto()
    TRY_LATER = enum.auto()
    TOO_LARGE = enum.auto()
    BAD_DATA = enum.auto()
    """Refused for something in the batch."""
    REFUSED = enum.auto()
    """Refused for any other reason, such as a wrong key or address."""


class Answer(NamedTuple):
    verdict: Verdict
    reason: str = ""
    retry_after: float = 0
    rejected: int = 0
    """How many records of a batch that was taken the endpoint has dropped."""


def success(body: bytes, *, is_json: bool = False) -> Answer:
    """The answer to a request that was taken. Its fields have the same numbers for every signal."""
    response = ExportTraceServiceResponse()
    with suppress(DecodeError, json_format.ParseError, UnicodeError):  # some endpoints just say "OK"
        if is_json:
            json_format.Parse(body, response, ignore_unknown_fields=True)
        else:
            response.ParseFromString(body)
    partial = response.partial_success
    reason = printable(partial.error_message) or "it gave no reason"
    return Answer(Verdict.TAKEN, reason, rejected=max(partial.rejected_spans, 0))


def printable(text: str) -> str:
    """An endpoint's words, fit for one line of a terminal. An address may hold a key."""
    words = re.sub(r"\S*://\S+", "…", " ".join(text[:1000].split()))
    return "".join(filter(str.isprintable, words))[:200]
