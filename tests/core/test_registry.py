"""The parent registry by itself: plain objects in, a placement out."""

import copy
from types import SimpleNamespace

from opentelemetry import trace
from turntrace._model._parents import Placement, place
from turntrace._model._rules import TypeRules

TURN = TypeRules("interaction", scope=True)
STEP = TypeRules("step")
LEAF = TypeRules("leaf", leaf=True)
PART = TypeRules("part", parents=("step",))
JOB = TypeRules("job", scope=True, linked=True)


def node(rules, inside=None, *, on=True):
    otel = trace.NonRecordingSpan(trace.SpanContext(1, 1, is_remote=False))
    placement = place(rules, on, None, *within(inside))
    visible = otel if on else inside.current_otel_span
    return SimpleNamespace(type=rules, on=on, outcome=None, otel=otel, current_otel_span=visible, placement=placement)


def within(span):
    return (span, span.current_otel_span) if span else (None, None)


def test_an_empty_context_gives_a_root():
    assert place(STEP, True, None, None, None) == Placement()


def test_a_type_finds_the_parent_that_it_names_past_others_and_changes_none_of_them():
    turn = node(TURN)
    step = node(STEP, turn)
    other = node(TypeRules("other"), step)
    before = [copy.copy(vars(span)) for span in (turn, step, other)]

    found = place(PART, True, None, *within(other))

    assert (found.parent is step, found.scope is turn, found.enclosing is other) == (True, True, True)
    assert found.otel_parent is step.otel
    assert [vars(span) for span in (turn, step, other)] == before


def test_a_leaf_is_a_parent_only_when_it_is_given():
    leaf = node(LEAF, turn := node(TURN))

    assert place(STEP, True, None, *within(leaf)).parent is turn
    assert place(STEP, True, leaf, leaf, leaf.otel).parent is leaf


def test_a_linked_type_has_an_invoker_while_it_is_on_and_marks_its_work_while_it_is_off():
    step = node(STEP, node(TURN))
    linked = place(JOB, True, None, *within(step))
    inside = place(STEP, True, None, *within(node(JOB, step, on=False)))

    assert (linked.parent, linked.invoker is step) == (None, True)
    assert (inside.parent is step, inside.is_background) == (True, True)


def test_a_chooser_sees_the_candidates_from_the_nearest_to_the_scope():
    step = node(STEP, turn := node(TURN))

    assert place(PART, True, None, *within(node(LEAF, step)), lambda candidates: candidates[1]).parent is turn
