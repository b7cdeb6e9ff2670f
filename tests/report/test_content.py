import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from turntrace_cli.reports.content import messages_of, separate

CALL = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"b": 1.50, "a": 1e3}'}}
CALLED = [("assistant", (("tool call · add · c1", "b: 1.50\na: 1e3"),))]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([{"role": "assistant", "content": None, "tool_calls": [CALL]}], CALLED),
        (
            [{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "a\nb"}]}],
            [("user", (("tool result · t", "a\nb"),))],
        ),
        ({"role": "model", "parts": [{"text": "hi"}]}, [("model", (("", "hi"),))]),
        (
            {"model": "m", "messages": [{"role": "user", "content": "hi", "name": "ann"}]},
            [("user", (("", "hi"), ("also", "name: ann"))), ("", (("", "model: m"),))],
        ),
        ([{"type": "text", "content": "Be brief."}], [("", (("", "Be brief."),))]),
        ({"role": "admin", "id": 7}, [("", (("", "role: admin\nid: 7"),))]),
        (
            {"a": [{"b": None, "c": "true"}, []], "d": ""},
            [("", (("", 'a:\n  - b: null\n    c: "true"\n  - []\nd: ""'),))],
        ),
    ],
)
def test_each_producers_messages_are_laid_out(value, expected):
    assert messages_of(json.dumps(value)) == expected


@pytest.mark.parametrize("text", ['{"a": 1, "a": 2}', '{"cut": "sho', "[" * 50_000, "plain"], ids=len)
def test_what_cannot_be_laid_out_without_loss_stays_as_it_is(text):
    assert messages_of(text) == [("", (("", text),))]


def test_messages_spread_over_attributes_are_put_together_in_order():
    attributes = {"llm.model_name": "m", "input.value": "…"}
    for number in 10, 2:
        attributes[f"llm.input_messages.{number}.message.role"] = "user"
        attributes[f"llm.input_messages.{number}.message.content"] = f"number {number}"
    facts, content = separate(attributes)
    assert facts == {"llm.model_name": "m", "input.value": "…"}
    assert content == {"llm.input_messages": [("user", (("", "number 2"),)), ("user", (("", "number 10"),))]}


def test_a_conversation_comes_before_other_content():
    _, content = separate({"tools": '[{"name": "add"}]', "said": '[{"role": "user", "content": "hi"}]'})
    assert list(content) == ["said", "tools"]


KEYS = st.sampled_from(["role", "content", "text", "parts", "type", "id", "name", "function", "messages", "tool_calls"])
WORDS = st.from_regex(r"w[a-z]{6}", fullmatch=True)
VALUES = st.recursive(WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4))


def words_in(value):
    if isinstance(value, str):
        return [value]
    return [word for item in (value.values() if isinstance(value, dict) else value) for word in words_in(item)]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(VALUES)
def test_no_text_is_left_out_whatever_the_shape(inner):
    for value in inner, [{"role": "wspeaker", "content": inner}]:
        shown = str(messages_of(json.dumps(value)))
        assert [word for word in words_in(value) if word not in shown] == []
