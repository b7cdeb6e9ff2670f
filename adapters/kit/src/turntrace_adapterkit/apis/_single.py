"""APIs that take one input and give one result, with no conversation."""

from typing import Any

from .._calls import ModelCall
from ..messages import get
from ._usage import read_usage


class _Single(ModelCall):
    def read(self, response: Any) -> None:
        self.note(response_model=get(response, "model"))
        if counts := read_usage(get(response, "usage") or {}):
            self.note_usage(counts)


class Decisions(_Single):
    operation = "decisions"


class Embeddings(_Single):
    operation = "embeddings"
