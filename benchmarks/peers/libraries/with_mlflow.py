"""MLflow, from its small package for production, mlflow-tracing, exporting over OTLP alone."""

import mlflow

TYPES = {"interaction": "AGENT", "subagent": "AGENT", "llm_request": "CHAT_MODEL", "tool": "TOOL"}

flush = mlflow.tracing.get_bridged_tracer_provider().force_flush  # also sets MLflow up, as a first span would


def turn(node):
    with mlflow.start_span(node.name, span_type=TYPES.get(node.type, "TASK"), attributes=node.attributes):
        for child in node.children:
            turn(child)
