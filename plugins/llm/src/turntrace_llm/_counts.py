"""The kinds of usage that a model call is billed for."""

from typing import NamedTuple


class Count(NamedTuple):
    """One kind of usage."""

    price: str
    """The key of its price, in the setting `prices` and in genai-prices."""
    part_of: tuple[str, ...] = ()
    """Every count that includes this one, the narrowest first."""
    alias: str | None = None
    """Its name in genai-prices, where that differs."""

    @property
    def per(self) -> int:
        """How many of it a price buys."""
        return 1_000_000 if self.price.endswith("_mtok") else 1000


_INPUT, _OUTPUT, _CACHED = "input_tokens", "output_tokens", "cache_read_tokens"

COUNTS = {
    _INPUT: Count("input_mtok"),
    _OUTPUT: Count("output_mtok"),
    _CACHED: Count("cache_read_mtok", (_INPUT,)),
    "cache_write_tokens": Count("cache_write_mtok", (_INPUT,)),
    "cache_write_1h_tokens": Count("cache_write_1h_mtok", ("cache_write_tokens", _INPUT)),
    "reasoning_tokens": Count("output_reasoning_mtok", (_OUTPUT,), alias="output_reasoning_tokens"),
    "input_audio_tokens": Count("input_audio_mtok", (_INPUT,)),
    "input_image_tokens": Count("input_image_mtok", (_INPUT,)),
    "input_video_tokens": Count("input_video_mtok", (_INPUT,)),
    "output_audio_tokens": Count("output_audio_mtok", (_OUTPUT,)),
    "output_image_tokens": Count("output_image_mtok", (_OUTPUT,)),
    "cache_audio_read_tokens": Count("cache_audio_read_mtok", (_CACHED, "input_audio_tokens", _INPUT)),
    "cache_image_read_tokens": Count("cache_image_read_mtok", (_CACHED, "input_image_tokens", _INPUT)),
    "web_searches": Count("web_searches_kcount"),
    "file_searches": Count("storage_searches_kcount", alias="storage_searches"),
}
"""By the name of the field of an `llm_request` that holds it."""

TOTALS = (_INPUT, _OUTPUT, _CACHED, "cache_write_tokens", "reasoning_tokens")
"""The counts that are added up for turns and agents."""

FEES = ("web_searches", "file_searches")
"""The counts that are no tokens, so that no wider count's price covers them."""
