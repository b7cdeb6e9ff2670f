"""The one span type that the core has itself: a user's turn."""

from typing import TYPE_CHECKING, Annotated, Any, TypedDict, Unpack

from .._hookspecs import hookimpl
from .._model._fields import Field
from .._spans._span import Span
from .._spans._span_type import SpanType


class MessageFields(TypedDict, total=False):
    """The content fields that turns, requests and agents have in common."""

    input_messages: Annotated[Any, Field("gen_ai.input.messages", content=True)]
    output_messages: Annotated[Any, Field("gen_ai.output.messages", content=True)]
    system_instructions: Annotated[Any, Field("gen_ai.system_instructions", content=True)]
    tool_definitions: Annotated[Any, Field("gen_ai.tool.definitions", content=True)]


class InteractionFields(MessageFields, total=False):
    session_id: Annotated[str | None, Field("session.id", "gen_ai.conversation.id")]
    prompt_id: Annotated[str | None, Field("NS.prompt_id")]
    agent: Annotated[str | None, Field("gen_ai.agent.name")]
    inferred: Annotated[bool | None, Field("turntrace.inferred")]


INTERACTION = SpanType(
    "interaction",
    scope=True,
    operation="invoke_agent",
    fields=InteractionFields,
    identity=("agent", "session_id", "prompt_id"),
    hands_down=("session.id",),
)

if TYPE_CHECKING:

    class Interaction(Span):
        def set(self, **fields: Unpack[InteractionFields]) -> None: ...  # type: ignore[override]
else:
    Interaction = Span


def interaction(
    session_id: str | None = None,
    prompt_id: str | None = None,
    agent: str | None = None,
    *,
    parent: Span | None = None,
    **fields: Unpack[MessageFields],
) -> Interaction:
    """One turn: from the user's message to the agent's answer."""
    return Interaction(
        INTERACTION, {"session_id": session_id, "prompt_id": prompt_id, "agent": agent, **fields}, parent
    )


@hookimpl
def turntrace_span_types() -> list[SpanType]:
    return [INTERACTION]
