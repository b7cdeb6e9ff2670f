// Sends one turn with the official JavaScript exporter: node send.cjs PACKAGE NAME
const { ROOT_CONTEXT, trace } = require("@opentelemetry/api");
const { BasicTracerProvider, BatchSpanProcessor } = require("@opentelemetry/sdk-trace-base");
const { OTLPTraceExporter } = require(`@opentelemetry/${process.argv[2]}`);

const provider = new BasicTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
const tracer = provider.getTracer("agent");
const now = Date.now();
const turn = tracer.startSpan("agent.interaction", { startTime: now, attributes: { "gen_ai.operation.name": "invoke_agent" } });
const attributes = { "gen_ai.operation.name": "chat", "gen_ai.request.model": process.argv[3], "gen_ai.usage.input_tokens": 12, cut: "a😀".slice(0, 2) };
tracer.startSpan("agent.llm_request", { startTime: now, attributes }, trace.setSpan(ROOT_CONTEXT, turn)).end(now + 1500);
turn.end(now + 2000);
provider.forceFlush().then(() => provider.shutdown());
