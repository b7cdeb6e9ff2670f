"""A span type for look-ups in a search index."""

import turntrace

retrieval = turntrace.SpanType("retrieval", parents=("tool", "interaction"), phase=2)

# Chosen with TURNTRACE_PROFILE=acme. Registered under the name `default`, it would apply by being installed.
PROFILE = {"namespace": "acme", "phase": 2}


@turntrace.hookimpl
def turntrace_span_types() -> list[turntrace.SpanType]:
    return [retrieval]


@turntrace.hookimpl
def turntrace_resolve_parent(span: turntrace.Span, enclosing: list[turntrace.Span]) -> turntrace.Span | None:
    """A look-up that another one makes stays under it. All others follow `parents`."""
    if span.type is retrieval and enclosing and enclosing[0].type is retrieval:
        return enclosing[0]
    return None
