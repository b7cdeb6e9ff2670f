"""Telling the words that an error's author wrote from the data that was filled in at run time."""

import dis
import functools
import re
import sys
from types import CodeType, TracebackType

from ._values import MAX_CHARS, WITHHELD

_RAISE = dis.opmap["RAISE_VARARGS"]
_QUOTES = "'\"`‘’“”«»"  # noqa: RUF001
_PLACEHOLDER = r"\{[^{}]*\}|%(?:\([^()]*\))?[-#0+]*[\d.*]*[a-z]|\$\w+"


def authors_words(error: BaseException) -> str | None:
    """The message, with `…` for all that is not a string constant of the function that raised it."""
    entries = traceback_entries(error)
    if not entries:
        return None
    code = entries[-1].tb_frame.f_code
    # Without a `raise` there, the message came from C code, and the function's constants are only its input.
    if is_generated(code) or code.co_code[entries[-1].tb_lasti] != _RAISE:
        return None
    if not (phrases := _phrases(code)):
        return None

    message = str(error)[:MAX_CHARS]
    places: list[tuple[int, int]] = []
    for phrase in phrases:
        if place := _find(phrase, message, places):
            places.append(place)
    if not any(character.isalpha() for start, end in places for character in message[start:end]):
        return None

    parts, position = [], 0
    for start, end in sorted(places):
        if start > position:
            parts.append(WITHHELD)
        parts.append(message[start:end])
        position = end
    if position < len(message):
        parts.append(WITHHELD)
    return "".join(parts)


def without_quotations(text: str) -> str:
    """The application's own words about a failure, less all from the first quote to the last."""
    places = [place for quote in _QUOTES for place in (text.find(quote), text.rfind(quote)) if place >= 0]
    if not places:
        return text
    first, last = min(places), max(places)
    if first < last:
        return text[: first + 1] + WITHHELD + text[last:]
    is_apostrophe = re.fullmatch(r"\w.(?:s|t|d|m|re|ve|ll)\b.*", text[max(first - 1, 0) : first + 4], re.DOTALL)
    return text if is_apostrophe else text[: first + 1] + WITHHELD  # a quotation that was cut short


def traceback_entries(error: BaseException) -> list[TracebackType]:
    """From where it was caught to where it was raised."""
    entries, entry = [], error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def is_generated(code: CodeType) -> bool:
    """Code that was given to `exec` may be a model's answer, so its constants and names are content."""
    name = code.co_filename
    if name == "<string>":
        return code not in _code_of_the_command_line()
    return name.startswith("<") and not name.startswith("<frozen ")


@functools.cache
def _code_of_the_command_line() -> list[CodeType]:
    """A program that was started with `python -c` has the same file name as all that it gives to `exec`."""
    source_at = len(sys.orig_argv) - len(sys.argv)
    if sys.argv[:1] != ["-c"] or source_at < 0:
        return []
    try:
        found = [compile(sys.orig_argv[source_at], "<string>", "exec", dont_inherit=True)]
    except SyntaxError, ValueError:  # the program has changed `sys.argv`
        return []
    for code in found:
        found += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return found


@functools.lru_cache(maxsize=512)
def _phrases(code: CodeType) -> tuple[str, ...]:
    """The string constants that a function uses, whole and between a format's placeholders, longest first."""
    constants: list[object] = []
    for instruction in dis.get_instructions(code):  # a function never loads its docstring
        if instruction.opname == "STORE_NAME" and instruction.argval == "__doc__":
            del constants[-1:]  # a module or a class does, to store it
        elif instruction.opname == "LOAD_CONST":
            constants.append(instruction.argval)
    texts = [constant for constant in constants if isinstance(constant, str)]
    pieces = [piece for text in texts for piece in re.split(_PLACEHOLDER, text)]
    return tuple(sorted({*texts, *pieces} - {""}, key=lambda phrase: (-len(phrase), phrase)))


def _find(phrase: str, message: str, taken: list[tuple[int, int]]) -> tuple[int, int] | None:
    """Where a phrase stands in the message, apart from the places that longer phrases have taken."""
    if sum(map(str.isalpha, phrase)) < 2 or (phrase.isascii() and phrase.isidentifier()):
        # Punctuation, or a single word such as a dictionary's key, is too easily found inside the data.
        # A word counts only at the start. Punctuation also counts at the end, and right after another phrase.
        is_word = phrase.isspace() or phrase.strip().isalnum() or phrase.isidentifier()
        starts = [0] if is_word else [0, len(message) - len(phrase), *(end for _, end in taken)]
    else:
        starts = [message.find(phrase), message.rfind(phrase)]
    for start in starts:
        end = start + len(phrase)
        is_free = all(end <= other_start or start >= other_end for other_start, other_end in taken)
        if is_free and start >= 0 and message.startswith(phrase, start) and not _splits_a_word(message, start, end):
            return start, end
    return None


def _splits_a_word(message: str, start: int, end: int) -> bool:
    edges = [message[at - 1 : at + 1] for at in (start, end) if 0 < at < len(message)]
    return any(edge.isascii() and edge.isalpha() for edge in edges)
