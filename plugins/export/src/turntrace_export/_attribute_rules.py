"""What we know of other libraries' attribute keys. With content off, text under any other key is withheld.

To add a producer, add a block. Each rule takes keys and glob patterns, separated by white space:

    content      Withheld, whatever its type. A dotted key also covers the keys beneath it, unless they are listed.
    statement    A database statement or its parameters.
    url          Cut to its scheme, host and port.
    error        An error's message.
    stack_trace  A stack trace.
    safe         Written. List a key here only if no prompt, argument, result or credential can ever be in it.
    word         Written if it is short and has no spaces: for a common word that others may use for content.
    measure      Written if it spells a number or a boolean.
    namespace    A library's own prefix. Its keys are judged as the library's even where it sets them on our spans.

Numbers and booleans need no entry, nor do keys that end in a word like `id`, `type` or `version`.
"""

_OPENTELEMETRY = {
    "content": """
        process.command_line process.command_args process.environment_variable process.title
        http.request.body.content http.response.body.content http.request.body http.response.body
        http.*.header.*authorization http.*.header.*cookie http.*.header.*key http.*.header.*token
        url.query url.fragment graphql.document graphql.variables messaging.message.body rpc.request.metadata
        log.record.original code.arguments fastapi.arguments
    """,
    "statement": """
        db.statement db.query.text db.statement.parameters db.query.parameter.* db.operation.parameter.*
        db.elasticsearch.path_parts.*
    """,
    "url": "url.full url.original url.path http.url http.target",
    "error": "error error.message error_message exception_message otel.status_description rpc.jsonrpc.error_message",
    "stack_trace": "exception.stack* error.stack* code.stacktrace",
    "safe": """
        service.name service.namespace service.version service.instance.id deployment.environment
        deployment.environment.name telemetry.sdk.* telemetry.distro.* otel.scope.name otel.library.name
        otel.status_code host.name host.arch os.name os.description process.executable.name process.runtime.*
        container.name container.image.name container.image.tags k8s.*.name k8s.*.uid cloud.region cloud.platform
        cloud.availability_zone faas.name faas.trigger thread.name peer.service
        code.file.path code.filepath code.function code.function.name code.namespace
        session.id user.id enduser.id event.name event.domain error.type exception.type
        http.route url.template url.scheme http.scheme http.flavor http.host http.server_name http.user_agent
        user_agent.original server.address network.peer.address network.protocol.name net.peer.name net.peer.ip
        net.host.name net.sock.peer.addr
        db.system db.system.name db.name db.namespace db.operation db.operation.name db.collection.name db.sql.table
        db.mongodb.collection rpc.system rpc.system.name rpc.service rpc.method aws.region
        messaging.system messaging.operation messaging.operation.name messaging.destination.name
        messaging.destination.template celery.task_name celery.action celery.state
        mcp.method.name mcp.server.name graphql.operation.name feature_flag.key
    """,
    "word": """
        http.request.method_original db.response.status_code rpc.response.status_code db.client.connection.state
        state log.severity error.code error_code
    """,
    "measure": """
        http.status_code http.response.status_code exception.escaped server.port http.request.body.size
        http.response.body.size
    """,
}

_GEN_AI = {
    "content": """
        gen_ai.prompt gen_ai.completion gen_ai.content gen_ai.tool.arguments gen_ai.tool.result gen_ai.event.content
        gen_ai.request.tools gen_ai.retrieval.documents gen_ai.retrieval.query gen_ai.evaluation.explanation
        gen_ai.task.input gen_ai.task.output gen_ai.entity.input gen_ai.entity.output gen_ai.request.stop_sequences
        gen_ai.agent.description gen_ai.tool.description gen_ai.user.message gen_ai.choice
    """,
    "url": "gen_ai.openai.api_base",
    "safe": """
        gen_ai.operation.name gen_ai.system gen_ai.provider.name gen_ai.request.model gen_ai.response.model
        gen_ai.response.id gen_ai.response.finish_reasons gen_ai.conversation.id gen_ai.agent.name gen_ai.agent.id
        gen_ai.tool.name gen_ai.tool.call.id gen_ai.tool.call_id gen_ai.workflow.name gen_ai.prompt.name
        gen_ai.evaluation.name gen_ai.action.name gen_ai.request.encoding_formats gen_ai.framework
    """,
    "word": "*.system_fingerprint *reasoning_effort *finish_reason *finish_reasons *stop_reason",
    "measure": "gen_ai.usage.* gen_ai.aggregated_usage.* gen_ai.request.temperature gen_ai.request.top_p",
}

