"""What is kept of a URL."""

import re

from ._values import WITHHELD

_ORIGIN = r"([A-Za-z][\w+.-]{0,31}://)(?:[^/?#\s]*@)?((?:[\w.-]+|\[[\w:.%]+\])(?::\d{1,5})?)(?=[/?#\s]|$)"


def origin(url: str) -> str:
    """Its scheme, host and port. Tokens and people's words turn up in paths as well as in queries."""
    if found := re.match(_ORIGIN, url):
        return found[1] + found[2]
    return url if url in ("", "/") else WITHHELD


def without_user(url: str) -> str:
    return re.sub(r"(?<=://)[^/?#]*@", "", url, count=1)


def without_paths(text: str) -> str:
    """Text such as a span's name, with each URL in it cut to its origin, and each path without its query."""
    words = text.split(" ")
    for at, word in enumerate(words):
        if "://" in word:
            words[at] = origin(word)
        elif word.startswith("/"):
            words[at] = word.partition("?")[0]
    return " ".join(words)
