"""Finds the whole JSON documents in a file that is damaged, or that has other text among them."""

import json
import re
from collections.abc import Callable, Iterator

OnDamage = Callable[[int, str], None]  # the line within the bytes, from 0, and the cause

CUT_SHORT = "the JSON is cut short"
_NEXT_DOCUMENT = re.compile(r"\n(?=[{\[])|(?=\{\"resourceSpans\")")
_TEXT = re.compile(r"[^\s\ufeff\0]")
OPENING = r'[\[\s]*(?:\{\s*["}]|\]|\{?\s*\Z)'
_OPENING = re.compile(OPENING)
_HALF_A_WORD = re.compile(r"[\w.+\\-]*[\s\0]*")
_MAX_RESCANNED = 10**9


def salvage(data: bytes, on_damage: OnDamage) -> Iterator[tuple[int, bytes]]:
    """Each whole document among damaged ones, with its line, and without lone surrogates, bad bytes or bare NaN."""
    text = data.decode(errors="replace")
    parser = json.JSONDecoder(parse_constant=str)
    at = line = counted = rescanned = 0
    while found := _TEXT.search(text, at):
        start = found.start()
        line += text.count("\n", counted, start)
        counted = start
        try:
            if not _OPENING.match(text, start):
                raise _NotJson
            document, at = parser.raw_decode(text, start)
            yield line, json.dumps(document, ensure_ascii=False).encode(errors="replace")
        except (_NotJson, ValueError, RecursionError) as error:
            following = _NEXT_DOCUMENT.search(text, start + 1)
            at = following.end() if following else len(text)
            rescanned += isinstance(error, json.JSONDecodeError) and start
            if rescanned > _MAX_RESCANNED:  # the parser counts lines from the top for each of its errors
                on_damage(line, "too much of the JSON from here on is damaged")
                return
            cause = _cause(error, text)
            is_inside = isinstance(error, json.JSONDecodeError) and error.pos < at - 1 and cause != CUT_SHORT
            on_damage(getattr(error, "lineno", 0) - 1 if is_inside else line, cause)


class _NotJson(Exception):
    pass


def _cause(error: Exception, text: str) -> str:
    if isinstance(error, _NotJson):
        return "not JSON"
    if not isinstance(error, json.JSONDecodeError):
        return "the JSON is nested too deeply, or holds too long a number"
    # A cut can fall inside a word or an escape, which the parser reports a few characters early.
    if error.msg.startswith("Unterminated") or _HALF_A_WORD.fullmatch(text, error.pos):
        return CUT_SHORT
    return f"not valid JSON ({error.msg.removesuffix(' at')})"
