"""APIs that make or read images, sound and video.

They are billed by the picture, the second or the character. Their spans have no usage, so that a turn's cost is marked
as incomplete.
"""

from typing import Any

from .._calls import ModelCall
from ..messages import get


class _Media(ModelCall):
    needs_body = False

    def read(self, response: Any) -> None:
        pass

    def read_event(self, event: Any) -> None:
        self.finished = str(get(event, "type")).endswith((".done", ".completed"))

    def is_cut_short(self) -> bool:
        return False


class Images(_Media):
    operation = "image_generation"


class Speech(_Media):
    operation = "speech"


class Transcriptions(_Media):
    operation = "transcription"


class Videos(_Media):
    operation = "video_generation"
