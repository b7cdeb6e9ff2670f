"""What is recorded of prompts and answers."""

import json

import pytest

from tests.adapters.model_clients.apis import THREE, Api, done, first, read, run


def content(span):
    keys = ("input.messages", "output.messages", "system_instructions", "tool.definitions")
    return {key: json.loads(span.attributes[f"gen_ai.{key}"]) for key in keys if f"gen_ai.{key}" in span.attributes}


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_by_default_content_is_not_even_looked_at(traces, api, stream, monkeypatch):
    for name in ("inputs", "parts", "parts_of", "tools", "output"):
        monkeypatch.delattr(f"turntrace_adapterkit.messages.{name}")
    result = await api.create("use a tool", stream=stream)
    await (read(result) if stream else done(None))
    assert not any(word in traces.one("llm_request").to_json() for word in ("use a tool", "Looking", "bash"))


@pytest.mark.parametrize("stream", [False, True])
@run
async def test_captured_content_has_the_conventions_shape_in_every_api(traces, api, stream):
    traces.configure(capture_content=True)
    definition = {"name": "bash", "description": "Runs it", "parameters": {"type": "object"}}
    arguments = {
        "chat.completions": {"tools": [{"type": "function", "function": definition}]},
        "responses": {"tools": [{"type": "function", **definition}], "instructions": "Be brief"},
        "messages": {
            "tools": [{"name": "bash", "description": "Runs it", "input_schema": {"type": "object"}}],
            "system": "Be brief",
        },
    }[api.name]
    result = await api.create("use a tool", stream=stream, **arguments)
    await (read(result) if stream else done(None))

    found = content(traces.one("llm_request"))
    assert found["output.messages"][0]["parts"][1].pop("id")
    call = {"type": "tool_call", "name": "bash", "arguments": {"command": "ls"}}
    said = [{"type": "text", "content": "Looking."}, call]
    assert found == {
        "input.messages": [{"role": "user", "parts": [{"type": "text", "content": "use a tool"}]}],
        "output.messages": [{"role": "assistant", "parts": said, "finish_reason": "tool_call"}],
        "tool.definitions": [{"type": "function", **definition}],
        **({} if "chat" in api.name else {"system_instructions": [{"type": "text", "content": "Be brief"}]}),
    }


@pytest.mark.parametrize("resource", THREE)
@run
async def test_captured_history_keeps_the_clients_objects_and_the_tools_result(traces, server, resource):
    traces.configure(capture_content=True)
    api, history = Api(server, resource), [{"role": "user", "content": "use a tool"}]
    answer = await api.create(history)
    if resource == "responses":
        call_id = answer.output[1].call_id
        history += [*answer.output, {"type": "function_call_output", "call_id": call_id, "output": "a b c"}]
    elif resource == "messages":
        result = {"type": "tool_result", "tool_use_id": (call_id := answer.content[1].id), "content": "a b c"}
        history += [{"role": "assistant", "content": answer.content}, {"role": "user", "content": [result]}]
    else:
        call_id = answer.choices[0].message.tool_calls[0].id
        history += [answer.choices[0].message, {"role": "tool", "tool_call_id": call_id, "content": "a b c"}]
    await api.create(history)
    assert [
        part for message in content(traces.find("llm_request")[1])["input.messages"][1:] for part in message["parts"]
    ] == [
        {"type": "text", "content": "Looking."},
        {"type": "tool_call", "id": call_id, "name": "bash", "arguments": {"command": "ls"}},
        {"type": "tool_call_response", "id": call_id, "response": "a b c"},
    ]


@run
async def test_a_stream_that_is_closed_early_keeps_what_it_had_said(traces, api):
    traces.configure(capture_content=True)
    stream = await api.create(stream=True)
    while "two" not in repr(await first(stream)):
        pass
    await done(stream.close())
    (message,) = content(traces.one("llm_request"))["output.messages"]
    assert message["parts"] == [{"type": "text", "content": "one two "}]
