"""What a user probably meant."""

from collections.abc import Collection
lazy import difflib

_MAX_LISTED = 30


def did_you_mean(given: str, known: Collection[str], plural: str = "") -> str:
    """Names the nearest of `known`, if one is near. With their `plural`, it lists them too."""
    lowered = {name.lower(): name for name in known}
    near = [name for name in lowered if given and name.startswith(given.lower())][:1]
    near = near or difflib.get_close_matches(given.lower()[:300], lowered, n=1)
    sentences = [f"Did you mean {lowered[near[0]]}?"] if near else []
    if plural and known:
        listed = ", ".join(name[:64] for name in list(known)[:_MAX_LISTED])
        sentences.append(f"The {plural} are {listed}{', and more' if len(known) > _MAX_LISTED else ''}.")
    return " ".join(sentences)
