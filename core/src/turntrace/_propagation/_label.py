"""Labelling turns."""

from collections.abc import Iterator
from contextlib import contextmanager

from .._context import LABELS, Context, get_context, set_context
from .._model import _labels
from .._spans._span import current


@contextmanager
def label(**labels: object) -> Iterator[None]:
    """Label the turns that begin inside this block, and the live turn around it, if any. It opens no span."""
    added = _labels.as_labels(labels)
    _label_the_live_turn(added)
    outside = get_context()
    around = _labels.block_in(outside)
    block = _labels.LabelBlock(_labels.merge(around.labels if around else {}, added))
    try:
        set_context(Context({**outside, LABELS: block}))
        yield
    finally:
        block.is_open = False
        if get_context().get(LABELS) is block:  # else the block ends in another context than it began in
            set_context(outside)


def _label_the_live_turn(labels: dict[str, str]) -> None:
    span = current()
    while span is not None:
        if (span.type.scope or span.parent is None) and not span.outcome:
            span.add_labels(labels)
        span = span.parent
