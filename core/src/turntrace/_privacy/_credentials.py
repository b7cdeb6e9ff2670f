"""Finding credentials in text, by the label before them or by their shape."""

import functools
import re

from ._values import MAX_CACHED, MAX_CACHED_CHARS, MAX_CHARS, WITHHELD, sanitize_text

_SHORTEST_KEY = 11
_clean_texts: set[str] = set()  # most texts recur from span to span


@functools.cache
def _labelled() -> re.Pattern[str]:
    # Each group is a label, which stays to say what was removed.
    return re.compile(
        r"""(?x)
          ((?i:\bbearer|authorization["']?\s{0,3}[:=]\s{0,3}["']?(?:basic|bearer|digest|token))\s{1,3})[^\s"',;]+
        | (://)[^\s/:@]{0,256}:[^\s/]{1,512}(?=@)
        | (://)[^\s/:@]{16,256}(?=@)
        | ((?i:api[_ -]?key|[_?&-]key|secret|token|passw(?:or)?d|pwd|authorization|cookie|credentials?|sig(?:nature)?)
           \\?["']?\s{0,3}[:=]\s{0,3})(?:\\?"[^"]*"?|'[^']*'?|[^\s"',;&]+)
        | (hooks\.slack\.com/\w{1,16}/|/api/webhooks/)[\w/-]+
        | (?<!\d)\d{6,12}:AA[\w-]{30,}
        | -----BEGIN[A-Z\ ]{0,40}PRIVATE\ KEY[\s\S]*"""
    )


@functools.cache
def _shaped() -> re.Pattern[str]:
    # A prefix alone is not enough: `sk-learn-helper` and `hf_download_model` are names of tools.
    return re.compile(
        r"""(?x)(?<![A-Za-z0-9])(?:
          (?:sk|pk|rk|xai|pplx|glpat|pypi|xox[a-z]|xapp)-(?=[\w-]{0,64}?(?:[\d*]|[A-Za-z]{16}))[\w*-]{8,}
        | (?:[srp]k_(?:live|test)|gh[pousr]|github_pat|hf|gsk|r8|npm|lsv2|whsec)_(?=\w{0,64}?[A-Za-z0-9]{16})\w+
        | (?:AKIA|ASIA)[A-Z0-9]{12,} | AIza[\w-]{20,} | ya29\.[\w.-]{10,} | eyJ[\w-]{8,2048}\.[\w.-]{8,}
        )"""
    )


def without_credentials(text: str) -> str:
    """A name or an attribute's text, as it may be written. It is the same object if nothing had to change."""
    if text in _clean_texts:
        return text
    if (cleaned := remove_credentials(text, MAX_CHARS)) != text:
        return cleaned
    if len(text) <= MAX_CACHED_CHARS:
        if len(_clean_texts) >= MAX_CACHED:
            _clean_texts.clear()
        _clean_texts.add(text)
    return text


def remove_credentials(text: str, limit: int) -> str:
    """The text without credentials, sanitized and cut to the limit."""
    text = text[: limit + 4096]  # read past the limit, so that a key which lies across it is still known by its shape
    if " " in text or ":" in text or "=" in text or "/" in text or not text.isprintable():
        text = _labelled().sub(_label_alone, text)
    if len(text) >= _SHORTEST_KEY:
        text = _shaped().sub(WITHHELD, text)
    return sanitize_text(text, limit)


def _label_alone(found: re.Match[str]) -> str:
    return found[found.lastindex] + WITHHELD if found.lastindex else WITHHELD
