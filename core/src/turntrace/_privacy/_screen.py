"""The gate for attributes that anyone may have set: it goes by their keys."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._gate import Gate

_SHORT = 4096
_ordinary_keys: set[str] = set()


@functools.cache
def _private_keys() -> re.Pattern[str]:
    return re.compile(
        r"""(?x)
          (?P<error> (?:exception|error)[._]message | error | otel\.status_description | langfuse\..*status_message )$
        | (?P<stack> (?:exception|error|code)\.stack(?:_?trace)? )$
        | (?P<url> url\.(?:full|original) | http\.(?:url|target) )$
        | (?P<content>
            # The GenAI conventions, past and present
              gen_ai\.(?: (?:input|output)\.messages | system_instructions | tool\.definitions | prompt(?!\.name$)
                        | tool\.(?:call\.)?(?:arguments|result) | completion | event\.content | request\.tools
                        | retrieval\.(?:documents|query) | evaluation\.explanation | (?:task|entity)\.(?:input|output) )
            # OpenInference
            | (?:input|output)\.(?:value|images)
            | message$ | message\.(?:contents?|tool_calls|function_call\w*)
            | message_content | document\.(?:content|metadata)
            | llm\.(?: (?:input|output)_messages | prompts | choices | prompt_template | function_call | tools
                     | invocation_parameters | request\.functions )
            | tool\.(?:parameters|json_schema) | tool_call\.function\.arguments | retrieval\.documents
            | embedding\.(?:embeddings|text|vector) | reranker\.(?:query|input_documents|output_documents)
            | image\.url | audio\.(?:url|transcript) | metadata
            # Traceloop, Langfuse, MLflow, Logfire and Pydantic AI
            | traceloop\.(?:entity\.(?:input|output)|prompt\.template(?:_variables)?) | mlflow\.span(?:Inputs|Outputs)
            | langfuse\.(?:observation|trace)\.(?:input|output) | mlflow\.chat\.(?:messages|tools)
            | (?:request|response)_data | pydantic_ai\.all_messages | all_messages_events | events | final_result
            | model_request_parameters | tool_(?:arguments|response)
            # Web frameworks and HTTP clients
            | url\.(?:query|fragment) | http\.(?:request|response)\.header\.[\w-]*(?:authorization|cookie|api[_-]key)
            # The plain words that agents use in their own events
            | (?:prompts?|completion|content|messages|arguments|result|input|output)$
            | (?:request|response)_text | function_args | (?:user|system)_prompt | tool_(?:input|output|parameters)
          )(?:\.|$)"""
    )


def screen(gate: Gate, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
    """What may be written of these attributes, mended. It is the same object if nothing had to change."""
    if _ordinary_keys.issuperset(attributes):
        for value in attributes.values():
            kind = type(value)
            if not ((kind is str and value.isascii() and len(value) < _SHORT) or gate.mend(value) is value):
                break
        else:
            return attributes
    screened = {}
    for key, value in attributes.items():
        if value is not None and (value := _screen_one(gate, key, value)) is not None:
            screened[key if key in _ordinary_keys else str(gate.mend(key))] = value
    return screened


def _screen_one(gate: Gate, key: str, value: Any) -> Any:
    found = None if key in _ordinary_keys else _private_keys().match(key)
    # A number holds no prompt: `gen_ai.prompt.tokens`, `error=true`.
    if found and not isinstance(value, int | float):
        if found["content"]:
            return gate.content(key, value, quoted=False)
        if found["url"]:
            url = re.sub(r"(?<=://)[^/?#]*@", "", str(value), count=1)
            return gate.mend(url if gate.capture_content else re.split("[?#]", url, maxsplit=1)[0])
        return (gate.error_text if found["error"] else gate.stack_trace)(str(value))
    if not found and type(key) is str and key.isascii() and len(key) < _SHORT:
        if len(_ordinary_keys) > 10_000:
            _ordinary_keys.clear()
        _ordinary_keys.add(key)
    return gate.mend(value)