# The plain words that agents use in their own spans and events.
_COMMON_WORDS = {
    "content": """
        prompt prompts completion content message messages messages.* arguments arguments.* result input output
        request_text response_text function_args user_prompt system_prompt prompt_text response reasoning
        tool_input tool_input.* tool_output tool_parameters tool_parameters.* tool_arguments tool_response
        command full_command stdout stderr metadata metadata.*
    """,
    "safe": "model tool_name tool.name agent_name agent.name agent_id subagent_name hook_event",
    "word": "hook_name source operation trigger stage env speed",
    "measure": "blocking status_code exit_code",
}

# turntrace's own keys, as they arrive from another process or as a library's log record, and qwen-code's, which has
# the same ones under its own namespace.
_TURNTRACE_AND_QWEN_CODE = {
    "content": "core_tools_enabled execution_summary qwen-code.context.usage",
    "safe": """
        turntrace.type turntrace.label.* turntrace.fact.* turntrace.error.* turntrace.content.* turntrace.resumes
        turntrace.same_call_as
        turntrace.fingerprint *.subagent.name *.subagent.id *.prompt_id
    """,
    "word": """
        *.subagent.terminate_reason *.llm_request.failed_attempts tool.approval.source llm_request.context
        failure_reason delivery_point discard_reason
    """,
}

_CLAUDE_CODE = {
    "content": "new_context system_prompt_preview response.model_output hook_definitions tools bash_argv0",
    "safe": "agent_type subagent_type query_source_safe tool_name_safe plugin.name skill_name",
    "word": """
        error_class query_source agent.source parent.source hook_source tool_source decision_source
        bash_command_class cache_ttl system_prompt_hash enabled_via marketplace.name plugin.scope plugin_id_hash
        managed_settings.helper.applied managed_settings.helper.state managed_settings.source_behavior
        managed_settings.trigger
    """,
    "measure": """
        managed_only used_default period_days artifacts_deleted files_past_cutoff files_retained_fresh
        history_entries_pruned session_files_deleted transcripts_deleted transcripts_exempted_desktop
    """,
}

_GEMINI_CLI = {
    "content": "hook_input hook_output",
    "safe": "function_name hook_event_name mcp_server_name extension_name prompt_id",
    "word": "terminate_reason os_platform os_release",
    "measure": "classifier_threshold",
}

_CODEX = {
    "safe": "provider_name mcp_server tool_namespace hook.event_name",
    "word": """
        slug originator codex.op approval_policy sandbox_policy wire_api tool_origin target from abort_reason
        app_server.client_name catalog_source code.module.name hook.scope hook.source mcp.refresh.operation
        probe_review product_sku refresh_strategy retry.layer retry.operation
    """,
    "measure": "hook.timeout_sec max_total",
}

_OPENCODE = {"word": "opencode.client opencode.run"}

_VERCEL_AI = {
    "content": """
        ai.prompt ai.response.text ai.response.object ai.response.toolCalls ai.response.reasoning ai.result
        ai.response.providerMetadata ai.toolCall.args ai.toolCall.result ai.toolCall.input ai.toolCall.output
        ai.value ai.values ai.embedding ai.embeddings ai.schema ai.documents ai.request.headers
    """,
    "safe": "ai.model.id ai.model.provider ai.toolCall.name ai.toolCall.id ai.telemetry.functionId",
    "word": "ai.response.finishReason ai.finishReason resource.name",
}

