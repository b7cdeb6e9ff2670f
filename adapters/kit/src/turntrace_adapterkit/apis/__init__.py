"""What each widely served API says about a call. Several clients speak these, so they are not any one adapter's."""

from ._chat import Chat, Completions
from ._media import Images, Speech, Transcriptions, Videos
from ._messages import Messages, messages_counts
from ._responses import Responses
from ._single import Decisions, Embeddings
from ._usage import read_usage

__all__ = [
    "Chat",
    "Completions",
    "Decisions",
    "Embeddings",
    "Images",
    "Messages",
    "Responses",
    "Speech",
    "Transcriptions",
    "Videos",
    "messages_counts",
    "read_usage",
]
