"""The events of a stream, or a whole response, that no client has parsed for us."""

import json
from collections.abc import Iterable
from typing import Any

import turntrace


class Event(dict[str, Any]):
    """JSON whose keys are attributes too, so that it is read like a client's own objects. A missing one is None."""

    __getattr__ = dict.get


def parse_events(lines: Iterable[bytes]) -> list[Event]:
    """The events in whole lines of server-sent events."""
    return [json.loads(line[5:], object_hook=Event) for line in lines if line.startswith((b"data: {", b"data:{"))]


def json_of(response: Any) -> Any:
    try:
        return response.json()
    except ValueError as error:  # a proxy's page of HTML, say
        turntrace.reraise_interruption(error)
        return None