_OPENINFERENCE = {
    "content": """
        input.value output.value input.images output.images message.content message.contents message.tool_calls
        message.function_call* message_content message_content.* document.content document.metadata
        llm.input_messages llm.output_messages llm.prompts llm.choices llm.prompt_template llm.function_call llm.tools
        llm.invocation_parameters tool.parameters tool.json_schema tool.description tool_call.function.arguments
        retrieval.documents embedding.embeddings embedding.text embedding.vector reranker.query
        reranker.input_documents reranker.output_documents image.url audio.url audio.transcript
        crew_tasks crew_agents crew_inputs crew_key task_key tool.cache_function agno.tools
    """,
    "safe": """
        openinference.span.kind openinference.project.name llm.model_name llm.system llm.provider
        embedding.model_name reranker.model_name graph.node.id graph.node.name graph.node.parent_id
        llm.request.model_name llm.response.model_name
    """,
    "measure": "llm.token_count.* llm.cost.* llm.usage.*",
    "namespace": "llm.*",
}

_OPENLLMETRY = {
    "content": """
        traceloop.entity.input traceloop.entity.output traceloop.prompt.template traceloop.prompt.template_variables
        llm.request.functions llm.headers db.query.retrieved_documents
    """,
    "safe": """
        traceloop.entity.name traceloop.entity.path traceloop.workflow.name
        traceloop.association.properties.ls_model_name traceloop.association.properties.langgraph_node
    """,
    "namespace": "traceloop.*",
}

_LITELLM = {
    "content": "llm.*.messages llm.*.choices hidden_params",
    "namespace": "litellm.*",
}

_GOOGLE_ADK = {
    "content": """
        gcp.vertex.agent.llm_request gcp.vertex.agent.llm_response gcp.vertex.agent.tool_call_args
        gcp.vertex.agent.tool_response gcp.vertex.agent.data
    """,
    "namespace": "gcp.vertex.*",
}

_STRANDS = {
    "content": "gen_ai.agent.tools gen_ai.tool.json_schema",
    "word": "gen_ai.event.start_time gen_ai.event.end_time",
}

_LANGFUSE_AND_MLFLOW = {
    "content": """
        langfuse.observation.input langfuse.observation.output langfuse.trace.input langfuse.trace.output
        mlflow.spanInputs mlflow.spanOutputs mlflow.chat.messages mlflow.chat.tools
    """,
    "error": "langfuse.*status_message",
    "safe": "langfuse.trace.name langfuse.observation.model.name langfuse.environment langfuse.release",
}

_LOGFIRE_AND_PYDANTIC_AI = {
    "content": """
        request_data response_data pydantic_ai.all_messages all_messages_events events final_result
        model_request_parameters logfire.msg logfire.json_schema logfire.metrics logfire.tags gen_ai.usage.raw
    """,
    "safe": "model_name logfire.msg_template pydantic_ai.*capabilities pydantic_ai.toolsets",
}

_PRODUCERS = (
    _OPENTELEMETRY,
    _GEN_AI,
    _COMMON_WORDS,
    _TURNTRACE_AND_QWEN_CODE,
    _CLAUDE_CODE,
    _GEMINI_CLI,
    _CODEX,
    _OPENCODE,
    _VERCEL_AI,
    _OPENINFERENCE,
    _OPENLLMETRY,
    _LITELLM,
    _GOOGLE_ADK,
    _STRANDS,
    _LANGFUSE_AND_MLFLOW,
    _LOGFIRE_AND_PYDANTIC_AI,
)

RULES: dict[str, list[str]] = {}
for _producer in _PRODUCERS:
    for _rule, _keys in _producer.items():
        RULES.setdefault(_rule, []).extend(_keys.split())
